"""Everything that the claims on one problem share: its ranges, its exact methods and its simulations."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from boundcheck.arithmetic.arrays import Array, alike, concatenate, entries, rationals, zeros
from boundcheck.arithmetic.enclosure import ANY, NON_NEGATIVE, Enclosure
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.arithmetic.vector import Vector, number
from boundcheck.claims.vocabulary import OF_A_POINT
from boundcheck.errors import Unknown
from boundcheck.estimators.observable import GAP, GRADIENT, MEAN, OFFSET, SECOND, V_MINUS_W, W_INF, Observable
from boundcheck.estimators.pointwise import Pointwise
from boundcheck.estimators.spans import Span, Spans, span_operations
from boundcheck.exact.drift import Drift
from boundcheck.exact.enumeration import Paths
from boundcheck.exact.moments import Stationary, first_step, second_moments
from boundcheck.exact.recursion import Recursion
from boundcheck.exact.trajectory import Trajectory
from boundcheck.formula.evaluator import OPERATIONS, Operation
from boundcheck.landscapes.absorbing import AbsorbingSet, Landscape
from boundcheck.landscapes.admissible import Margin, best_margin
from boundcheck.landscapes.basins import Basins, likeliest
from boundcheck.landscapes.splitting import splitting_length
from boundcheck.problems.affine import AffineLosses
from boundcheck.problems.lipschitz import stability_of
from boundcheck.problems.problem import Problem
from boundcheck.problems.regularity import Regularity
from boundcheck.problems.stability import Stability

if TYPE_CHECKING:
    from boundcheck.cluster import Workers

Progress = Callable[[str, float], None]  # what is being simulated, and the share of its budget that is spent
# "anywhere" stands for every start at once, for a claim that a rescaling of v0 − w0 leaves alone. |v0 − w0| is then 1.
SecondStart = Vector | Literal["stationary", "anywhere"] | None


@dataclass(frozen=True)
class Effort:
    seed: int = 0
    budget: float = 1.0  # in multiples of the default
    workers: int | None = None
    progress: Progress = lambda what, share: None
    executor: Workers | None = None  # for the chains


class Instant(NamedTuple):
    """A step, and where the second chain started, for a claim that mentions them."""

    k: int | None = None
    v0: SecondStart = None


class ProblemCache:
    def __init__(self, problem: Problem, effort: Effort | None = None) -> None:
        self.problem, self.effort = problem, effort or Effort()
        self.experiments: dict[object, Any] = {}
        self.paths = cache(lambda start: Paths(self.stability, start))
        self.recursion = cache(partial(Recursion, problem))
        self.spans, self.moments, self.start_moments = cache(self._spans), cache(self._moments), cache(self._at_start)
        self.trajectory, self.mean_square_stretch = cache(self._trajectory), cache(self._mean_square_stretch)
        self._varied: dict[object, ProblemCache] = {}

    def with_steps(self, last: int) -> ProblemCache:
        """For the same problem, with ranges that are valid up to this step. Raises `Unknown` if a setting fails."""
        if last not in self._varied:
            self.problem.method.require_defined(last)
            self._varied[last] = ProblemCache(self.problem.replace(steps=last), self.effort)
        return self._varied[last]

    def with_second_start(self, v0: Vector) -> ProblemCache:
        """For the same problem, with its constants taken on a region that holds this start."""
        if (key := tuple(v0.tolist())) not in self._varied:
            self._varied[key] = ProblemCache(self.problem.replace(v0=entries(v0.array)), self.effort)
        return self._varied[key]

    @cached_property
    def stability(self) -> Stability:
        return stability_of(self.problem)

    @cached_property
    def regularity(self) -> Regularity:
        return Regularity(self.problem)

    @cached_property
    def second_starts(self) -> list[Vector]:
        return self.problem.second_starts(self.effort.seed)

    @cached_property
    def drift(self) -> Drift:
        return Drift(self.problem)

    @cached_property
    def pointwise(self) -> Pointwise:
        return Pointwise(self.stability)

    @cached_property
    def landscape(self) -> Landscape:
        return self.problem.landscape if isinstance(self.problem, AbsorbingSet) else Landscape(self.problem)

    @cached_property
    def basins(self) -> Basins:
        return Basins(self.landscape)

    @cached_property
    def parts(self) -> list[ProblemCache]:
        """One for each absorbing set."""
        return [ProblemCache(each, self.effort) for each in self.landscape.sets]

    @cached_property
    def likeliest_part(self) -> ProblemCache:
        return ProblemCache(likeliest(self.landscape), self.effort)

    @property
    def _has_moments(self) -> bool:
        problem = self.problem
        return isinstance(problem.losses, AffineLosses) and self.stability.centred and not problem.method.varying

    @cached_property
    def covariance(self) -> Array | None:
        """Of the stationary law, if the moment equations give it and its mean is w_star."""
        with suppress(Unknown):
            if self._has_moments and not self.problem.variants & {"probabilities", "momentum"}:
                return Stationary(self.problem).covariance
        return None

    def _stable_covariance(self) -> Array:
        if self.covariance is None:
            raise Unknown("the chain is not shown to be stable in mean square")
        return self.covariance

    @cached_property
    def stationary_moments(self) -> Array:
        indirect = self._has_moments and self.problem.variants & {"probabilities", "momentum"}
        if indirect and (moments := self.recursion(("offset",)).settled) is not None:
            rows = np.r_[: self.problem.d, -1]
            return moments[rows][:, rows]
        return second_moments(zeros(self.problem.d), slice(-1), self._stable_covariance())

    def _at_start(self, blocks: tuple[str, ...], v0: SecondStart) -> Array:
        problem, recursion = self.problem, self.recursion(blocks)
        if v0 == "anywhere":
            raise Unknown("moments need one second start")
        second = problem.w_star if v0 == "stationary" else v0 or problem.w0
        starts = {"offset": (problem.w0 - problem.w_star).array, "spread": (second - problem.w0).array}
        moments = second_moments(concatenate([starts.get(block, zeros(problem.d)) for block in recursion.blocks]))
        if v0 == "stationary":
            mean = moments[-1][:-1]
            moments = second_moments(mean, recursion.rows("spread"), self._stable_covariance())
        if "random-start" not in problem.variants:
            return moments
        signs = [{"offset": 1, "spread": -1}.get(block, 0) for block in recursion.blocks]
        shared = np.pad(np.kron(np.outer(signs, signs), np.eye(problem.d, dtype=int)), (0, 1))
        moments, shared, variance = alike(moments, rationals(shared), problem.method.w0_spread**2 / 3)
        return moments + shared * variance

    def _moments(self, blocks: tuple[str, ...], k: int, v0: SecondStart, averaged: bool) -> Array:
        return self.recursion(blocks).after(k, self.start_moments(blocks, v0), averaged=averaged)

    def _trajectory(self, blocks: tuple[str, ...], v0: SecondStart) -> Trajectory:
        return Trajectory(self.recursion(blocks), self.start_moments(blocks, v0))

    def _mean_square_stretch(self, k: int) -> Intervals:
        """The matrix S for which E|w_k − v_k|² = δᵀSδ, where δ = v0 − w0 and the maps are affine."""
        if not self.stability.centred:
            raise Unknown("moment equations need a minimiser")
        recursion = self.recursion(("spread",))
        rows = recursion.rows("spread")
        chosen = np.eye(recursion.size)[rows]
        return recursion.pulled_back(Intervals.of(chosen.T @ chosen), k)[rows, rows]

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
        if (
            isinstance(self.problem, AbsorbingSet)
            or self.stability.settles_at_minimiser
            or self.stability.contracts_on_average
        ):
            return True
        with suppress(Unknown):
            return self.stationary_moments is not None
        with suppress(Unknown):
            return self.landscape.is_increasing
        return False

    @cached_property
    def operations(self) -> Mapping[str, Operation]:
        """F and its gradient at actual points: one, or one for each chain."""
        losses = self.problem.losses

        def at_rows(function: Callable[[Array], Array], point: Vector) -> Array:
            return function(point.array) if len(point.array.shape) == 2 else function(point.array[None])[0]

        def gap(offset: Vector) -> Enclosure | Intervals:
            value = number(at_rows(lambda offsets: losses.gap(offsets, self.stability.anchor.array), offset))
            if isinstance(self.problem, AbsorbingSet):
                return value
            return value.at_least(0) if isinstance(value, Enclosure) else value.clip(0)

        def of_a_point(name: str) -> Operation:
            return lambda point: number(at_rows(lambda x: getattr(self.pointwise, name)(Intervals.of(x)), point))

        def lojasiewicz(exponent: Enclosure) -> Enclosure:
            assert isinstance(self.problem, AbsorbingSet)
            return self.problem.lojasiewicz(exponent)

        return {
            **OPERATIONS,
            **{name: of_a_point(name) for name in OF_A_POINT},
            **{f"@{name}": lambda x, name=name: of_a_point(name)(x + self.stability.anchor) for name in OF_A_POINT},
            "lojasiewicz": lojasiewicz,
            "F": lambda point: number(at_rows(losses.loss, point)),
            "grad": lambda point: Vector(at_rows(losses.gradient, point)),
            GAP: gap,
            GRADIENT: lambda offset: Vector(at_rows(losses.gradient, offset + self.stability.anchor)),
        }

    @cached_property
    def _span_operations(self) -> Mapping[str, Operation]:
        return span_operations(self.stability, self.pointwise)

    def _spans(self, instant: Instant, until: bool = False) -> dict[str, Span]:
        """The range of the state at this instant, or over all steps until then."""
        stability, (k, v0) = self.stability, instant
        spans = {W_INF: Span(stability.stationary_distance, inside=True)}
        if k is None:
            return spans

        def moved(law: Callable[[Enclosure, int], Enclosure], start: Enclosure) -> Enclosure:
            return law(start, k).hull(start) if until else law(start, k)

        start = stability.blurred(stability.start_distance(self.problem.w0))
        spans[OFFSET] = Span(moved(stability.distance, start), inside=True)
        spans[MEAN] = Span(spans[OFFSET].length.hull(start).hull(Enclosure.of(0)), inside=True)
        if v0 == "anywhere":
            spans[V_MINUS_W] = Span(moved(stability.separation, Enclosure.of(1)))
        elif v0 is not None:
            second = stability.stationary_distance if v0 == "stationary" else stability.start_distance(v0)
            apart = (
                (Span(second) + Span(start)).norm()
                if v0 == "stationary"
                else stability.blurred(stability.apart(v0, self.problem.w0))
            )
            spans[SECOND] = Span(moved(stability.distance, second), inside=True)
            spans[V_MINUS_W] = Span(moved(stability.separation, apart))
        return spans

    def ranges(self, instant: Instant, until: bool = False) -> dict[str, Span]:
        """The engine's noise is bounded, which `spans` may use for rounding. The noise that is meant is not."""
        spans = self.spans(instant, until)
        if not self.problem.method.has_noise:
            return spans
        shared = {V_MINUS_W} if instant.v0 != "stationary" else set()
        return {name: span if name in shared else Span(NON_NEGATIVE) for name, span in spans.items()}

    def range_of(self, observable: Observable, instant: Instant) -> Enclosure:
        """Every value that the observable can take."""
        return self.range_on(observable, self.ranges(instant), lambda: self.ranges(instant, True))

    def range_on(self, observable: Observable, now: Spans, before: Callable[[], Spans]) -> Enclosure:
        """For a state within `now`, whose earlier states, which an average needs, were within `before`."""

        def average(inner: Observable) -> Any:
            each = inner.on(before(), self._span_operations)
            return Span(each.length.hull(Enclosure.of(0))) if isinstance(each, Span) else each

        try:
            return observable.on(now, self._span_operations, average)  # type: ignore[no-any-return]
        except Unknown:
            return ANY

    def offsets(self, points: Array) -> Vector:
        points, anchor = alike(points, self.stability.anchor.array)
        return Vector(points - anchor)
