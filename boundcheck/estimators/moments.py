"""The second moments of a problem's chains. Each is worked out when it is first asked for, or raises `Unknown`."""

from contextlib import suppress
from functools import cache, cached_property, partial

import numpy as np

from boundcheck.algorithms.variants import Variant
from boundcheck.arithmetic.arrays import Array, alike, concatenate, rationals, zeros
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.errors import Unknown
from boundcheck.estimators.instant import SecondStart
from boundcheck.exact.closed_forms import StationaryEquation, first_step, second_moments
from boundcheck.exact.drift import Drift
from boundcheck.exact.recursion import Recursion
from boundcheck.exact.trajectory import Trajectory
from boundcheck.problems.affine import AffineLosses
from boundcheck.problems.stability import Stability

# With these the stationary moments are the limit of those at step k, unless one equation gives them directly.
_SOLVED_AS_A_LIMIT = StationaryEquation.ACCEPTED | {Variant.PROBABILITIES, Variant.MOMENTUM, Variant.OTHER_RULE}


class Moments:
    """The matrices E(z zᵀ), where z lists some `blocks` of the chains' state, as in `Recursion`, and then a 1."""

    def __init__(self, stability: Stability) -> None:
        self.problem, self._has_minimiser = stability.problem, stability.centred
        self.recursion = cache(partial(Recursion, self.problem))
        self.at_start, self.at_step = cache(self._at_start), cache(self._at_step)
        self.trajectory, self.mean_square_factor = cache(self._trajectory), cache(self._mean_square_factor)

    @cached_property
    def drift(self) -> Drift:
        return Drift(self.problem)

    @cached_property
    def first_step(self) -> tuple[Array, Array]:
        """The mean and the covariance of w_1."""
        return first_step(self.problem)

    @property
    def _can_settle(self) -> bool:
        problem = self.problem
        return isinstance(problem.losses, AffineLosses) and self._has_minimiser and not problem.method.varying

    @cached_property
    def covariance(self) -> Array | None:
        """Of the stationary law, if the moment equations give it and its mean is w_star."""
        with suppress(Unknown):
            if self._can_settle:
                return StationaryEquation(self.problem).covariance
        return None

    def _stable_covariance(self) -> Array:
        if self.covariance is None:
            raise Unknown("the chain is not shown to be stable in mean square")
        return self.covariance

    @cached_property
    def stationary(self) -> Array:
        """Of z = (w_inf − w_star, 1)."""
        variants = self.problem.variants
        as_a_limit = self._can_settle and variants <= _SOLVED_AS_A_LIMIT and not variants <= StationaryEquation.ACCEPTED
        if as_a_limit and (moments := self.recursion(("offset",)).settled) is not None:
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
        if Variant.RANDOM_START not in problem.variants:
            return moments
        # A shift of w0 adds to w − w_star and takes from v − w. Uniform on ±s, it has the variance s²/3.
        signs = [{"offset": 1, "spread": -1}.get(block, 0) for block in recursion.blocks]
        shared = np.pad(np.kron(np.outer(signs, signs), np.eye(problem.d, dtype=int)), (0, 1))
        moments, shared, variance = alike(moments, rationals(shared), problem.method.w0_spread**2 / 3)
        return moments + shared * variance

    def _at_step(self, blocks: tuple[str, ...], k: int, v0: SecondStart, averaged: bool) -> Array:
        return self.recursion(blocks).after(k, self.at_start(blocks, v0), averaged=averaged)

    def _trajectory(self, blocks: tuple[str, ...], v0: SecondStart) -> Trajectory:
        return Trajectory(self.recursion(blocks), self.at_start(blocks, v0))

    def _mean_square_factor(self, k: int) -> Intervals:
        """The matrix S for which E|w_k − v_k|² = δᵀSδ, where δ = v0 − w0 and the maps are affine."""
        if not self._has_minimiser:
            raise Unknown("moment equations need a minimiser")
        recursion = self.recursion(("spread",))
        rows = recursion.rows("spread")
        chosen = np.eye(recursion.size)[rows]
        return recursion.pulled_back(Intervals.of(chosen.T @ chosen), k)[rows, rows]
