"""Following a claim to later and later steps, and seeing where its two sides are heading."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.checks.case import Case
from boundcheck.checks.point import Point, judge
from boundcheck.claims.vocabulary import MEASURED
from boundcheck.errors import BoundcheckError, Unknown
from boundcheck.estimators.instant import Instant
from boundcheck.estimators.scope import Scope
from boundcheck.formula.evaluator import head

STRIDE = 4  # each step that is looked at is so many times the one before
_SETTLED = 1e-3  # a relative change over one stride
_SAMPLED_STRIDES = 3
_VARYING_WORK = 250  # horizons to follow a varying setting for in one dimension, unless the sides are closing in
_WORTH_A_TRY = 10**5  # steps that vary, on the way to a crossing that cannot be reached
_FARTHEST = 10**100
_BEYOND = Enclosure.of(2) ** (2**100)  # a k at which even its logarithm is vast
_DOUBT = Enclosure.between(1 - _SETTLED, 1 + _SETTLED)


class Crossing(NamedTuple):
    """The comparison was last measured at step `seen`. It looks set to fail, near step `expected` if that is known."""

    seen: int
    expected: int | None


class LongRun:
    """A *lane* is one second start with one choice of the parameters. Each keeps its points at the steps followed."""

    def __init__(self, case: Case, horizon: int) -> None:
        self.case, self.horizon, self.last = case, horizon, horizon
        self._lanes = [
            (v0, choice, list[Point | None]()) for v0, choice in product(case.grid.starts, case.grid.choices)
        ]
        self._varies = bool(case.cache.problem.method.varying)
        self.solved_until = horizon

    def follow(self, is_shown: bool) -> None:
        """By exact methods, until the sides settle. If the claim is shown for all k, only its worst ratio is open."""
        for k in (self.horizon // STRIDE**2, self.horizon // STRIDE, self.horizon):
            self._look_at(max(k, 1))
        while self._has_values() and self._is_unsettled(is_shown) and self._advance():
            if self._has_values():
                self.solved_until = self.last

    def first_sampled(self) -> list[Point]:
        """Where exact methods do not get past the horizon, the points for chains to look at."""
        if self.solved_until > self.horizon:
            return []
        stability, used = self.case.cache.stability, self.case.claim.used
        has_limit = stability.forgets_its_start and used.isdisjoint({"v", "avg("})  # stationary chains serve all
        return self._sampled_until(math.inf if has_limit else self.horizon * STRIDE**_SAMPLED_STRIDES)

    def next_sampled(self) -> list[Point]:
        """The points on the way to a crossing, or else the next ones for as long as the sides keep changing pace."""
        while True:
            before = self.last
            if (crossing := self.crossing()) is not None:
                near = crossing.seen * STRIDE**_SAMPLED_STRIDES
                last = min(near, STRIDE * (crossing.expected or near))
            else:
                unsteady = (trend.k for trend in self._trends() if not trend.is_steady and trend.k > self.solved_until)
                last = max(unsteady, default=0) * STRIDE**2
            if (points := self._sampled_until(last)) or self.last == before:
                return points

    @property
    def seems_to_rise(self) -> bool:
        """Whether the ratio rose markedly over the last stride, though perhaps by no more than noise."""
        return any(trend.seems_to_rise for trend in self._trends())

    def _sampled_until(self, last: float) -> list[Point]:
        while self.last * STRIDE <= last and self._advance():
            pass
        points = (point for *_, history in self._lanes for point in history)
        return [point for point in points if point and None in point.values and (point.scope.instant.k or 0) <= last]

    def _advance(self) -> bool:
        if self.last * STRIDE > self.case.domain.last_step or self.case.is_violated:
            return False
        self.last *= STRIDE
        return self._look_at(self.last)

    def _look_at(self, k: int) -> bool:
        """Whether the claim applies there."""
        for v0, choice, history in self._lanes:
            history.append(self.case.probe(k, v0, choice))
        return any(history[-1] for *_, history in self._lanes)

    def _has_values(self) -> bool:
        return any(history[-1] and _is_readable(history[-1]) for *_, history in self._lanes)

    def _is_unsettled(self, is_shown: bool) -> bool:
        trends = list(self._trends())
        if is_shown:
            return any(trend.rises[1] > trend.noise + 1e-6 for trend in trends)
        if self._varies:
            work = _VARYING_WORK * self.case.cache.effort.budget / self.case.cache.problem.d**4
            is_early = self.last * STRIDE <= self.horizon * max(STRIDE, work)
        else:
            is_early = self.last == self.horizon or not all(trend.is_settled for trend in trends)
        if is_early or (crossing := self.crossing()) is None:
            return is_early
        is_out_of_reach = (crossing.expected or 0) > STRIDE * self.case.domain.last_step
        return not (self._varies and is_out_of_reach and self.last > _WORTH_A_TRY)

    def _trends(self) -> Iterator["_Trend"]:
        """Of each lane's last three points that have values."""
        for *_, history in self._lanes:
            seen = {point.scope.instant.k: point for point in history if point and _is_readable(point)}
            if len(seen) >= 3:
                yield _Trend(list(seen.values())[-3:])

    def crossing(self) -> Crossing | None:
        found = (trend.crossing(self.case) for trend in self._trends())
        return min(filter(None, found), key=lambda each: each.expected or math.inf, default=None)


