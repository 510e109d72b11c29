"""The values of the built-in names on a population."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cache, cached_property
from typing import Any

import numpy as np
import sympy

from boundcheck.arithmetic.intervals import Floats
from boundcheck.arithmetic.listing import Listing
from boundcheck.claims.claim import Claim
from boundcheck.errors import BoundcheckError
from boundcheck.estimators.bench import Bench
from boundcheck.estimators.names import CONSTANTS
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


_OF_QUADRATICS = frozenset({"L_expected", "mu_pl", "growth_A", "growth_B", "delta_star"})


def needs_exact_constants(claim: Claim, family: Family) -> bool:
    return "inf_i" in claim.used or bool(claim.used & _OF_QUADRATICS and not family.flags["quadratic"])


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
            "l2": lambda: population.data_constants.get("l2", np.nan),
            "x_max": lambda: population.data_constants.get("x_max", np.nan),
        }
        if name in family.shape_constants:
            return spread(family.shape_constants[name])
        if name in table:
            return spread(table[name]())
        quick = isinstance(population, Affine) and name in _OF_QUADRATICS
        return spread(self._of_quadratics[name] if quick else self._one_at_a_time(name))

    @cached_property
    def _of_quadratics(self) -> dict[str, Floats]:
        """As `Regularity` defines them, where F is strongly convex."""
        population, weights = self.population, batch_weights(self.family.n_data, self.family.batch)
        assert isinstance(population, Affine)
        mu, noise = (self.named(name)[:, 0, 0, 0] for name in ("mu", "sigma"))
        mu = np.where(mu > 0, mu, np.nan)
        values, axes = np.linalg.eigh(np.einsum("ij,pjab->piab", weights, population.hessians))
        squares = ((axes * values[:, :, None] ** 2) @ axes.mT).mean(axis=1)
        curvatures, frame = np.linalg.eigh(population.hessian)

        def ratio(power: float) -> Floats:
            inverse = frame * curvatures[:, None] ** -power
            return np.linalg.eigvalsh(np.nan_to_num(inverse.mT @ squares @ inverse).clip(-1e100, 1e100))[:, -1] + 0 * mu

        kappa = ratio(1)
        alone = (noise == 0) | (kappa < 1 + 1e-12)
        along = np.einsum("piab,pia->pib", axes, weights @ population.sample_noise)
        drops = np.where(
            (values > 1e-12) | ((values > -1e-12) & (np.abs(along) < 1e-12)), along**2 / (values + 1e-13), np.nan
        )
        return {
            "L_expected": ratio(0.5),
            "mu_pl": mu,
            "growth_A": noise**2 * (2 - alone),
            "growth_B": np.where(alone, kappa, 2 * kappa - 1),
            "delta_star": drops.sum(axis=2).mean(axis=1) / 2,
        }

    @cached_property
    def _benches(self) -> list[Bench | None]:
        """Built with a step so short that it has no bearing on the region."""
        starts, found = self.named("w0")[:, 0, 0], list[Bench | None]()
        for row, start in enumerate(starts):
            usable = np.isfinite(start).all() and all(np.isfinite(gene[row]).all() for gene in self.genes.values())
            problem = self.family.problem(exact_row(self.genes, row)) if usable else None
            found.append(Bench(problem.replace(eta="1e-9", w0=simplest(start).tolist())) if problem else None)
        return found

    def _one_at_a_time(self, name: str) -> Floats:
        """The rarer constants come from the very code that `verify` uses, a hundred times more slowly."""

        def value(bench: Bench | None) -> list[float]:
            try:
                found = CONSTANTS[name](bench) if bench else np.nan
            except BoundcheckError:
                found = np.nan
            return [float(entry) for entry in (found.entries if isinstance(found, Listing) else [found])]

        return np.array(np.broadcast_arrays(*map(value, self._benches)))
