"""The stationary law on a well, enclosed by running the Markov operator on a grid with every image rounded outward.

A stationary law gives φ and mean φ∘g_i the same integral. So it lies below the largest value of that average, repeated
any number of times, even if each cell takes the highest value that its image touches.
"""

from functools import cached_property, lru_cache, reduce

import numpy as np

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import EPSILON, Floats, Intervals
from boundcheck.problems.absorbing import AbsorbingSet, Well

_WORK = 1e8  # cell visits in one repeated application
_FEWEST_CELLS, _MOST_CELLS = 1 << 9, 1 << 14


class Transfer:
    """The operator of one well, whose maps must be increasing on it."""

    def __init__(self, well: Well, eta: Enclosure) -> None:
        self.well = well
        bend = max(float(well.mean.derivative.derivative(well.bottom)), 1e-300)
        count = int(np.clip(_WORK * float(eta) * bend / (40 * len(well.losses)), _FEWEST_CELLS, _MOST_CELLS))
        edges = np.linspace(*well.low.hull(well.high).floats, count + 1)
        self.cells = Intervals(edges[:-1], edges[1:])
        slopes = [loss.derivative for loss in well.losses]
        self.slopes = Intervals.concatenate([(1 - s.derivative.on_cells(self.cells) * eta)[None] for s in slopes]).clip(
            0
        )
        middle = Intervals.of(self.cells.middle)
        images = Intervals.concatenate([(middle - slope(middle) * eta)[None] for slope in slopes])
        images += self.slopes * (self.cells - middle)
        first, last = (np.searchsorted(edges[1:-1], ends, side="right") for ends in (images.low, images.high))
        self._touched = [np.minimum(first + shift, last) for shift in range((last - first).max() + 1)]
        self._rounds = max(20, int(_WORK / (first.size * len(self._touched))))
        if float(eta) * bend * self._rounds < 1:  # the chain would hardly move in that many
            self._rounds = 20
        self._rounding = (len(slopes) + 4) * EPSILON

    def _highest(self, values: Floats) -> Floats:
        """For each map and cell, the highest value that the image touches."""
        highest = values[self._touched[0]]
        for touched in self._touched[1:]:
            np.maximum(highest, values[touched], out=highest)
        return highest

    def _upper_mean(self, values: Floats) -> float:
        size, spread = np.abs(values).max(), np.ptp(values) if np.isfinite(values).all() else np.inf
        if spread == np.inf:
            return float(values.max())
        for _ in range(self._rounds):
            if np.ptp(values) <= 1e-5 * min(spread, abs(values.max())):
                break
            values = self._highest(values).mean(axis=0)
        return float(values.max() + self._rounds * self._rounding * size)

    def mean_of(self, values: Intervals) -> Enclosure:
        """The stationary mean of a function, from its range on each cell."""
        return Enclosure.between(-self._upper_mean(-values.low), self._upper_mean(values.high))

    def least_chance(self, start: Enclosure, target: Well) -> float:
        """A lower limit on the probability of ever entering a well that lies within this grid."""
        inner, outer = Enclosure(target.low.high, target.low.high), Enclosure(target.high.low, target.high.low)
        if inner.high <= start.low and start.high <= outer.low:
            return 1.0
        chances = ((self.cells.low >= inner.floats[1]) & (self.cells.high <= outer.floats[0])).astype(float)
        for _ in range(self._rounds):
            before, chances = chances, np.maximum(chances, -self._highest(-chances).mean(axis=0))
            if (chances - before).max() < 1e-9:
                break
        low, high = start.floats
        at_start = chances[(self.cells.low <= high) & (low <= self.cells.high)].min()
        return max(0.0, float(at_start - self._rounds * self._rounding))

    @cached_property
    def gap(self) -> Enclosure:
        return self.mean_of((self.well.mean.on_cells(self.cells) - self.well.mean(self.well.bottom)).clip(0))

    @cached_property
    def lyapunov(self) -> Enclosure:
        return self.mean_of(self.slopes.log().mean())

    def _weighted(self, values: Floats, upward: bool = True) -> Floats:
        """The mean of g_i'²·values∘g_i, from above or below. Applied k times to 1 it gives the k-step mean square."""
        squares, sign = (self._squares.high, 1) if upward else (self._squares.low, -1)
        return (squares * self._highest(sign * values)).mean(axis=0) * (sign + self._rounding)  # type: ignore[no-any-return]

    @cached_property
    def _squares(self) -> Intervals:
        return self.slopes**2

    @cached_property
    def square_growth(self) -> Enclosure:
        """The factor by which the derivative's mean square changes each step, in the long run.

        For any positive h it lies between the least and the greatest ratio of `_weighted(h)` to h.
        """

        def ratios(upward: bool) -> Floats:
            level = np.ones(len(self.cells))
            for _ in range(self._rounds):
                image = self._weighted(level, upward)
                found, rate = image / level, image.max() / level.max()
                if np.ptp(found) <= 1e-4 * abs(1 - rate):
                    break
                level = np.maximum(image / max(image.max(), 1e-300) + level / level.max(), 1e-30)
            return found

        return Enclosure.between(float(ratios(False).min()), float(ratios(True).max()))

    def discounted_squares(self, discount: float) -> float:
        """An upper limit on the sum over k ≥ 1 of the k-step derivative's stationary mean square, over discount^k."""
        first = total = self._weighted(np.ones(len(self.cells))) / discount + 1e-12
        for _ in range(self._rounds):
            later = self._weighted(total) / discount
            slack = ((total - later * (1 + self._rounding)) / first).min()
            if slack > 0.99 or not later.max() < 1e100:
                break
            total = first + later
        else:
            slack = ((total - self._weighted(total) / discount * (1 + self._rounding)) / first).min()
        # Now total/slack is at least the first term plus its own image, and so at least the whole sum.
        return self._upper_mean(total / slack) * (1 + self._rounding) if slack > 0 else np.inf


@lru_cache(maxsize=64)
def _transfer(well: Well, eta: Enclosure) -> Transfer:
    return Transfer(well, eta)


def operators(problem: AbsorbingSet) -> list[Transfer]:
    problem.require_invariant()
    return [_transfer(well, problem.eta) for well in problem.wells]


def lyapunov(problem: AbsorbingSet) -> Enclosure:
    """The maximum over coordinates comes after averaging."""
    return reduce(Enclosure.maximum, (operator.lyapunov for operator in operators(problem)))


def stationary_gap(problem: AbsorbingSet) -> Enclosure:
    return reduce(Enclosure.__add__, (operator.gap for operator in operators(problem)))


def square_growth(problem: AbsorbingSet) -> Enclosure:
    return reduce(Enclosure.maximum, (operator.square_growth for operator in operators(problem)))
