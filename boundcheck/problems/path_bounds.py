"""What is known before any chain is run: how far it can get, how fast it forgets its start, and its rounding."""

from functools import cache, cached_property, reduce

import numpy as np

from boundcheck.arithmetic.arrays import entries
from boundcheck.arithmetic.enclosure import NON_NEGATIVE, Enclosure
from boundcheck.arithmetic.intervals import EPSILON, TINY
from boundcheck.arithmetic.listing import Listing
from boundcheck.arithmetic.vector import Vector
from boundcheck.errors import Unknown
from boundcheck.problems.problem import Problem
from boundcheck.problems.regions import stretch

_INFINITE = Enclosure.of(np.inf)
_LARGEST_GAUSSIAN = 40


class PathBounds:
    """Distances are from `anchor`, which is w_star where that is known and otherwise the origin."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.between = problem, cache(Vector.__sub__)  # in high dimension, the differences are costly
        self._length = cache(Vector.norm)
        try:
            self.anchor, self.centred = problem.w_star, True
        except Unknown:
            self.anchor, self.centred = problem.w0 * Enclosure.of(0), False

    @cached_property
    def _longest_stretches(self) -> Listing:
        try:
            return Listing.map(stretch, self.problem.longest_step, self.problem.beta_i, self.problem.alpha_i)
        except Unknown:
            return Listing([_INFINITE])

    @cached_property
    def stretches(self) -> Listing:
        """Each map's Lipschitz constant, infinite where none is known.

        A step that shrinks stretches by nearly 1. With momentum, the factor is on the larger of the last two distances.
        """
        if not self.problem.variants & {"varying-step", "momentum"}:
            return self._longest_stretches
        one, momentum = Enclosure.of(1), self.problem.method.momentum
        return Listing.map(lambda factor: factor.maximum(one) + 2 * momentum, self._longest_stretches)

    @cached_property
    def most_stretch(self) -> Enclosure:
        return self.stretches.max()

    @cached_property
    def mean_stretch(self) -> Enclosure:
        return self.problem.expected(self.stretches)

    @cached_property
    def least_stretches(self) -> Listing:
        """For each map, a factor below which it shrinks no distance."""
        problem, zero = self.problem, Enclosure.of(0)
        if not self.most_stretch.is_bounded or "momentum" in problem.variants:
            return Listing([zero])
        if "varying-step" in problem.variants:
            return Listing.map(lambda alpha: zero.maximum(1 - problem.longest_step * alpha), problem.alpha_i)
        eta = problem.eta
        factors = Listing.map(lambda a, b: (1 - eta * a).maximum(eta * b - 1), problem.alpha_i, problem.beta_i)
        if problem.batches is None or len(problem.batches) > 64:
            return Listing.map(zero.maximum, factors)
        pairs = zip(factors.entries, problem.batches, strict=True)
        return Listing([f if f.low >= 0 else problem.losses.least_stretch(batch, eta) for f, batch in pairs])

    @cached_property
    def _kicks(self) -> Listing:
        """How far each map can move w_star. Added noise counts with the largest value that the engine can draw."""
        problem, method = self.problem, self.problem.method
        largest = _LARGEST_GAUSSIAN if method.noise_moments is None else 2 ** (64 / float(method.noise_moments))
        added = method.noise.until(problem.steps) * Enclosure.of(problem.d).sqrt() * largest if method.has_noise else 0
        return Listing.map(lambda noise: problem.longest_step * (noise + added), problem.noise_i)

    @cached_property
    def _kept_radius(self) -> Enclosure:
        """The radius of a ball round w_star that every map sends into itself; infinite if some map may not contract."""
        if not (self.centred and self._longest_stretches.max().high < 1) or "momentum" in self.problem.variants:
            return _INFINITE
        return Listing.map(lambda kick, factor: kick / (1 - factor), self._kicks, self._longest_stretches).max()

    @property
    def settled_radius(self) -> Enclosure:
        """That radius, if the chain also forgets its start at a geometric rate."""
        return self._kept_radius if self.most_stretch.high < 1 else _INFINITE

    @property
    def forgets_its_start(self) -> bool:
        """Whether all steps are alike and every map contracts, so that w_k nears a stationary chain at a known rate."""
        return not self.problem.method.varying and self.settled_radius.is_bounded

    @cached_property
    def contracts_on_average(self) -> bool:
        """Whether the mean of log L_i is negative. Any two chains on the same batches then merge, almost surely."""
        return bool(self.problem.expected(Listing.map(Enclosure.log, self.stretches)).high < 0)

    @cached_property
    def fixes_minimiser(self) -> bool:
        """Whether every map leaves w_star where it is."""
        try:
            return self.centred and self.problem.is_unbiased and self.problem.sigma.high == 0
        except Unknown:
            return False

    @cached_property
    def settles_at_minimiser(self) -> bool:
        """Whether the chain is shown to tend to w_star from any start, so that its stationary law is a point mass.

        The maps must fix w_star. It is then enough that they contract on average, or that a step shrinks E|x|², where
        x = w − w_star. With g the batch's gradient, a step adds −2η·∇F·x + η²·E|g|² to it, and ∇F·x ≥ μ|x|². Also
        E|g|² ≤ E(α_i²)·|x|², and for convex losses E|g|² ≤ max(α_i)·∇F·x.
        """
        if not self.fixes_minimiser:
            return False
        problem = self.problem
        try:
            eta, mu, alphas = problem.eta, problem.mu, problem.alpha_i
            if not mu.low > 0:
                return False
            by_convexity = problem.beta_i.min().low >= 0 and (eta * alphas.max()).high < 2
            by_smoothness = (eta * problem.expected(Listing.map(lambda alpha: alpha**2, alphas)) - 2 * mu).high < 0
        except Unknown:
            return False
        return bool(by_convexity or by_smoothness or self.contracts_on_average)

    @cached_property
    def _region_radius(self) -> Enclosure:
        if (box := self.problem.box) is None:
            return _INFINITE
        pairs = zip(entries(self.anchor.array), box, strict=True)
        return reduce(Enclosure.__add__, (abs(x - low).maximum(abs(x - high)) ** 2 for x, (low, high) in pairs)).sqrt()

    @cached_property
    def stationary_distance(self) -> Enclosure:
        """The range of |w_inf − anchor|."""
        if self.settles_at_minimiser:
            return Enclosure.of(0)
        return Enclosure.between(0, self.settled_radius.minimum(self._region_radius))

    def distance(self, start: Enclosure, k: int) -> Enclosure:
        """The range of |w_k − anchor|, from a start at this distance."""
        if k == 0:
            return start
        top = _INFINITE
        if self.centred and self.most_stretch.is_bounded:
            # With the start, this must bound every earlier step too: `ProblemCache.spans` relies on that.
            factor = self.most_stretch**k
            if self.settled_radius.is_bounded:
                drifted = factor * start + (1 - factor) * self._largest_kick / (1 - self.most_stretch)
                top = drifted.minimum(self.settled_radius.maximum(factor * start + (1 - factor) * self.settled_radius))
            else:
                top = factor.maximum(Enclosure.of(1)) * (start + k * self._largest_kick)
                top = top.minimum(self._kept_radius.maximum(start))
        return Enclosure.between(0, top.minimum(self._region_radius))

    def confinement(self, distance: Enclosure) -> Enclosure:
        """The range of |w_k − anchor| at every later step, for a chain that is now at this distance."""
        return Enclosure.between(0, self._kept_radius.maximum(distance).minimum(self._region_radius))

    @property
    def stretch_range(self) -> Enclosure:
        """Holds the factor by which any one step changes the distance between two chains."""
        return Enclosure.between(self._least_stretch, self.most_stretch)

    @cached_property
    def _largest_kick(self) -> Enclosure:
        return self._kicks.max()

    def separation(self, start: Enclosure, k: int) -> Enclosure:
        """The range of |w_k − v_k|, for two chains on the same batches that start this far apart."""
        top = (self.most_stretch**k * start).minimum(2 * self._region_radius)
        return Enclosure.between(self._least_stretch**k * start, top).within(NON_NEGATIVE)

    @cached_property
    def _least_stretch(self) -> Enclosure:
        return self.least_stretches.min()

    def start_distance(self, start: Vector) -> Enclosure:
        return self.apart(start, self.anchor)

    def apart(self, first: Vector, second: Vector) -> Enclosure:
        return self._length(self.between(first, second))  # type: ignore[no-any-return]

    def blurred(self, distance: Enclosure) -> Enclosure:
        """A distance from w0, as one from a random start."""
        radius = self.problem.start_radius
        return abs(distance + Enclosure.between(-radius, radius)) if radius.high > 0 else distance

    @cached_property
    def anchor_size(self) -> float:
        return self.anchor.norm().floats[1]  # type: ignore[no-any-return]

    def step_rounding(self, distance: float) -> float:
        """A bound on the floating-point error of one step, taken within this distance of the anchor."""
        problem, size = self.problem, self.anchor_size + distance
        if not size < 1e100:
            return np.inf
        # A sum of m terms is off by at most m·ε times their size. The factor 8 is margin.
        terms = (
            problem.d
            + problem.largest_batch
            + 32
            + (problem.method.eta.accuracy + problem.method.noise.accuracy) / EPSILON
        )
        added = self._largest_kick.floats[1] if problem.method.has_noise else 0
        moves = problem.longest_step.floats[1] * problem.losses.gradient_scale(size) + added
        return 8 * EPSILON * (size * (4 if "momentum" in problem.variants else 1) + terms * moves) + TINY

    def amplification(self, k: int) -> float:
        """By how much the errors of the start and of k steps can add up."""
        factor = self.most_stretch
        if factor.high < 1:
            return min(k + 1, (1 / (1 - factor)).floats[1])
        return ((k + 1) * factor**k).floats[1]
