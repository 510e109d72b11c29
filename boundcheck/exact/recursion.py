"""Second moments at step k, of a linear rule on affine gradients. Batches are never listed."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property

import numpy as np

from boundcheck.algorithms.variants import BUILT_IN, Variant, require
from boundcheck.arithmetic.arrays import (
    Array,
    alike,
    bit_length,
    concatenate,
    identity,
    is_exact,
    pack,
    rationals,
    zeros,
)
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.errors import Unknown
from boundcheck.exact.closed_forms import LARGEST_STATE, affine, triangle
from boundcheck.exact.step_layout import layout_of
from boundcheck.problems.problem import Problem
from boundcheck.problems.schedules import Steps

_EXACT_WORK = 2e7  # rational operations × bits
_TENSOR_WORK = 2e10
_VARYING_WORK = 2e7  # entries of all steps' matrices
_AT_ONCE = 1 << 18
_LONGEST_EXACT = 128  # steps that vary

Transition = tuple[Array, Array | None]  # what some steps multiply the moments by, and what sums them on the way


class Recursion:
    """The moments E(z zᵀ) of z = (blocks…, 1), which each step multiplies by a matrix. `StepLayout` says what z holds.

    A step is z' = M·z + n, where M and the noise n are independent of z and of each other, and n has mean 0. So

        E(z'_a·z'_c) = Σ_(b,e) (E M_ab·E M_ce + Cov(M_ab, M_ce))·E(z_b·z_e) + E(n_a·n_c).

    M is affine in the batch's mean Hessian and gradient, whose covariance is one sample's times the variance factor.

    Raises:
        Unknown: if the rule is not linear, the losses are not quadratic, or the equations are too large.
    """

    def __init__(self, problem: Problem, blocks: tuple[str, ...]) -> None:
        require(problem.variants, BUILT_IN | {Variant.OTHER_RULE}, "the moment equations")
        self.problem, self.losses, self._varies = problem, affine(problem), bool(problem.method.varying)
        if not self.fits(problem, blocks):
            raise Unknown("the moment equations are too large")
        self._layout = layout_of(problem.method.rule, blocks, problem.d)
        self.blocks, self.size, self.rows = self._layout.blocks, self._layout.size, self._layout.rows
        self._upper, self._slots = triangle(self.size)
        self._first = self._steps(np.array([1]), exact=True)[0]
        self._bits = bit_length(self._first) if is_exact(self._first) else np.inf
        self._segment = cache(self._segment_of)

    @staticmethod
    def fits(problem: Problem, blocks: tuple[str, ...]) -> bool:
        count = sum(1 if block == "total" else len(problem.method.rule.state) for block in blocks)
        return problem.d * count <= LARGEST_STATE and problem.n_data * problem.d**4 <= _TENSOR_WORK

    @cached_property
    def _coefficient_moments(self) -> tuple[Array, Array]:
        """Mean and covariance of a drawn sample's (H_j, G_j, 0), flattened, where its gradient is H_j·x + G_j."""
        d, n, w_star = self.problem.d, self.problem.n_data, self.problem.w_star.array
        total, squares, chances = 0, 0, self.problem.method.draws.probabilities
        for rows in self.losses.chunks(d * d):
            noise = self.losses.sample_gradients(w_star, rows)
            flat = concatenate(
                [self.losses.hessians(rows).reshape(-1, d * d), noise, zeros(len(noise))[:, None]], axis=1
            )
            flat, weighted = (flat, flat) if chances is None else alike(flat, chances[rows, None] * n)
            weighted = flat if chances is None else flat * weighted
            total, squares = weighted.sum(0) + total, weighted.mT @ flat + squares
        mean: Array = total / n
        return mean, squares / n - mean[:, None] * mean

    def _settings(self, ks: Steps, exact: bool) -> tuple[Array, Array]:
        """The values of the layout's formulas, and the batch's variance factor, with a row for each of these steps."""
        method, formulas = self.problem.method, self._layout.formulas
        sizes = method.batch_sizes(ks)[:, None]
        if not exact:
            return method.values_over(formulas, ks), method.draws.variance_factor(Intervals.of(sizes.astype(float)))
        factors = [[method.draws.variance_factor(Enclosure.of(size))] for (size,) in sizes.tolist()]
        return pack([[method.value(formula, k) for formula in formulas] for k in ks.tolist()]), pack(factors)

    def _steps(self, ks: Steps, exact: bool) -> Array:
        """The matrix of each of these steps, in rationals if that is asked for and possible."""
        layout, place, gain = self._layout, self._layout.place, self._layout.gain
        values, factor, mean, covariance, noise_variance = alike(
            *self._settings(ks, exact), *self._coefficient_moments, self.problem.method.noise_variance
        )
        average = values[:, layout.carried] + mean[place] * values[:, gain]
        products = values[:, :, None] * values[:, None]
        scaled = products * factor[:, None]
        (a, c), (b, e) = (index[:, None] for index in self._upper), self._upper

        def weight(b: Array, e: Array) -> Array:
            """Of the moment (b, e) in the next step's moment (a, c)."""
            scatter = covariance[place[a, b], place[c, e]] * scaled[:, gain[a, b], gain[c, e]]
            return average[:, a, b] * average[:, c, e] + scatter

        both, halves = alike(weight(b, e) + weight(e, b), rationals(1 + (b == e)))
        if not self.problem.method.rule.adds_noise:
            return both / halves
        # Rows of one coordinate share their ξ. Its variance multiplies the last moment, which is the constant 1.
        shared = ((a - c) % self.problem.d == 0) & (b == self.size - 1)
        return both / halves + (products * noise_variance)[:, layout.noise[a] * shared, layout.noise[c]]

    def _segment_of(self, before: int, doublings: int, exact: bool, summed: bool) -> Transition:
        """Of the 2^doublings steps after `before`. Products are taken in pairs, or the intervals would balloon."""
        length = 1 << doublings
        if doublings and (not self._varies or length * len(self._first) ** 2 > _AT_ONCE or (exact and length > 16)):
            later = before + length // 2 if self._varies else before  # like steps share one cached half
            return _joined(*(self._segment(start, doublings - 1, exact, summed) for start in (before, later)))
        steps = self._steps(before + 1 + np.arange(length), exact) if self._varies else self._first[None]
        steps = steps if exact else Intervals.of(steps)
        if exact and not is_exact(steps):
            raise Unknown("a later step is not rational")
        found: Transition = (
            steps,
            np.repeat(identity(len(self._first), steps)[None], length, axis=0) if summed else None,
        )
        while len(found[0]) > 1:
            found = _joined(_part(found, slice(0, None, 2)), _part(found, slice(1, None, 2)))
        return _part(found, 0)

    def after(self, k: int, start: Array, *, averaged: bool = False) -> Array:
        """The moments at step k, or their mean over the steps before it."""
        self._require_affordable(k)
        cheap = len(self._first) ** 3 * k * self._bits <= _EXACT_WORK / (16 if self._varies else 1)
        if is_exact(start) and cheap and (k <= _LONGEST_EXACT or not self._varies):
            with suppress(Unknown):
                return self._after(k, start[self._upper], True, averaged)
        return self._after(k, Intervals.of(start[self._upper]), False, averaged)

    def _after(self, k: int, moments: Array, exact: bool, averaged: bool) -> Array:
        total: Array = 0
        for power, summing in self._segments_to(k, exact, averaged):
            total, moments = total if summing is None else summing @ moments + total, power @ moments
        return (total / k if averaged else moments)[self._slots]

    def _segments_to(self, k: int, exact: bool, summed: bool) -> Iterator[Transition]:
        """The first k steps, in order, as one segment for each binary digit of k."""
        for doublings in reversed(range(k.bit_length())):
            if k >> doublings & 1:
                before = k - k % (2 << doublings) if self._varies else 0
                yield self._segment(before, doublings, exact, summed)

    def packed(self, moments: Array) -> Array:
        """The free entries of a matrix of moments, which are what a step's matrix acts on."""
        return moments[self._upper]

    def packed_weights(self, weights: Array) -> Array:
        """The c for which c·packed(moments) is the mean of zᵀ·weights·z."""
        both, halves = alike(self.packed(weights + weights.mT), rationals(1 + np.equal(*self._upper)))
        return both / halves

    def matrices(self, ks: Steps) -> Intervals:
        """Of each of these steps."""
        return Intervals.of(self._steps(ks, exact=False))

    def power(self, doublings: int) -> Intervals:
        """The matrix of the first 2^doublings steps."""
        return Intervals.of(self._segment(0, doublings, False, False)[0])

    @cached_property
    def dependencies(self) -> Array:
        """Entry (a, b) says whether moment a may depend on moment b of the step before, if no setting varies."""
        return Intervals.of(self._first).magnitude > 0

    def pulled_back(self, weights: Array, k: int) -> Intervals:
        """The symmetric W for which z_0ᵀ·W·z_0 is the mean of z_kᵀ·weights·z_k, from any start z_0."""
        self._require_affordable(k)
        row = Intervals.of(self.packed_weights(weights))
        for power, _ in reversed([*self._segments_to(k, False, False)]):
            row = power.mT @ row
        return row[self._slots] / (2.0 - np.eye(self.size))

    def _require_affordable(self, k: int) -> None:
        if self._varies and k * len(self._first) ** 2 > _VARYING_WORK:
            raise Unknown("the moment equations are too large for so many different steps")

    @cached_property
    def settled(self) -> Intervals | None:
        """The stationary moments, or None if they are not shown to exist.

        Let many steps take the moments y to A·y + b. If ‖A‖∞ = s < 1, this has the one fixed point b + A·b + A²·b + …,
        which is within ‖b‖∞·s/(1 − s) of b.
        """
        for doublings in range(4, 41, 4):
            power = self.power(doublings)
            shrink = abs(power[:-1, :-1]).sum(1).high.max()
            if shrink < 1e-13:
                rest = 1.01 * shrink * power[:-1, -1].magnitude.max()
                return (power[:, -1] + Intervals(-rest, rest))[self._slots]
        return None


def _joined(first: Transition, second: Transition) -> Transition:
    return second[0] @ first[0], None if second[1] is None else second[1] @ first[0] + first[1]


def _part(segment: Transition, index: int | slice) -> Transition:
    return segment[0][index], None if segment[1] is None else segment[1][index]
