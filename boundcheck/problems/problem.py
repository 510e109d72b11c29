"""SGD on a family of losses, and the constants that theorems speak of. Each is computed when first asked for."""

from __future__ import annotations

import math
from collections.abc import Mapping
from copy import copy
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any, Self, TypedDict

import numpy as np

from boundcheck.algorithms.variants import BUILT_IN, Variant, require
from boundcheck.arithmetic.arrays import Array, entries, floats, is_exact, pack, scalar
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.listing import Listing
from boundcheck.arithmetic.vector import Vector
from boundcheck.errors import BoundcheckError, Unknown, suggestion
from boundcheck.formula.calculus import Bounds, Box
from boundcheck.problems import values
from boundcheck.problems.losses import Losses, Region
from boundcheck.problems.method import KEYS, Method
from boundcheck.problems.values import NumberLike, Numbers

FILE_KEYS = (*KEYS, "w0", "v0", "steps", "parameters")
RUN_KEYS = (*FILE_KEYS, "algorithm")  # a `Rule`, which no file can hold
MOST_STEPS = 10**12
_LISTING_WORK = 2e7
_DEFAULT_CHAIN_WORK = 2e6  # nanoseconds for one chain of the default length
_OF_THE_LOSSES = ("w_star", "F_star", "_squared_noise", "_mean_curvature")
_DRAWING = frozenset({"batch", "replacement", "probabilities"})
_OF_THE_BATCHES = ("n_maps", "batches", "p_i", "_curvatures", "alpha_i", "beta_i", "noise_i", "sigma")


class RunSettings(TypedDict, total=False):
    """The settings that every family of losses takes besides `eta`. `Problem` describes each."""

    batch: NumberLike
    w0: Numbers
    v0: Numbers | None
    steps: int | None
    parameters: Mapping[str, NumberLike]
    replacement: bool
    probabilities: Numbers | None
    noise: NumberLike
    noise_moments: NumberLike | None
    w0_spread: NumberLike
    momentum: NumberLike


