"""Everything that the claims on one problem share: its ranges, its exact methods and its simulations."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, Literal, NamedTuple

from boundcheck.arithmetic.arrays import Array, alike, concatenate, zeros
from boundcheck.arithmetic.enclosure import ANY, Enclosure
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.arithmetic.listing import Listing
from boundcheck.arithmetic.vector import Vector, number
from boundcheck.errors import Unknown
from boundcheck.estimators.observable import GAP, MEAN, OFFSET, SECOND, SETTLED, SLOPE, SPREAD, Observable
from boundcheck.estimators.spans import Span, span_operations
from boundcheck.exact.admissible import Margin, best_margin
from boundcheck.exact.enumeration import Paths
from boundcheck.exact.moments import Recursion, Stationary, first_step, second_moments
from boundcheck.exact.splitting import splitting_length
from boundcheck.formula.evaluator import OPERATIONS, Operation
from boundcheck.problems.absorbing import AbsorbingSet
from boundcheck.problems.affine import AffineLosses
from boundcheck.problems.problem import Problem
from boundcheck.problems.reach import Reach
from boundcheck.problems.regularity import Regularity

Progress = Callable[[str, float], None]  # what is being simulated, and the share of its budget that is spent
SecondStart = Vector | Literal["stationary"] | None


@dataclass(frozen=True)
class Effort:
    seed: int = 0
    budget: float = 1.0  # in multiples of the default
    workers: int | None = None
    progress: Progress = lambda what, share: None


class Instant(NamedTuple):
    """A step, and where the second chain started, for a claim that mentions them."""

    k: int | None = None
    v0: SecondStart = None


class Bench:
    def __init__(self, problem: Problem, effort: Effort | None = None) -> None:
        self.problem, self.effort = problem, effort or Effort()
        self.experiments: dict[object, Any] = {}
        self.paths = cache(lambda start: Paths(self.reach, start))
        self.recursion = cache(partial(Recursion, problem))
        self.spans, self.moments, self._start_moments = cache(self._spans), cache(self._moments), cache(self._at_start)

    @cached_property
    def reach(self) -> Reach:
        return Reach(self.problem)

    @cached_property
    def regularity(self) -> Regularity:
        return Regularity(self.problem)

    @cached_property
    def second_starts(self) -> list[Vector]:
        return self.problem.second_starts(self.effort.seed)

    @cached_property
    def covariance(self) -> Array | None:
        """Of the stationary law, if the moment equations give it."""
        solvable = isinstance(self.problem.losses, AffineLosses) and self.reach.centred
        return Stationary(self.problem).covariance if solvable else None

    def _stable_covariance(self) -> Array:
        if self.covariance is None:
            raise Unknown("the chain is not shown to be stable in mean square")
        return self.covariance

    @cached_property
    def stationary_moments(self) -> Array:
        return second_moments(zeros(self.problem.d), slice(-1), self._stable_covariance())

    def _at_start(self, blocks: tuple[str, ...], v0: SecondStart) -> Array:
        w0, w_star = self.problem.w0, self.problem.w_star
        second = w_star if v0 == "stationary" else v0 or w0
        starts = {"offset": (w0 - w_star).array, "spread": (second - w0).array, "total": zeros(self.problem.d)}
        mean = concatenate([starts[block] for block in blocks])
        if v0 != "stationary":
            return second_moments(mean)
        return second_moments(mean, self.recursion(blocks).rows("spread"), self._stable_covariance())

    def _moments(self, blocks: tuple[str, ...], k: int, v0: SecondStart, averaged: bool) -> Array:
        return self.recursion(blocks).after(k, self._start_moments(blocks, v0), averaged=averaged)

    @cached_property
    def first_step(self) -> tuple[Array, Array]:
        return first_step(self.problem)

    @cached_property
    def margin(self) -> Margin:
        assert isinstance(self.problem, AbsorbingSet)
        return best_margin(self.problem)

    @cached_property
    def splitting_length(self) -> Enclosure:
        assert isinstance(self.problem, AbsorbingSet)
        return Enclosure.of(splitting_length(self.problem))

    @cached_property
    def law_exists(self) -> bool:
        """Whether the chain is shown to settle to a stationary law."""
        if isinstance(self.problem, AbsorbingSet) or self.reach.is_noiseless:
            return True
        return bool(Listing.map(Enclosure.log, self.reach.stretches).mean().high < 0) or self.covariance is not None

    @cached_property
    def operations(self) -> Mapping[str, Operation]:
        """F and its gradient at actual points: one, or one for each chain."""
        losses = self.problem.losses

        def at_rows(function: Callable[[Array], Array], point: Vector) -> Array:
            return function(point.array) if len(point.array.shape) == 2 else function(point.array[None])[0]

        def gap(offset: Vector) -> Enclosure | Intervals:
            value = number(at_rows(lambda offsets: losses.gap(offsets, self.reach.anchor.array), offset))
            if isinstance(self.problem, AbsorbingSet):
                return value
            return value.at_least(0) if isinstance(value, Enclosure) else value.clip(0)

        return {
            **OPERATIONS,
            "F": lambda point: number(at_rows(losses.loss, point)),
            "grad": lambda point: Vector(at_rows(losses.gradient, point)),
            GAP: gap,
            SLOPE: lambda offset: Vector(at_rows(losses.gradient, offset + self.reach.anchor)),
        }

    @cached_property
    def _span_operations(self) -> Mapping[str, Operation]:
        return span_operations(self.reach)

    def _spans(self, instant: Instant, until: bool = False) -> dict[str, Span]:
        """The range of the state at this instant, or over all steps until then."""
        reach, (k, v0) = self.reach, instant
        spans = {SETTLED: Span(reach.stationary_distance, inside=True)}
        if k is None:
            return spans

        def moved(law: Callable[[Enclosure, int], Enclosure], start: Enclosure) -> Enclosure:
            return law(start, k).hull(start) if until else law(start, k)

        start = reach.start_distance(self.problem.w0)
        spans[OFFSET] = Span(moved(reach.distance, start), inside=True)
        spans[MEAN] = Span(spans[OFFSET].length.hull(start).hull(Enclosure.of(0)), inside=True)
        if v0 is not None:
            second = reach.stationary_distance if v0 == "stationary" else reach.start_distance(v0)
            apart = (Span(second) + Span(start) if v0 == "stationary" else v0 - self.problem.w0).norm()
            spans[SECOND] = Span(moved(reach.distance, second), inside=True)
            spans[SPREAD] = Span(moved(reach.separation, apart))
        return spans

    def range_of(self, observable: Observable, instant: Instant) -> Enclosure:
        """Every value that the observable can take."""

        def average(inner: Observable) -> Any:
            each = inner.on(self.spans(instant, True), self._span_operations)
            return Span(each.length.hull(Enclosure.of(0))) if isinstance(each, Span) else each

        try:
            return observable.on(self.spans(instant), self._span_operations, average)  # type: ignore[no-any-return]
        except Unknown:
            return ANY

    def offsets(self, points: Array) -> Vector:
        points, anchor = alike(points, self.reach.anchor.array)
        return Vector(points - anchor)
