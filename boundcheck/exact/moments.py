"""Second moments of SGD on affine gradients, at step k and in the stationary law. Batches are never listed.

With x = w − w_star, sample j's gradient is A_j·x + G_j. Drawn without replacement, a batch's mean of any per-sample
matrix has the covariance of one sample's times `variance_factor`, so the moments obey a linear recursion.
"""

from functools import cache, cached_property

import numpy as np

from boundcheck.arithmetic.arrays import (
    Array,
    alike,
    beside,
    bit_length,
    concatenate,
    floats,
    identity,
    is_exact,
    rationals,
    zeros,
)
from boundcheck.arithmetic.intervals import Floats, Intervals
from boundcheck.arithmetic.linalg import conjugate_gradients, extreme_eigenvalues, frobenius, solve_exactly
from boundcheck.errors import Unknown
from boundcheck.problems.affine import AffineLosses
from boundcheck.problems.problem import Problem

LARGEST_STATE = 40
_LARGEST_EXACT_STATIONARY = 8
_EXACT_WORK = 2e7  # rational operations × bits
_TENSOR_WORK = 2e10
_FIRST_STEP_ENTRIES = 2e6


def _affine(problem: Problem) -> AffineLosses:
    if not isinstance(problem.losses, AffineLosses):
        raise Unknown("moment equations need quadratic losses")
    return problem.losses


def second_moments(mean: Array, rows: slice | None = None, covariance: Array = None) -> Array:
    """E(z zᵀ) for z = (x, 1), where x has this mean, and these rows of it have this covariance."""
    mean = concatenate([mean, zeros(1) + 1])
    if rows is None:
        return mean[:, None] * mean
    mean, covariance = alike(mean, covariance)
    chosen = identity(len(mean), mean)[rows]
    return mean[:, None] * mean + chosen.mT @ covariance @ chosen


def first_step(problem: Problem) -> tuple[Array, Array]:
    """The mean and covariance of w_1, which any losses have in closed form."""
    if problem.n_data * problem.d > _FIRST_STEP_ENTRIES or problem.d > 4 * LARGEST_STATE:
        raise Unknown("the moment equations are too large")
    gradients = problem.losses.sample_gradients(problem.w0.array, slice(None))
    gradients, start, eta, share = alike(gradients, problem.w0.array, problem.eta, problem.variance_factor)
    mean = gradients.sum(0) / problem.n_data
    return start - mean * eta, (gradients - mean).mT @ (gradients - mean) * (eta * eta * share / problem.n_data)


class Stationary:
    """The covariance S = E(x xᵀ) solves S − T(S) = η²Σ, where T(S) = E(J S J) over the maps' Jacobians J."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.losses = problem, _affine(problem)

    def _decay(self, matrix: Array) -> Array:
        """(S − T(S))/η, written so that nothing cancels when η is small."""
        matrix, hessian, eta, share = beside(
            matrix, self.losses.hessian, self.problem.eta, self.problem.variance_factor
        )
        spread = (hessian @ matrix @ hessian) * (1 - share) + self.losses.sandwich(matrix) * share
        return hessian @ matrix + matrix @ hessian - spread * eta

    @cached_property
    def covariance(self) -> Array | None:
        """None unless the chain is shown stable in mean square: P − T(P) ≻ 0 for some P ≻ 0."""
        problem, w_star = self.problem, self.problem.w_star.array
        noises = (self.losses.sample_gradients(w_star, rows) for rows in self.losses.chunks(problem.d))
        weight = problem.eta * problem.variance_factor / problem.n_data
        noise, weight, hessian = alike(sum(noise.mT @ noise for noise in noises), weight, self.losses.hessian)
        if is_exact(hessian) and problem.d <= _LARGEST_EXACT_STATIONARY and is_exact(problem.eta):
            return self._exactly(noise * weight)
        return self._in_floats(Intervals.of(noise * weight))

    def _exactly(self, source: Array) -> Array | None:
        upper, slots = _triangle(self.problem.d)
        columns = [self._decay(rationals((slots == slot).astype(int)))[upper] for slot in range(len(upper[0]))]
        rights = np.column_stack([source[upper], identity(self.problem.d, source)[upper]])
        try:
            solution = solve_exactly(np.column_stack(columns), rights)
        except Unknown:
            return None
        return solution[:, 0][slots] if extreme_eigenvalues(solution[:, 1][slots])[0].low > 0 else None

    def _in_floats(self, source: Intervals) -> Intervals | None:
        unit = np.eye(self.problem.d)
        witness, found = self._solve(unit), self._solve(source.middle)
        margin = 1 - frobenius(self._decay(Intervals.of(witness)) - unit)
        if not (margin.low > 0 and extreme_eigenvalues(Intervals.of(witness))[0].low > 0):
            return None
        # The solution grows with the source in the Loewner order, so the error is within a multiple of the witness.
        multiple = (frobenius(self._decay(Intervals.of(found)) - source) / margin).floats[1]
        scale = np.sqrt(np.diagonal(witness))
        return Intervals.around(found, 1.001 * multiple * np.outer(scale, scale))

    @np.errstate(all="ignore")
    def _solve(self, source: Floats) -> Floats:
        """Conjugate gradients, with the equation for full batches, which is diagonal in F's axes, as preconditioner."""
        values, axes = np.linalg.eigh(floats(self.losses.hessian))
        rates = np.abs(values[:, None] + values - float(self.problem.eta) * np.outer(values, values))
        found = conjugate_gradients(self._decay, source, 1e-13, lambda x: axes @ (axes.T @ x @ axes / rates) @ axes.T)
        found = np.nan_to_num(found)
        return found / 2 + found.T / 2