def _is_readable(point: Point) -> bool:
    """Whether both sides have values. One that is 0 only to within rounding has none."""
    sides = (point.estimate(0), point.estimate(1))
    return all(side.value is not None and (side.value != 0 or side.low == side.high) for side in sides)


class _Trend:
    """Three points in a lane. This only guesses: it steers the work, and may withhold `holds`, but gives no verdict."""

    def __init__(self, points: list[Point]) -> None:
        self.point, self.k = points[-1], points[-1].scope.instant.k or 1
        self.sign = {"<": 1, ">": -1, "=": 0}[self.point.tree.rel_op[0]]
        measured, bound = ([point.values[side] or 0.0 for point in points] for side in (0, 1))
        on_log_scale = min(*measured, *bound) > 0
        # The excess is what must stay below 0: the logarithm of the ratio, or else the difference.
        sides = [[math.log(x) for x in side] if on_log_scale else side for side in (measured, bound)]
        excesses = [self.sign * (a - b) for a, b in zip(*sides, strict=True)]
        blurs = [
            sum(point.blur(side) / ((point.values[side] or 1) if on_log_scale else 1) for side in (0, 1))
            for point in points[1:]
        ]
        noise = sum(blurs) + 1e-12 * max(map(abs, excesses))
        self.excess, self.noise = excesses[2], noise
        self.rises = excesses[1] - excesses[0], excesses[2] - excesses[1]
        early, late = abs(measured[1] - measured[0]), abs(measured[2] - measured[1])
        self.is_settled = late <= min(early + 1e-9 * abs(measured[2]), _SETTLED * abs(measured[2]))
        self.seems_to_rise = on_log_scale and excesses[2] - excesses[1] > 0.3
        self.is_steady = not on_log_scale or abs(excesses[2] - 2 * excesses[1] + excesses[0]) < 0.2 + 2 * noise
        moved = sides[0][2] - sides[0][1] if on_log_scale else 0
        stride = math.log(self.k / (points[1].scope.instant.k or 1))
        self.power = (moved - self.sign * noise) / stride if abs(moved) > noise and not self.is_settled else 0

    @property
    def is_closing_in(self) -> bool:
        """Whether the excess passes 0, if its rises go on in geometric progression. A tenth is left for error."""
        early, late = self.rises
        if late <= self.noise:
            return False
        return bool(late + self.noise >= early or self.excess + 0.9 * late * late / (early - late) > 0)

    def crossing(self, case: Case) -> Crossing | None:
        """The measured side is continued by its latest power of k, and the bound is evaluated."""
        if not self.sign or not (self.is_closing_in or self.is_settled):
            return None
        scope, tree, k = self.point.scope, self.point.tree, self.k
        unplaced = Crossing(self.k, None) if self.is_closing_in else None
        if not scope.claim.uses(tree.rhs).isdisjoint(MEASURED):
            return unplaced
        while (k := k * STRIDE if k < 10**15 else k * k) <= _FARTHEST:
            if case.domain.is_ruled_out(k, k, scope.parameters):
                continue
            try:
                bound = scope.at(Instant(k, scope.instant.v0)).value(tree.rhs, typical=True)
            except Unknown:
                return unplaced
            if self._fails(Enclosure.of(k), bound):
                return Crossing(self.k, k)
        return Crossing(self.k, None) if self._fails_in_the_limit(case) else None

    def _fails_in_the_limit(self, case: Case) -> bool:
        scope = self.point.scope
        if not self.is_settled or case.domain.is_ruled_out(_FARTHEST, math.inf, scope.parameters):
            return False
        given = {**scope.given, "k": _BEYOND, "v0": scope.instant.v0}
        try:
            return self._fails(_BEYOND, Scope(scope.claim, scope.cache, given).value(self.point.tree.rhs, typical=True))
        except BoundcheckError:
            return False

    def _fails(self, k: Enclosure, bound: Enclosure) -> bool:
        value, blur = self.point.values[0] or 0.0, self.point.blur(0)
        measured = Enclosure.between(value - blur, value + blur) * _DOUBT * (k / self.k) ** self.power
        return judge(head(self.point.tree), measured, bound) == "violated"