class Problem:
    """SGD on the mean F of losses f_1 … f_n: each step subtracts eta times the mean gradient of a random batch.

    Build one with `Quadratic`, `Symbolic`, `Ridge`, `Logistic` or `load_problem`. A number may be given as a formula in
    quotes, such as "1/3". The constants `L`, `mu`, `sigma`, `alpha_i`, `beta_i`, `w_star` and `F_star` are attributes.
    Each is enclosed between a lower and an upper limit, and is computed when it is first used.

    Without `steps`, `v0` or `parameters`, a claim is about every k, every second start and every value of its free
    parameters. docs/coverage.md says how much of that a verdict covers.

    Args:
        losses: the losses, which each family builds from its own arguments.
        family: those arguments, by name.
        run: the settings below, by name.

    Settings:
        eta: the step size, or a formula in k for the step from w_(k−1) to w_k.
        batch: the samples in a batch, or a formula in k. They are drawn afresh at each step. By default 1.
        w0: the start. One number stands for all coordinates. By default 0.
        v0: the start of a second chain on the same batches.
        steps: the last k that is checked.
        parameters: values for a claim's free parameters and inputs.
        replacement: whether a batch is drawn with replacement.
        probabilities: the probability of drawing each sample.
        noise: the scale of noise that is added to the gradient, or a formula in k.
        noise_moments: gives that noise heavy tails, with moments up to this order. Without it the noise is Gaussian.
        w0_spread: start at random, uniformly within this distance of w0 in each coordinate.
        momentum: the heavy ball's factor on the step before.

    Raises:
        BoundcheckError: if a setting is unknown or out of its range.

    Example:
        >>> problem = Quadratic(hessians=[1, 3], centers=[0, 1], eta="1/4")
        >>> float(problem.L), float(problem.replace(batch=2).sigma)
        (2.0, 0.0)
    """

    kind: str
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()  # that it was read from
    reading: Any = None  # how its data file was read, so that another can be read alike

    def __init__(self, losses: Losses, family: Mapping[str, Any], run: Mapping[str, Any]) -> None:
        for key in run:
            if key not in RUN_KEYS:
                raise BoundcheckError(f"unknown key {key!r}.{suggestion(key, [*family, *FILE_KEYS])}")
        self.losses, self.settings = losses, {**family, **run}
        self.n_data, self.d = losses.n_data, losses.d
        self.method = Method(run, self.n_data)
        self.variants = self.method.variants
        self.w0 = self._point(run.get("w0", 0), "w0")
        self.v0 = None if run.get("v0") is None else self._point(run["v0"], "v0")
        if not isinstance(chosen := run.get("parameters", {}), Mapping):
            raise BoundcheckError("parameters must be a table with a number for each name")
        self.parameters = {name: values.number(value, f"parameters.{name}") for name, value in chosen.items()}
        self.given_steps = None if run.get("steps") is None else values.count(run["steps"], "steps")
        if self.given_steps and self.given_steps > MOST_STEPS:
            raise BoundcheckError(f"steps is {self.given_steps}, and the limit is {MOST_STEPS:g}")

    def __repr__(self) -> str:
        shown = {"batch": 1} | {key: self.settings[key] for key in KEYS if self.settings.get(key) is not None}
        words = {key: "unequal" if key == "probabilities" else str(shown[key]) for key in KEYS if key in shown}
        run = ", ".join(f"{key} = {word.lower() if key == 'replacement' else word}" for key, word in words.items())
        return f"{self.kind} problem: {self.n_data:,} samples, d = {self.d:,}, {run}"

    @property
    def _origin(self) -> dict[str, Any]:
        return {"notes": self.notes, "files": self.files, "reading": self.reading}

    def __reduce__(self) -> tuple[Any, ...]:
        """For worker processes: by its settings, without what has been computed."""
        return partial(type(self), **self.settings), (), self._origin

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def replace(self, **changes: object) -> Self:
        """The same problem with some settings changed."""
        settings = {**self.settings, **changes}
        if not changes.keys() <= {*RUN_KEYS}:
            changed = type(self)(**settings)
            vars(changed).update(self._origin)
            return changed
        # The losses stay, and so does every constant that the change cannot touch.
        kept: tuple[str, ...] = ()
        if not self.losses.needs_region:
            kept = _OF_THE_LOSSES + _OF_THE_BATCHES if _DRAWING.isdisjoint(changes) else _OF_THE_LOSSES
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
        if self._fixed_batch == 1:
            return self
        single = self.replace(batch=1)
        if self.box and single.region:  # a second chain may start anywhere in this problem's own region
            pairs = zip(self.box, single.region.outer, strict=True)
            single.region = Region(single.region.inner, [(a.minimum(c), b.maximum(d)) for (a, b), (c, d) in pairs])
        return single

    def _point(self, value: Any, key: str) -> Vector:
        point = values.array(value, key).reshape(-1)
        if np.ndim(value) == 0:
            point = point[np.zeros(self.d, dtype=int)]
        if len(point) != self.d:
            raise BoundcheckError(f"{key} has {len(point)} coordinates, but w has {self.d}")
        return Vector(point)

    @property
    def start_radius(self) -> Enclosure:
        """How far a random start can be from w0."""
        return self.method.w0_spread * Enclosure.of(self.d).sqrt()

    @property
    def farthest_starts(self) -> list[Vector]:
        """Points whose box holds every start of both chains."""
        corner = Vector(pack([self.method.w0_spread] * self.d))
        return [self.w0 - corner, self.w0 + corner, *filter(None, [self.v0])]

    @property
    def eta(self) -> Enclosure:
        return self.method.eta.fixed

    @cached_property
    def longest_step(self) -> Enclosure:
        """Up to `steps`. A convex set that a step keeps is kept by every shorter one."""
        if not self.method.eta.varies:
            return self.eta
        top = self.method.eta.until(self.steps).high
        return Enclosure(top, top)

    @cached_property
    def _fixed_batch(self) -> int | None:
        return None if self.method.batch.varies else self.method.batch.fixed.integer

    @property
    def batch(self) -> int:
        if self._fixed_batch is None:
            raise Unknown("batch varies with k, and a constant one is needed")
        return self._fixed_batch

    @cached_property
    def largest_batch(self) -> int:
        return self._fixed_batch or int(self.method.rounded_batch(self.method.batch.until(self.steps).floats[1]))

    @property
    def is_full_batch(self) -> bool:
        return self._fixed_batch == self.n_data and not self.method.draws.replacement

    @property
    def is_iterated(self) -> bool:
        """Whether each step applies one of a fixed set of maps to the last iterate, and does nothing else."""
        return self.variants <= {Variant.REPLACEMENT, Variant.PROBABILITIES, Variant.RANDOM_START}

    @property
    def is_unbiased(self) -> bool:
        """Whether it is so, and the mean of those maps is a step of gradient descent on F."""
        return self.variants <= {Variant.REPLACEMENT, Variant.RANDOM_START}

    @cached_property
    def steps(self) -> int:
        """As given, or else the first horizon of a check: ten relaxation times 1/(eta·mu), and at least 100."""
        if self.given_steps is not None:
            return self.given_steps
        try:
            rate, affordable = float(self.eta), _DEFAULT_CHAIN_WORK / (self.batch * self.losses.sample_cost)
            rate *= float(self.mu)
        except Unknown:
            return 100
        return max(100, round(min(10 / rate, affordable))) if rate > 0 else 100

    @cached_property
    def n_maps(self) -> Enclosure:
        return self.method.draws.count(self.batch)

    @property
    def map_count(self) -> Enclosure:
        """n_maps, which is unknown where the batch size varies."""
        return self.n_maps if self._fixed_batch else Enclosure.between(1, math.inf)

    @cached_property
    def batches(self) -> list[tuple[int, ...]] | None:
        """Every batch, unless there are too many to list."""
        count = self.map_count.integer or math.inf
        if count > 1 and (count > self.losses.most_listed or count * self.batch * self.d > _LISTING_WORK):
            return None
        return self.method.draws.outcomes(self.batch)

    @cached_property
    def p_i(self) -> Listing:
        return self.method.draws.chances(self.batch, self.batches)

    @property
    def entropy(self) -> Enclosure:
        if self.method.draws.probabilities is None:
            return self.n_maps.log()
        chances = (chance for chance in entries(self.method.draws.probabilities) if chance.high > 0)
        return -self.batch * reduce(Enclosure.__add__, (p * p.at_least(0).log() for p in chances))

    def expected(self, per_map: Listing) -> Enclosure:
        """The mean over the maps as they are drawn."""
        if self.method.draws.probabilities is None:
            return per_map.mean()
        return per_map.weighted_mean(self.p_i) if self.batches else per_map.min().hull(per_map.max())

    @cached_property
    def region(self) -> Region | None:
        """Where the constants are taken, if not over all of space."""
        return None

    @property
    def box(self) -> Box | None:
        return None if self.region is None else self.region.outer

    def curvatures_on(self, box: Box | None) -> tuple[Listing, Listing]:
        """Each map's strong convexity and smoothness, infinite where there is none."""
        if self.batches is None:
            distinct = 1 if self.method.draws.replacement else self._fixed_batch or 1
            pairs, count = [self.losses.curvature_of_any(distinct, box)], self.map_count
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
    def _mean_curvature(self) -> Bounds:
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
        require(self.variants, BUILT_IN, "the variance of a batch")
        if self.method.draws.probabilities is not None:
            raise Unknown("the samples are not equally likely")
        return self.method.draws.variance_factor(Enclosure.of(self.batch))

    @cached_property
    def _squared_noise(self) -> Array:
        return self.losses.squared_gradients(self.w_star.array)

    @cached_property
    def sigma(self) -> Enclosure:
        if self.method.draws.probabilities is not None:
            return self.expected(Listing.map(lambda noise: noise**2, self.noise_i)).sqrt()
        return (self.variance_factor * self.sigma_sample**2).sqrt()

    @property
    def sigma_sample(self) -> Enclosure:
        return (scalar(self._squared_noise.sum()).at_least(0) / self.n_data).sqrt()

    @cached_property
    def noise_i(self) -> Listing:
        if self.is_full_batch:
            return Listing([Enclosure.of(0)])
        squares = self._squared_noise
        if self.batches is None:
            largest = Enclosure.of(squares.max() if is_exact(squares) else float(squares.high.max())).sqrt()
            if self.variants & {Variant.PROBABILITIES, Variant.VARYING_BATCH}:
                return Listing([Enclosure.between(0, largest)], self.map_count)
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
        """`v0`, or else points round `w0` in extremal and in seeded directions, all within the region."""
        if self.v0 is not None:
            return [self.v0]
        random = np.random.default_rng(seed)
        if self.region is not None:
            shares = [[Enclosure.of(int(n)) / 1009 for n in random.integers(1, 1009, self.d)] for _ in range(4)]
            spans = self.region.inner
            return [Vector(pack([a + t * (b - a) for t, (a, b) in zip(ts, spans, strict=True)])) for ts in shares]
        directions = [*self.losses.extremal_directions(), *random.normal(size=(2, self.d))]
        distinct = {tuple(np.round(x / np.abs(x).max(), 3)) for x in map(floats, directions)}
        return [self.w0 + Vector(values.array(np.array(x), "v0")) for x in sorted(distinct, reverse=True)]


def _finite(curvature: Enclosure) -> Enclosure:
    if not curvature.is_bounded:
        raise Unknown("no bound on the curvature was found, on all of space or on a region that the maps keep")
    return curvature


def _smoothness(least: Enclosure, greatest: Enclosure) -> Enclosure:
    return _finite(greatest).maximum(-_finite(least))
