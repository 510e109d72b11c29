"""SGD on a family of losses, and the constants that theorems speak of. Each is computed when first asked for."""

from __future__ import annotations

import math
from collections.abc import Mapping
from copy import copy
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from boundcheck.arithmetic.arrays import Array, entries, floats, is_exact, pack, scalar
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import Floats, Intervals
from boundcheck.arithmetic.listing import Listing
from boundcheck.arithmetic.vector import Vector
from boundcheck.errors import BoundcheckError, Unknown, suggestion
from boundcheck.formula.calculus import Box, Span
from boundcheck.formula.evaluator import evaluate
from boundcheck.formula.parser import Formula, names_in, parse
from boundcheck.formula.sorts import NUMBER, Vocabulary
from boundcheck.problems import values
from boundcheck.problems.losses import Losses, Region

RUN_KEYS = ("eta", "batch", "w0", "v0", "steps", "parameters")
MOST_STEPS = 10**12
_LISTING_WORK = 2e7
_DEFAULT_CHAIN_WORK = 2e6  # nanoseconds for one chain of the default length
_OF_THE_LOSSES = ("w_star", "F_star", "_squared_noise", "_mean_curvature")
_OF_THE_BATCHES = ("n_maps", "batches", "_curvatures", "alpha_i", "beta_i", "noise_i", "sigma")


