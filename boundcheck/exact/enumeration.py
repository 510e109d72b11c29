"""Every path of a few steps, each as likely as the next, with its rounding error carried along."""

import numpy as np

from boundcheck.algorithms.variants import PLAIN_SGD, Variant, require
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.arithmetic.vector import Vector
from boundcheck.problems.stability import Stability

_MOST_MAPS = 256
_MOST_STEPS = 512
_LISTABLE = PLAIN_SGD | {Variant.VARYING_STEP}


class Paths:
    """Row r at step k + 1 comes from row r mod (rows at step k), so paths from two starts pair up row by row."""

    def __init__(self, stability: Stability, start: Vector) -> None:
        self._problem, self._stretch = stability.problem, stability.largest_lipschitz.floats[1]
        self._points, self._radius = Intervals.of(start.array)[None], np.zeros((1, 1))
        self._history = [self._points]

    def depth(self, entries: int) -> int:
        """The most steps whose paths fit in an array of this size."""
        problem = self._problem
        if Variant.RANDOM_START in problem.variants:
            return -1
        if problem.batches is None or len(problem.batches) > _MOST_MAPS or problem.variants - _LISTABLE:
            return 0
        rows = entries // max(problem.d, int(problem.losses.loss_cost // 500))
        return next((k for k in range(_MOST_STEPS) if len(problem.batches) ** (k + 1) > rows), _MOST_STEPS)

    def at(self, k: int) -> Intervals:
        while len(self._history) <= k:
            self._advance()
        return self._history[k]

    def earlier(self, step: int, k: int) -> Intervals:
        """Where each path of k steps was at an earlier step."""
        return self.at(step)[np.arange(len(self.at(k))) % len(self.at(step))]

    @np.errstate(all="ignore")
    def _advance(self) -> None:
        problem, points, batches = self._problem, self._points, self._problem.batches or []
        require(problem.variants, _LISTABLE, "enumeration")
        if self._stretch < np.inf:
            # A box grows faster than the distances in it, so the error is carried as a ball's radius.
            lost = np.linalg.norm(points.radius, axis=1, keepdims=True)
            self._radius = np.fmin((self._radius + lost) * (self._stretch * (1 + 1e-9)), np.inf)
            points = Intervals.of(points.middle)
        eta = problem.method.eta.at(len(self._history))
        steps = [points - problem.losses.gradient(points, batch) * eta for batch in batches]
        self._points, self._radius = Intervals.concatenate(steps), np.tile(self._radius, (len(batches), 1))
        self._history.append(self._points + Intervals(-self._radius, self._radius))
