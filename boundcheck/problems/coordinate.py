"""One coordinate of separable losses: which way the maps can push there, however many they are."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import Intervals, Mask
from boundcheck.errors import Nonexistent, Unknown
from boundcheck.formula.calculus import curvature_bounds
from boundcheck.formula.curve import RealFunction, suspects
from boundcheck.formula.polynomial import Polynomial
from boundcheck.formula.smooth import mean_curve, roots_of_any
from boundcheck.formula.tails import far_sign

Counts = NDArray[np.int64]

MOST_MIXTURES = 2_000
_MOST_RIVALS = 256  # maps that could each be the steepest at one critical point


class Wall(NamedTuple):
    """A critical point at which all maps push one way: +1 to the right, −1 to the left, 0 if none moves it."""

    place: Enclosure
    push: int


@dataclass(frozen=True)
class Coordinate:
    """The samples' different losses along it, and how many samples have each."""

    curves: tuple[RealFunction, ...]
    counts: tuple[int, ...]
    batch: int
    replacement: bool

    @staticmethod
    def of(losses: Sequence[RealFunction], batch: int = 1, replacement: bool = False) -> Coordinate:
        """Coordinates with the same losses, in any order, are one object and share all work."""
        counted = sorted(Counter(losses).items(), key=lambda pair: pair[0].expression.sort_key())
        curves, counts = zip(*counted, strict=True)
        return _shared(Coordinate(curves, counts, batch, replacement))

    @cached_property
    def mean(self) -> RealFunction:
        return self.mixed(self.counts)

    @property
    def n_maps(self) -> int:
        return sum(self.counts) ** self.batch if self.replacement else math.comb(sum(self.counts), self.batch)

    def mixed(self, taken: Sequence[int]) -> RealFunction:
        """The loss of a batch that takes so many of each curve."""
        return mean_curve(curve for curve, count in zip(self.curves, taken, strict=True) for _ in range(count))

    @cached_property
    def mixtures(self) -> tuple[Counts, Intervals]:
        """A row for each different map, with how many it takes of each curve; and its probability."""
        limits = [self.batch if self.replacement else count for count in self.counts]
        rows = list(islice(_choices(limits, self.batch), MOST_MIXTURES + 1))
        if len(rows) > MOST_MIXTURES:
            raise Unknown(f"the grid takes up to {MOST_MIXTURES:,} different maps")

        def ways(row: dict[int, int]) -> Fraction:
            if self.replacement:
                return math.prod(
                    (Fraction(self.counts[c] ** n, math.factorial(n)) for c, n in row.items()), start=Fraction(1)
                )
            return Fraction(math.prod(math.comb(self.counts[c], n) for c, n in row.items()))

        weights = [ways(row) for row in rows]
        total = sum(weights)
        return self._table(rows), Intervals.of([weight / total for weight in weights])

    def _table(self, rows: list[dict[int, int]]) -> Counts:
        table = np.zeros((len(rows), len(self.curves)), dtype=np.int64)
        for line, row in zip(table, rows, strict=True):
            line[list(row)] = list(row.values())
        return table

    @cached_property
    def _coefficients(self) -> Intervals | None:
        """Of the slopes, from the highest power down, if all are polynomials."""
        slopes = [curve.derivative for curve in self.curves]
        rows = [slope.coefficients for slope in slopes if isinstance(slope, Polynomial)]
        width = max(map(len, rows), default=0)
        return Intervals.of([[*[0] * (width - len(row)), *row] for row in rows]) if len(rows) == len(slopes) else None

    def slopes(self, points: Intervals) -> Intervals:
        """A row for each curve, and a column for each point."""
        if self._coefficients is None:
            return Intervals.concatenate([curve.derivative(points)[None] for curve in self.curves])
        total = self._coefficients[:, :1] + np.zeros(len(points))
        for power in range(1, self._coefficients.shape[1]):
            total = total * points + self._coefficients[:, power, None]
        return total

    @cached_property
    def _rows(self) -> Counts:
        """The curves, each as often as one batch can hold it, and a flat one so seldom that no batch is all flat."""
        batch = 1 if self.replacement else self.batch
        repeats = [min(count, batch - is_flat(curve)) for curve, count in zip(self.curves, self.counts, strict=True)]
        return np.repeat(np.arange(len(self.curves)), repeats)

    @property
    def _taken(self) -> int:
        """With replacement, the steepest batch repeats one sample."""
        return 1 if self.replacement else self.batch

    def steepest(self, points: Intervals, sign: int) -> Intervals:
        """The greatest slope of a map that is not the identity, or for a sign of −1 the least, at each point."""
        ordered = self.slopes(points)[self._rows].rearranged(lambda ends: np.sort(ends, axis=0))
        return (ordered[-self._taken :] if sign > 0 else ordered[: self._taken]).mean()

    def _rivals(self, interval: Intervals, sign: int) -> list[RealFunction]:
        """The maps' slopes that could be the steepest somewhere on this interval."""
        slopes = (self.slopes(interval) * sign)[self._rows, 0]
        out = slopes.high < np.sort(slopes.low)[-self._taken]
        sure = slopes.low > np.r_[-np.inf, np.sort(slopes.high)][-self._taken - 1]
        base, open_ = (np.bincount(self._rows[part], minlength=len(self.curves)) for part in (sure, ~out & ~sure))
        rows = list(islice(_choices(open_.tolist(), self._taken - int(base.sum())), _MOST_RIVALS + 1))
        if len(rows) > _MOST_RIVALS:
            raise Unknown(f"too many maps have a critical point near {float(interval.middle[0]):.6g}")
        return [self.mixed(row.tolist()).derivative for row in self._table(rows) + base]

    @cached_property
    def horizon(self) -> float:
        """Beyond this distance from 0, every loss slopes inward."""
        found = [
            (side, far_sign(c.derivative.expression, side)) for c in self.curves if not is_flat(c) for side in (-1, 1)
        ]
        if any(sign != side for side, (sign, _) in found):
            raise Nonexistent("the losses do not grow without limit along every coordinate")
        distance = float(max((start for _, (_, start) in found), default=0))
        for curve in self.curves:
            if not isinstance(curve, Polynomial):
                curvature_bounds(
                    curve.expression, Enclosure.of(-distance), Enclosure.of(distance)
                )  # raises at a corner
        return distance

    @cached_property
    def walls(self) -> list[Wall]:
        """From left to right. Floats only say where to look and at which maps; the signs are exact."""

        def may_hold_one(cells: Intervals) -> Mask:
            greatest, least = self.steepest(cells, 1), self.steepest(cells, -1)
            return ((greatest.low <= 0) & (greatest.high >= 0)) | ((least.low <= 0) & (least.high >= 0))

        if not self.horizon:
            return []
        intervals, found = suspects(may_hold_one, -self.horizon, self.horizon), []
        for interval in (intervals[place, None] for place in range(len(intervals))):
            slopes, ends = [*self._rivals(interval, 1), *self._rivals(interval, -1)], interval.enclosure()
            for root in roots_of_any(slopes, Enclosure(ends.low, ends.low), Enclosure(ends.high, ends.high)):
                pushes = {-slope.sign_at(root) for slope in slopes} - {0}
                if len(pushes) < 2:
                    found.append(Wall(root.place, sum(pushes)))
        return found


@lru_cache(maxsize=256)
def _shared(coordinate: Coordinate) -> Coordinate:
    return coordinate


def is_flat(curve: RealFunction) -> bool:
    return bool(curve.derivative.expression == 0)


def _choices(limits: Sequence[int], total: int) -> Iterator[dict[int, int]]:
    """Every way to take `total` things, with at most so many of each kind, as {kind: how many}."""
    room = np.cumsum([0, *reversed(limits)])[::-1].tolist()
    pending = [(0, total, dict[int, int]())]
    while pending:
        kind, left, taken = pending.pop()
        if not left:
            yield taken
            continue
        counts = range(max(0, left - room[kind + 1]), min(left, limits[kind]) + 1)
        pending += [(kind + 1, left - count, taken | {kind: count} if count else taken) for count in counts]
