"""The splitting length of an absorbing set: the fewest steps in which two words can send it to separate boxes.

The maps are increasing, so a word's image lies between its images of two opposite corners.
"""

from itertools import product

import numpy as np

from boundcheck.arithmetic.intervals import Floats, Intervals
from boundcheck.errors import Unknown
from boundcheck.problems.absorbing import AbsorbingSet

_MOST_STEPS = 500
_MOST_KEPT = 64  # points of a front
_MOST_DIMENSIONS = 4


def splitting_length(problem: AbsorbingSet) -> int:
    """Never below the least length. It is above it only on an exact tie, or where a front had to be thinned."""
    problem.require_invariant()
    if problem.d > _MOST_DIMENSIONS:
        raise Unknown(f"the splitting length is found in up to {_MOST_DIMENSIONS} dimensions")
    patterns = [np.array([1, *signs]) for signs in product((1, -1), repeat=problem.d - 1)]
    fronts = [[_Front(problem, signs), _Front(problem, -signs)] for signs in patterns]
    for k in range(1, _MOST_STEPS + 1):
        for falling, rising in fronts:
            if (falling.advance()[:, None] <= -rising.advance()).all(axis=2).any():
                return k
    raise Unknown(f"no two words of up to {_MOST_STEPS:,} steps were found to split the set")


class _Front:
    """The lowest images of the highest corner, where the signs say which way is up. Each is rounded upward."""

    def __init__(self, problem: AbsorbingSet, signs: Floats) -> None:
        self._problem, self._signs = problem, signs
        self._bottom, self._top = np.array([well.low.hull(well.high).floats for well in problem.wells]).T
        self._heights: Floats = np.maximum(signs * self._bottom, signs * self._top)[None]

    def advance(self) -> Floats:
        problem = self._problem
        points = Intervals.around(np.clip(self._heights * self._signs, self._bottom, self._top), 0)
        columns = [
            Intervals.concatenate([points[:, c] - loss.derivative(points[:, c]) * problem.eta for loss in well.losses])
            for c, well in enumerate(problem.wells)
        ]
        heights = np.unique(
            np.column_stack([(x * sign).high for x, sign in zip(columns, self._signs, strict=True)]), axis=0
        )
        lowest = heights[(heights[:, None] >= heights).all(axis=2).sum(axis=1) == 1]
        self._heights = lowest[np.linspace(0, len(lowest) - 1, min(len(lowest), _MOST_KEPT)).astype(int)]
        return np.asarray(self._heights)
