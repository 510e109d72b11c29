"""The stationary law on a well, enclosed by running the Markov operator on a grid with every image rounded outward.

A stationary law gives φ and mean φ∘g_i the same integral. So it lies below the largest value of that average, repeated
any number of times, even if each cell takes the highest value that its image touches.
"""

from functools import cached_property, lru_cache, reduce

import numpy as np

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import EPSILON, Floats, Intervals
from boundcheck.errors import Unknown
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

    @cached_property
    def gap(self) -> Enclosure:
        return self.mean_of((self.well.mean.on_cells(self.cells) - self.well.mean(self.well.bottom)).clip(0))

    @cached_property
    def lyapunov(self) -> Enclosure:
        return self.mean_of(self.slopes.log().mean())

    @cached_property
    def square_growth(self) -> tuple[Enclosure, float]:
        """ρ and C such that the k-step derivative's mean square grows like ρ^k, and is at most C·ρ.high^k.

        For any positive h, ρ lies between the least and greatest ratio of mean g_i'²·h∘g_i to h.
        """
        squares = self.slopes**2

        def ratios(weights: Floats, sign: int) -> tuple[Floats, Floats]:
            level = np.ones(len(self.cells))
            for _ in range(self._rounds):
                before, image = level, (weights * (sign * self._highest(sign * level))).mean(axis=0)
                level = np.maximum((image / max(image.max(), 1e-300) + before) / 2, 1e-30)
                if np.ptp(image / before) <= 1e-4 * abs(1 - image.max() / before.max()):
                    break
            return image / before, before

        (lower, _), (upper, level) = ratios(squares.low, -1), ratios(squares.high, 1)
        rate = Enclosure.between(float(lower.min()) * (1 - self._rounding), float(upper.max()) * (1 + self._rounding))
        return rate, float(level.max() / level.min()) * (1 + self._rounding)


@lru_cache(maxsize=64)
def _transfer(well: Well, eta: Enclosure) -> Transfer:
    return Transfer(well, eta)


def operators(problem: AbsorbingSet) -> list[Transfer]:
    if not problem.is_invariant:
        raise Unknown("the step is too large for every map to be increasing on the set")
    return [_transfer(well, problem.eta) for well in problem.wells]


def lyapunov(problem: AbsorbingSet) -> Enclosure:
    """The maximum over coordinates comes after averaging."""
    return reduce(Enclosure.maximum, (operator.lyapunov for operator in operators(problem)))


def stationary_gap(problem: AbsorbingSet) -> Enclosure:
    return reduce(Enclosure.__add__, (operator.gap for operator in operators(problem)))