class Recursion:
    """The moments E(z zᵀ) of z = (blocks…, 1), which one step multiplies by a fixed matrix.

    A block is "offset" (x), "spread" (v − w) or "total" (the sum of x over the steps before).
    """

    def __init__(self, problem: Problem, blocks: tuple[str, ...]) -> None:
        self.problem, self.losses, self.blocks = problem, _affine(problem), blocks
        self.size = problem.d * len(blocks) + 1
        if self.size > LARGEST_STATE + 1 or problem.n_data * problem.d**4 > _TENSOR_WORK:
            raise Unknown("the moment equations are too large")
        self._upper, self._slots = _triangle(self.size)
        self._step = self._one_step()
        self._bits = bit_length(self._step) if is_exact(self._step) else np.inf
        self._power, self._sum = cache(self._doubled), cache(self._summed)

    def rows(self, block: str) -> slice:
        start = self.blocks.index(block) * self.problem.d
        return slice(start, start + self.problem.d)

    def _coefficient_moments(self) -> tuple[Array, Array]:
        """Mean and covariance over the samples of (A_j, G_j, 0), flattened."""
        d, n, w_star = self.problem.d, self.problem.n_data, self.problem.w_star.array
        total = squares = 0
        for rows in self.losses.chunks(d * d):
            noise = self.losses.sample_gradients(w_star, rows)
            flat = concatenate(
                [self.losses.hessians(rows).reshape(-1, d * d), noise, zeros(len(noise))[:, None]], axis=1
            )
            total, squares = flat.sum(0) + total, flat.mT @ flat + squares
        mean: Array = total / n
        return mean, squares / n - mean[:, None] * mean

    def _one_step(self) -> Array:
        d, zero = self.problem.d, -1
        place, keep = np.full((self.size, self.size), zero), np.eye(self.size, dtype=int)
        for block in {"offset", "spread"} & set(self.blocks):
            place[self.rows(block), self.rows(block)] = np.arange(d * d).reshape(d, d)
        if "offset" in self.blocks:
            place[self.rows("offset"), -1] = d * d + np.arange(d)
        if "total" in self.blocks:
            keep[self.rows("total"), self.rows("offset")] = np.eye(d)
        problem = self.problem
        mean, covariance, eta, share, keep = alike(
            *self._coefficient_moments(), problem.eta, problem.variance_factor, rationals(keep)
        )
        average = keep - mean[place] * eta
        (a, c), (b, e) = (index[:, None] for index in self._upper), self._upper

        def weight(b: Array, e: Array) -> Array:
            """Of the moment (b, e) in the next step's moment (a, c)."""
            return average[a, b] * average[c, e] + covariance[place[a, b], place[c, e]] * (eta * eta * share)

        both, halves = alike(weight(b, e) + weight(e, b), rationals(1 + (b == e)))
        return both / halves

    def _doubled(self, times: int, exact: bool) -> Array:
        if times == 0:
            return self._step if exact else Intervals.of(self._step)
        return self._power(times - 1, exact) @ self._power(times - 1, exact)

    def _summed(self, times: int, exact: bool) -> Array:
        """The sum of the first 2^times powers of the step."""
        if times == 0:
            return identity(len(self._step), self._power(0, exact))
        return self._power(times - 1, exact) @ self._sum(times - 1, exact) + self._sum(times - 1, exact)

    def after(self, k: int, start: Array, *, averaged: bool = False) -> Array:
        """The moments at step k, or their mean over the steps before it.

        Squaring keeps the chain of products short. Over k single steps the intervals would balloon.
        """
        exact = is_exact(start) and len(self._step) ** 3 * k * self._bits <= _EXACT_WORK
        moments: Array = start[self._upper] if exact else Intervals.of(start[self._upper])
        total: Array = 0
        for times in range(k.bit_length()):
            if k >> times & 1:
                total = self._sum(times, exact) @ moments + total if averaged else total
                moments = self._power(times, exact) @ moments
        return (total / k if averaged else moments)[self._slots]


@cache
def _triangle(size: int) -> tuple[tuple[Array, Array], Array]:
    """The places of a symmetric matrix's free entries, and for each place which free entry stands there."""
    rows, columns = np.triu_indices(size)
    slots = np.zeros((size, size), dtype=int)
    slots[rows, columns] = slots[columns, rows] = np.arange(len(rows))
    return (rows, columns), slots
