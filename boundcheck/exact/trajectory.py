"""The mean of an observable of degree 2 over many steps: at each of the first steps, and for ever after."""

import math
from functools import cache

import numpy as np

from boundcheck.arithmetic.arrays import Array
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.envelope import Envelope, StepRange
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.errors import Unknown
from boundcheck.exact.recursion import Recursion

_ONE = Enclosure.of(1)
MOST_LISTED = 1 << 18  # steps at a time
_VARYING_WORK, _BLOCK_ENTRIES = 2e6, 1 << 16  # entries of the steps' matrices: in all, and at a time
_MOST_DOUBLINGS = 44


class Trajectory:
    """The moments y_k from one start, where y_(k+1) = A_k·y_k. An observable's mean is c·y_k."""

    def __init__(self, recursion: Recursion, start: Array) -> None:
        self._recursion, self._start = recursion, start
        self._problem, self._count = recursion.problem, len(recursion.packed(start))
        self._varies = bool(self._problem.method.varying)
        self._doublings = int(np.clip(math.log2(_BLOCK_ENTRIES / self._count**2), 4, 9))
        self._block, self._decay = cache(self._block_of), cache(self._decay_of)

    def means(self, weights: Array, steps: StepRange) -> Intervals:
        """At each of these steps."""
        too_late = self._varies and steps.last * self._count**2 > _VARYING_WORK
        if too_late or steps.last - steps.first >= MOST_LISTED:
            raise Unknown("there are too many steps to list")
        row, first, last = Intervals.of(self._recursion.packed_weights(weights)), steps.first, int(steps.last)
        if not self._varies:
            return self._means_of_like_steps(row, first, last - first + 1)
        parts = []
        for number in range(first >> self._doublings, (last >> self._doublings) + 1):
            before = number << self._doublings
            parts.append(self._block(number)[max(first - before, 0) : last - before + 1] @ row)
        return Intervals.concatenate(parts)

    def _at(self, k: int) -> Intervals:
        return Intervals.of(self._recursion.packed(self._recursion.after(k, Intervals.of(self._start))))

    def _means_of_like_steps(self, row: Intervals, first: int, count: int) -> Intervals:
        """The mean at step first + s·u + v is (c·A^v)·(A^(s·u)·y_first), so two short tables give them all."""
        doublings = (count - 1).bit_length()
        rows, states = row[None], self._at(first)[None]
        for level in range(doublings):
            power = self._recursion.power(level)
            if 2 * level < doublings:
                rows = Intervals.concatenate([rows, rows @ power])
            else:
                states = Intervals.concatenate([states, states @ power.mT])
        return (states[: math.ceil(count / len(rows))] @ rows.mT).reshape(-1)[:count]

    def _block_of(self, number: int) -> Intervals:
        """The moments at 2^doublings steps that vary. Products are taken in pairs, or the intervals would balloon."""
        before = number << self._doublings
        ks = np.minimum(before + 1 + np.arange(1 << self._doublings), self._problem.steps)
        rows, products = self._at(before)[None], [self._recursion.matrices(ks)]  # of 1, 2, 4, … consecutive steps
        while len(products) < self._doublings:
            products.append(products[-1][1::2] @ products[-1][::2])
        for level in reversed(products):
            halfway = (level[::2] @ rows[:, :, None])[:, :, 0]
            rows = Intervals.concatenate([rows, halfway], axis=1).reshape(-1, self._count)
        return rows

    def long_run(self, weights: Array, steps: StepRange) -> Envelope:
        """The limit, and a geometric bound on the distance from it.

        Let u be the moments on which the observable depends, so that u_(k+1) = B·u_k + b. If ‖B^k‖ ≤ C·θ^k with θ < 1,
        then u has a limit, and |c·(u_k − limit)| ≤ ‖c‖₁·C·θ^k·‖u_0 − limit‖∞.
        """
        if self._varies:
            raise Unknown("a setting varies, so the moments follow no one equation")
        recursion = self._recursion
        row = Intervals.of(recursion.packed_weights(weights))
        needed = row.magnitude > 0
        while ((wider := needed | recursion.dependencies[needed].any(0)) != needed).any():
            needed = wider
        places = tuple(np.flatnonzero(needed[:-1]).tolist())  # the last moment is the constant 1
        if not places:
            return Envelope.constant(steps, row[-1].enclosure())
        constant, rate, limit = self._decay(places)
        away = Intervals.of(recursion.packed(self._start))[list(places)] - limit
        size = abs(row[list(places)]).sum().enclosure() * constant * float(away.magnitude.max()) * rate**steps.first
        level = (row[list(places)] @ limit + row[-1]).enclosure() if needed[-1] else Enclosure.of(0)
        return Envelope.geometric(steps, Enclosure.between(-size, size), rate) + level

    def _decay_of(self, places: tuple[int, ...]) -> tuple[Enclosure, Enclosure, Intervals]:
        """C, θ and the limit, for these moments.

        Take θ^N = ‖B^N‖ for some N = 2^j. Every power of B is one of B^N times a product of distinct B^(2^i) with
        i < j, so C may be the product of those ‖B^(2^i)‖/θ^(2^i) that exceed 1.
        """
        rows, norms = list(places), list[float]()
        while not norms or norms[-1] > 1e-13:
            if len(norms) > _MOST_DOUBLINGS or (norms and not norms[-1] < 1e100):
                raise Unknown("the moments are not shown to settle")
            power = self._recursion.power(len(norms))[rows]
            norms.append(max(float(abs(power[:, rows]).sum(1).high.max()), 1e-200))
        *earlier, last = map(Enclosure.of, norms)
        rate = Enclosure.of((last.log() / 2 ** len(earlier)).exp().floats[1])
        constant = math.prod(((norm / rate ** (2**i)).maximum(_ONE) for i, norm in enumerate(earlier)), start=_ONE)
        if not self._recursion.dependencies[rows, -1].any():
            return constant, rate, Intervals.of(np.zeros(len(rows)))
        # The limit is b_N + B^N·limit, where b_N is what N steps add, so it is within ‖b_N‖·θ^N/(1 − θ^N) of b_N.
        rest = (last / (1 - last) * float(power[:, -1].magnitude.max())).floats[1]
        return constant, rate, power[:, -1] + Intervals(-rest, rest)
