"""The values of the built-in names on a population."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cache, cached_property
from math import comb
from typing import Any

import numpy as np
import sympy

from boundcheck.arithmetic.intervals import Floats
from boundcheck.estimators.observable import ANCHOR, FLOOR, GAP, SLOPE
from boundcheck.formula.evaluator import Operation
from boundcheck.search.families.affine import Affine
from boundcheck.search.families.family import Family, Genes, batch_weights, start_offsets
from boundcheck.search.rough import OPERATIONS, Rough, spread


def _simplest(number: float, tolerance: float = 1e-11) -> Fraction:
    """The fraction with the shortest denominator that a float could stand for."""
    exact = Fraction(number)
    tries = (exact.limit_denominator(10**digits) for digits in range(1, 16))
    return next((near for near in tries if abs(near - exact) <= tolerance * abs(number) + 1e-14), exact)


simplest = np.vectorize(_simplest, otypes=[object])


def exact_row(genes: Genes, row: int) -> Genes:
    return {name: simplest(values[row : row + 1]) for name, values in genes.items()}


class Constants:
    def __init__(self, family: Family, genes: Genes) -> None:
        self.family, self.genes, self.population = family, genes, family.population(genes)
        self.named, self._curvature = cache(self._named), cache(self._curvature_of)

    def table(self, **given: Floats) -> Rough:
        """With these values for names such as eta and k."""

        def leaves(tree: sympy.Basic) -> Any:
            if tree.is_Symbol:
                return given[tree.name] if tree.name in given else self.named(tree.name)
            return None

        return Rough(leaves, self.operations)

    @cached_property
    def operations(self) -> Mapping[str, Operation]:
        population, everyone = self.population, batch_weights(self.family.n_data, self.family.n_data)

        def at_points(function: Operation) -> Operation:
            def apply(offsets: Floats) -> Any:
                points = np.broadcast_to(offsets, (len(population.w_star), *offsets.shape[1:]))
                return function(points.reshape(len(points), -1, self.family.d)).reshape(*points.shape[:3], -1)

            return apply

        return {
            **OPERATIONS,
            GAP: at_points(population.gap),
            SLOPE: at_points(lambda x: population.gradient(x, everyone)),
        }

    def _curvature_of(self, batch: int) -> tuple[Floats, Floats]:
        least, greatest = self.population.curvature(batch_weights(self.family.n_data, batch))
        return least, np.maximum(greatest, -least)

    def _noise(self, batch: int) -> Any:
        noise = np.linalg.norm(batch_weights(self.family.n_data, batch) @ self.population.sample_noise, axis=2)
        return noise * (batch < self.family.n_data)

    def _variance_at_start(self) -> Any:
        start = np.repeat(start_offsets(self.genes)["w0"][:, None], self.family.n_data, axis=1)
        return self.population.gradient(start, np.eye(self.family.n_data)).var(axis=1).sum(axis=1)

    def _named(self, name: str) -> Floats:
        family, population = self.family, self.population
        n, batch = family.n_data, family.batch
        table: dict[str, Callable[[], Any]] = {
            "beta_i": lambda: self._curvature(batch)[0],
            "alpha_i": lambda: self._curvature(batch)[1],
            "beta_j": lambda: self._curvature(1)[0],
            "alpha_j": lambda: self._curvature(1)[1],
            "mu": lambda: self._curvature(n)[0],
            "L": lambda: self._curvature(n)[1],
            "noise_i": lambda: self._noise(batch),
            "noise_j": lambda: self._noise(1),
            "sigma": lambda: np.sqrt((self._noise(batch) ** 2).mean(axis=1)),
            "sigma_sample": lambda: np.sqrt((self._noise(1) ** 2).mean(axis=1)),
            "variance_at_w0": self._variance_at_start,
            "w0": lambda: population.w_star + start_offsets(self.genes)["w0"],
            "v0": lambda: population.w_star + start_offsets(self.genes)["v0"],
            ANCHOR: lambda: population.w_star,
            FLOOR: lambda: population.F_star,
            "p_i": lambda: np.full((1, comb(n, batch)), 1 / comb(n, batch)),
            "entropy": lambda: np.log(comb(n, batch)),
            "noise_scale": lambda: self.genes.get("variant noise", 0.0),
            "w0_spread": lambda: self.genes.get("variant random-start", 0.0),
            "momentum": lambda: self.genes.get("variant momentum", 0.0),
            "l2": lambda: population.data_constants.get("l2", np.nan),
            "x_max": lambda: population.data_constants.get("x_max", np.nan),
        }
        if name in family.shape_constants:
            return spread(family.shape_constants[name])
        return spread(table[name]() if name in table else self._regularity[name])

    @cached_property
    def _regularity(self) -> dict[str, Floats]:
        """As `Regularity` defines them. Where that takes a minimisation, delta_star is its upper limit."""
        n, batch = self.family.n_data, self.family.batch

        def row(name: str) -> Floats:
            return self.named(name)[:, 0, 0]

        mu, noise = np.where(row("mu") > 0, row("mu"), np.nan)[:, 0], row("sigma")[:, 0]
        if isinstance(self.population, Affine):
            smoothness, kappa, drop = _of_quadratics(self.population, batch_weights(n, batch))
        else:
            share = (n - batch) / (batch * max(n - 1, 1))
            by_batch = np.where(row("beta_i").min(axis=1) >= 0, row("alpha_i").max(axis=1), np.nan)
            by_sample = (1 - share) * row("L")[:, 0] + share * row("alpha_j").max(axis=1)
            by_sample[row("beta_j").min(axis=1) < 0] = np.nan
            smoothness = np.fmin.reduce([by_batch, by_sample, (row("alpha_i") ** 2).mean(axis=1) / mu])
            kappa = smoothness / mu
            drop = np.where(row("beta_i") > 0, row("noise_i") ** 2 / row("beta_i"), np.nan).mean(axis=1) / 2
        kappa = np.ones_like(mu) if batch == n else kappa
        alone = (noise == 0) | (kappa < 1 + 1e-12)
        growth = {"growth_A": noise**2 * (2 - alone), "growth_B": np.where(alone, kappa, 2 * kappa - 1)}
        return {"L_expected": smoothness, "mu_pl": mu, "delta_star": drop, **growth}


def _of_quadratics(population: Affine, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """E(A²) against the mean Hessian and against its square, and the mean drop from w_star to a batch's minimum."""
    values, axes = np.linalg.eigh(np.einsum("ij,pjab->piab", weights, population.hessians))
    squares = ((axes * values[:, :, None] ** 2) @ axes.mT).mean(axis=1)
    curvatures, frame = np.linalg.eigh(population.hessian)

    def ratio(power: float) -> Floats:
        inverse = frame * curvatures[:, None] ** -power
        greatest = np.linalg.eigvalsh(np.nan_to_num(inverse.mT @ squares @ inverse).clip(-1e100, 1e100))[:, -1]
        return np.where(curvatures[:, 0] > 1e-9 * curvatures[:, -1], greatest, np.nan)

    along = np.einsum("piab,pia->pib", axes, weights @ population.sample_noise)
    bounded = (values > 1e-12) | ((values > -1e-12) & (np.abs(along) < 1e-12))
    return (
        ratio(0.5),
        ratio(1),
        np.where(bounded, along**2 / np.maximum(values, 1e-12), np.nan).sum(axis=2).mean(axis=1) / 2,
    )
