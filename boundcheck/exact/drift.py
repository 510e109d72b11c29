"""Moments at step k in dimensions too high for the recursion: the mean path, and a bound on the scatter about it.

The mean follows gradient descent, m ↦ (I − ηH)·m. A step multiplies the scatter's mean square by at most ρ, the top
eigenvalue of E(J²), and adds η² times the variance of the batch's gradient at m, whose root is at most σ + κ·|m|.
"""

from functools import cache, cached_property, lru_cache

import numpy as np

from boundcheck.algorithms.variants import PLAIN_SGD, require
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.arithmetic.linalg import extreme_eigenvalues
from boundcheck.arithmetic.vector import Vector
from boundcheck.errors import Unknown
from boundcheck.exact.closed_forms import LARGEST_MATRIX, affine
from boundcheck.problems.problem import Problem

_KEPT = 32  # d × d sums, of which those for powers of two serve every k


class Drift:
    """A fast path for plain SGD on quadratics, in d × d matrices. Each start is given as its offset from w_star."""

    def __init__(self, problem: Problem) -> None:
        require(problem.variants, PLAIN_SGD, "the moment equations in so many dimensions")
        if problem.d > LARGEST_MATRIX:
            raise Unknown("the moment equations are too large")
        self.problem, self.losses = problem, affine(problem)
        self._hessian = Intervals.of(self.losses.hessian)
        self._power, self._sum = cache(self._doubled), cache(self._summed)
        self.path, self._start = cache(self._path), cache(lambda vector: Intervals.of(vector.array))
        self._squares = lru_cache(_KEPT)(self._summed_squares)

    def _doubled(self, times: int) -> Intervals:
        if times == 0:
            return np.eye(self.problem.d) - self._hessian * self.problem.eta
        return self._power(times - 1) @ self._power(times - 1)

    def _summed(self, times: int) -> Intervals:
        """The sum of the first 2^times powers."""
        if times == 0:
            return Intervals.of(np.eye(self.problem.d))
        return self._power(times - 1) @ self._sum(times - 1) + self._sum(times - 1)

    def _path(self, vector: Vector, k: int) -> tuple[Intervals, Intervals]:
        """The mean at step k, and its average over the steps before."""
        start = self._start(vector)
        total = start * 0
        for times in (times for times in range(k.bit_length()) if k >> times & 1):
            total, start = total + self._sum(times) @ start, self._power(times) @ start
        return start, total / max(k, 1)

    def averaged(self, start: Vector, k: int) -> Intervals:
        """The average of m·mᵀ over the steps before k."""
        return self._squares(start, k) / k

    def _summed_squares(self, start: Vector, k: int) -> Intervals:
        """S_k, the sum of m·mᵀ over the steps before k. It is S_j + A^j·S_(k−j)·A^j, with A = I − ηH and any j."""
        if k <= 1:
            return self._start(start)[:, None] * self._start(start) * k
        times = (k - 1).bit_length() - 1
        power, j = self._power(times), 1 << times
        return self._squares(start, j) + power @ self._squares(start, k - j) @ power

    @cached_property
    def _rates(self) -> tuple[Enclosure, Enclosure]:
        """ρ and κ."""
        problem, step = self.problem, self._power(0)
        spread = (Intervals.of(self.losses.mean_square) - self._hessian @ self._hessian) * problem.variance_factor
        rho, kappa = (extreme_eigenvalues(x)[1].at_least(0) for x in (step @ step + spread * problem.eta**2, spread))
        return Enclosure(rho.high, rho.high), kappa.sqrt()

    def scatter(self, distance: Enclosure, noise: Enclosure, k: int, averaged: bool) -> Enclosure:
        """A bound on the root mean square of the distance from the mean, for a start this far from where it tends.

        Write s_k for it, σ for `noise` and r for `distance`. Then s_k² ≤ ρ·s_(k−1)² + η²·(σ + κ·|m_(k−1)|)², and
        |m_t|² ≤ ρ^t·r². Summed by Minkowski's inequality, with M = Σ_(t<k) ρ^t,

            s_k ≤ η·(σ·√M + κ·r·√(k·ρ^(k−1))).

        In the mean of s_t² over the steps before k, the last root is at most √(M²/k).
        """
        rho, kappa = self._rates
        memory = k * rho.maximum(Enclosure.of(1)) ** k
        memory = memory.minimum((1 - rho**k) / (1 - rho)) if rho.high < 1 else memory
        overlap = memory**2 / k if averaged else k * rho ** max(k - 1, 0)
        return self.problem.eta * (noise * memory.sqrt() + kappa * distance * overlap.sqrt())