class Problem:
    """Build one with `Quadratic`, `Symbolic`, `Ridge`, `Logistic` or `load_problem`.

    Args:
        eta: the step size, or a formula in k for the step from w_(k−1) to w_k.
        batch: samples a step, drawn without replacement and afresh each step.
        w0: the start; one number stands for all coordinates.
        v0: the start of a second chain on the same batches. By default several are tried.
        steps: the last k that is checked. By default ten relaxation times, and at least 100.
        parameters: values for a claim's free parameters. By default each is tried across its range.
    """

    kind: str
    notes: tuple[str, ...] = ()

    def __init__(self, losses: Losses, family: Mapping[str, Any], run: Mapping[str, Any]) -> None:
        for key in run:
            if key not in RUN_KEYS:
                raise BoundcheckError(f"unknown key {key!r}.{suggestion(key, [*family, *RUN_KEYS])}")
        if "eta" not in run:
            raise BoundcheckError("the step size eta is missing")
        self.losses, self.settings = losses, {**family, **run}
        self.n_data, self.d = losses.n_data, losses.d
        self.schedule = _schedule(run["eta"])
        self.batch = values.count(run.get("batch", 1), "batch")
        if self.batch > self.n_data:
            raise BoundcheckError(f"batch is {self.batch}, but there are only {self.n_data} samples")
        self.w0 = self._point(run.get("w0", 0), "w0")
        self.v0 = None if run.get("v0") is None else self._point(run["v0"], "v0")
        if not isinstance(chosen := run.get("parameters", {}), Mapping):
            raise BoundcheckError("parameters must be a table with a number for each name")
        self.parameters = {name: values.number(value, f"parameters.{name}") for name, value in chosen.items()}
        self._steps = None if run.get("steps") is None else values.count(run["steps"], "steps")
        if self._steps and self._steps > MOST_STEPS:
            raise BoundcheckError(f"steps is {self._steps}, and the limit is {MOST_STEPS:g}")

    def __repr__(self) -> str:
        run = f"eta = {self.settings['eta']}, batch = {self.batch}"
        return f"{self.kind} problem: {self.n_data:,} samples, d = {self.d:,}, {run}"

    def replace(self, **changes: Any) -> Self:
        """The same problem with some settings changed."""
        settings = {**self.settings, **changes}
        if not changes.keys() <= {*RUN_KEYS}:
            changed = type(self)(**settings)
            changed.notes = self.notes
            return changed
        # The losses stay, and so does every constant that the change cannot touch.
        kept = () if self.losses.needs_region else _OF_THE_LOSSES + _OF_THE_BATCHES * ("batch" not in changes)
        changed = copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property) and name not in kept:
                delattr(changed, name)
        run = {key: settings.pop(key) for key in RUN_KEYS if key in settings}
        Problem.__init__(changed, self.losses, settings, run)
        return changed

    @cached_property
    def by_sample(self) -> Problem:
        """With batches of one, so that its per-map constants are this problem's per-sample ones."""
        return self if self.batch == 1 else self.replace(batch=1)

    def _point(self, value: Any, key: str) -> Vector:
        point = values.array(value, key).reshape(-1)
        if np.ndim(value) == 0:
            point = point[np.zeros(self.d, dtype=int)]
        if len(point) != self.d:
            raise BoundcheckError(f"{key} has {len(point)} coordinates, but w has {self.d}")
        return Vector(point)

    @property
    def eta(self) -> Enclosure:
        if isinstance(self.schedule, Formula):
            raise Unknown("the step size varies with k, and a constant one is needed")
        return self.schedule

    def step_sizes(self, ks: NDArray[np.int64]) -> Floats:
        if isinstance(self.schedule, Enclosure):
            return np.full(len(ks), float(self.schedule))
        steps = Intervals.of(ks.astype(float))
        sizes: Floats = evaluate(self.schedule.tree, lambda part: steps if part.is_Symbol else None).middle
        if not (valid := (sizes >= 0) & (sizes < np.inf)).all():
            raise BoundcheckError(f"eta = {self.schedule.text} is not a positive number at k = {ks[~valid][0]}")
        return sizes

    @cached_property
    def steps(self) -> int:
        if self._steps is not None:
            return self._steps
        try:
            rate = float(self.eta * self.mu)
        except Unknown:
            rate = 0
        affordable = _DEFAULT_CHAIN_WORK / (self.batch * self.losses.sample_cost)
        return max(100, round(min(10 / rate, affordable))) if rate > 0 else 100

    @cached_property
    def n_maps(self) -> Enclosure:
        return Enclosure.of(self.n_data).binomial(Enclosure.of(self.batch))

    @cached_property
    def batches(self) -> list[tuple[int, ...]] | None:
        """Every batch, unless there are too many to list."""
        count = self.n_maps.integer or math.inf
        if count > 1 and (count > self.losses.most_listed or count * self.batch * self.d > _LISTING_WORK):
            return None
        return list(combinations(range(self.n_data), self.batch))

    @cached_property
    def region(self) -> Region | None:
        return self.losses.invariant_region(self)

    @property
    def box(self) -> Box | None:
        return None if self.region is None else self.region.outer

    def curvatures_on(self, box: Box | None) -> tuple[Listing, Listing]:
        """Each map's strong convexity and smoothness, infinite where there is none."""
        if self.batches is None:
            pairs, count = [self.losses.curvature_of_any(self.batch, box)], self.n_maps
        else:
            pairs, count = [self.losses.curvature(batch, box) for batch in self.batches], None
        return Listing([pair[0] for pair in pairs], count), Listing([pair[1] for pair in pairs], count)

    @cached_property
    def _curvatures(self) -> tuple[Listing, Listing]:
        return self.curvatures_on(self.box)

    @cached_property
    def beta_i(self) -> Listing:
        return Listing.map(_finite, self._curvatures[0])

    @cached_property
    def alpha_i(self) -> Listing:
        return Listing.map(_smoothness, *self._curvatures)

    @cached_property
    def _mean_curvature(self) -> Span:
        return self.losses.curvature(None, self.box)

    @property
    def mu(self) -> Enclosure:
        return _finite(self._mean_curvature[0])

    @property
    def L(self) -> Enclosure:
        return _smoothness(*self._mean_curvature)

    @cached_property
    def w_star(self) -> Vector:
        return Vector(self.losses.minimiser(self.w0.array))

    @cached_property
    def F_star(self) -> Enclosure:
        return scalar(self.losses.loss(self.w_star.array[None]))

    @property
    def variance_factor(self) -> Enclosure:
        """The variance of a batch's mean, as a share of one sample's."""
        return Enclosure.of(self.n_data - self.batch) / (self.batch * max(1, self.n_data - 1))

    @cached_property
    def _squared_noise(self) -> Array:
        return self.losses.squared_gradients(self.w_star.array)

    @cached_property
    def sigma(self) -> Enclosure:
        return (self.variance_factor * self.sigma_sample**2).sqrt()

    @property
    def sigma_sample(self) -> Enclosure:
        return (scalar(self._squared_noise.sum()).at_least(0) / self.n_data).sqrt()

    @cached_property
    def noise_i(self) -> Listing:
        if self.batch == self.n_data:
            return Listing([Enclosure.of(0)])
        squares = self._squared_noise
        if self.batches is None:
            largest = Enclosure.of(squares.max() if is_exact(squares) else float(squares.high.max())).sqrt()
            mean = Enclosure.between(self.sigma**2 / largest if largest.low > 0 else 0, self.sigma)
            return Listing([Enclosure.between(0, largest)], self.n_maps, mean)
        if self.batch == 1:
            return Listing([square.at_least(0).sqrt() for square in entries(squares)])
        point = self.w_star.array[None]
        return Listing([Vector(self.losses.gradient(point, batch)[0]).norm() for batch in self.batches])

    @property
    def data_constants(self) -> Mapping[str, Enclosure]:
        """The constants that only a problem made from data has."""
        return {}

    def second_starts(self, seed: int) -> list[Vector]:
        """`v0`, or else points round `w0` in telling and in seeded directions, all within the region."""
        if self.v0 is not None:
            return [self.v0]
        random = np.random.default_rng(seed)
        if self.region is not None:
            shares = [[Enclosure.of(int(n)) / 1009 for n in random.integers(1, 1009, self.d)] for _ in range(4)]
            spans = self.region.inner
            return [Vector(pack([a + t * (b - a) for t, (a, b) in zip(ts, spans, strict=True)])) for ts in shares]
        directions = [*self.losses.telling_directions(), *random.normal(size=(2, self.d))]
        distinct = {tuple(np.round(x / np.abs(x).max(), 3)) for x in map(floats, directions)}
        return [self.w0 + Vector(values.array(np.array(x), "v0")) for x in sorted(distinct, reverse=True)]


def _schedule(eta: Any) -> Enclosure | Formula:
    if isinstance(eta, str) and "k" in names_in(eta):
        formula = parse(eta, Vocabulary({"k": NUMBER}), "eta")
        if formula.sort != NUMBER:
            raise BoundcheckError("eta must be a number, not a condition")
        return formula
    step = values.number(eta, "eta")
    if not float(step) >= 1 / values.LARGEST:
        raise BoundcheckError(f"eta must be positive, at least {1 / values.LARGEST:g}, but is {eta}")
    return step


def _finite(curvature: Enclosure) -> Enclosure:
    if not curvature.is_bounded:
        raise Unknown("no bound on the curvature was found, on all of space or on a region that the maps keep")
    return curvature


def _smoothness(least: Enclosure, greatest: Enclosure) -> Enclosure:
    return _finite(greatest).maximum(-_finite(least))
