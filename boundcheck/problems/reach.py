"""What is known before any chain is run: how far it can get, how fast it forgets its start, and its rounding."""

from functools import cached_property, reduce

import numpy as np

from boundcheck.arithmetic.arrays import entries
from boundcheck.arithmetic.enclosure import NON_NEGATIVE, Enclosure
from boundcheck.arithmetic.intervals import EPSILON
from boundcheck.arithmetic.listing import Listing
from boundcheck.arithmetic.vector import Vector
from boundcheck.errors import Unknown
from boundcheck.problems.problem import Problem
from boundcheck.problems.regions import stretch

_INFINITE = Enclosure.of(np.inf)


class Reach:
    """Distances are from `anchor`, which is w_star where that is known and otherwise the origin."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        try:
            self.anchor, self.centred = problem.w_star, True
        except Unknown:
            self.anchor, self.centred = problem.w0 * Enclosure.of(0), False

    @cached_property
    def stretches(self) -> Listing:
        """Each map's Lipschitz constant, infinite where none is known."""
        try:
            return Listing.map(stretch, self.problem.eta, self.problem.beta_i, self.problem.alpha_i)
        except Unknown:
            return Listing([_INFINITE])

    @cached_property
    def most_stretch(self) -> Enclosure:
        return self.stretches.max()

    @cached_property
    def mean_stretch(self) -> Enclosure:
        return self.stretches.mean()

    @cached_property
    def least_stretches(self) -> Listing:
        """For each map, a factor below which it shrinks no distance."""
        problem, zero = self.problem, Enclosure.of(0)
        if not self.most_stretch.is_bounded:
            return Listing([zero])
        eta = problem.eta
        factors = Listing.map(lambda a, b: (1 - eta * a).maximum(eta * b - 1), problem.alpha_i, problem.beta_i)
        if problem.batches is None or len(problem.batches) > 64:
            return Listing.map(zero.maximum, factors)
        pairs = zip(factors.entries, problem.batches, strict=True)
        return Listing([f if f.low >= 0 else problem.losses.least_stretch(batch, eta) for f, batch in pairs])

    @cached_property
    def settled_radius(self) -> Enclosure:
        """The radius of a ball round w_star that every map sends into itself; infinite if some map may not contract."""
        if not (self.centred and self.most_stretch.high < 1):
            return _INFINITE
        eta = self.problem.eta
        return Listing.map(lambda noise, factor: eta * noise / (1 - factor), self.problem.noise_i, self.stretches).max()

    @cached_property
    def is_noiseless(self) -> bool:
        """Whether all maps fix the one minimiser, so that the stationary law is a point mass."""
        try:
            return self.centred and self.problem.sigma.high == 0 and self.problem.mu.low > 0
        except Unknown:
            return False

    @cached_property
    def _region_radius(self) -> Enclosure:
        if (box := self.problem.box) is None:
            return _INFINITE
        pairs = zip(entries(self.anchor.array), box, strict=True)
        return reduce(Enclosure.__add__, (abs(x - low).maximum(abs(x - high)) ** 2 for x, (low, high) in pairs)).sqrt()

    @cached_property
    def stationary_distance(self) -> Enclosure:
        """The range of |w_inf − anchor|."""
        if self.is_noiseless:
            return Enclosure.of(0)
        return Enclosure.between(0, self.settled_radius.minimum(self._region_radius))

    def distance(self, start: Enclosure, k: int) -> Enclosure:
        """The range of |w_k − anchor|, from a start at this distance."""
        if k == 0:
            return start
        top = _INFINITE
        if self.centred and self.most_stretch.is_bounded:
            # With the start, this must bound every earlier step too: `Bench.spans` relies on that.
            factor = self.most_stretch**k
            if self.settled_radius.is_bounded:
                drifted = factor * start + (1 - factor) * self._largest_kick / (1 - self.most_stretch)
                top = drifted.minimum(self.settled_radius.maximum(factor * start + (1 - factor) * self.settled_radius))
            else:
                top = factor.maximum(Enclosure.of(1)) * (start + k * self._largest_kick)
        return Enclosure.between(0, top.minimum(self._region_radius))

    @cached_property
    def _largest_kick(self) -> Enclosure:
        return self.problem.eta * self.problem.noise_i.max()

    def separation(self, start: Enclosure, k: int) -> Enclosure:
        """The range of |w_k − v_k|, for two chains on the same batches that start this far apart."""
        top = (self.most_stretch**k * start).minimum(2 * self._region_radius)
        return Enclosure.between(self._least_stretch**k * start, top).within(NON_NEGATIVE)

    @cached_property
    def _least_stretch(self) -> Enclosure:
        return self.least_stretches.min()

    def start_distance(self, start: Vector) -> Enclosure:
        return (start - self.anchor).norm()  # type: ignore[no-any-return]

    @cached_property
    def anchor_size(self) -> float:
        return self.anchor.norm().floats[1]  # type: ignore[no-any-return]

    def step_rounding(self, distance: float) -> float:
        """A bound on the floating-point error of one step, taken within this distance of the anchor."""
        problem, size = self.problem, self.anchor_size + distance
        if not size < 1e100:
            return np.inf
        # A sum of m terms is off by at most m·ε times their size. The factor 8 is margin.
        gradient = (problem.d + problem.batch + 32) * problem.losses.gradient_scale(size)
        return 8 * EPSILON * (size + problem.eta.floats[1] * gradient)

    def amplification(self, k: int) -> float:
        """By how much the errors of the start and of k steps can add up."""
        factor = self.most_stretch
        if factor.high < 1:
            return min(k + 1, (1 / (1 - factor)).floats[1])
        return ((k + 1) * factor**k).floats[1]
