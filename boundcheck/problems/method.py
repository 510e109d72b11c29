"""How SGD takes a step: its size, how its batch is drawn, and what is added to it."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb

from boundcheck.algorithms.rule import Rule, built_in
from boundcheck.algorithms.variants import Variant
from boundcheck.arithmetic.arrays import Array, alike, floats, scalar
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.endpoints import rounded
from boundcheck.errors import BoundcheckError, Unknown
from boundcheck.problems import values
from boundcheck.problems.schedules import ACCURACY, Schedule, Steps

KEYS = ("eta", "batch", "replacement", "probabilities", "noise", "noise_moments", "w0_spread", "momentum")
LARGEST_BATCH = 1 << 16  # with replacement, unless there are more samples


class Method:
    """w_k = w_(k−1) − eta·(the batch's mean gradient + noise·ξ_k) + momentum·(w_(k−1) − w_(k−2))."""

    def __init__(self, run: Mapping[str, Any], n_data: int) -> None:
        if "eta" not in run:
            raise BoundcheckError("the step size eta is missing")
        run = {key: value for key, value in run.items() if value is not None or key == "eta"}
        self.n_data = n_data
        self.eta, self.noise = Schedule.of(run["eta"], "eta"), Schedule.of(run.get("noise", 0), "noise")
        if not self.eta.varies and not float(self.eta.fixed) >= 1 / values.LARGEST:
            raise BoundcheckError(f"eta must be positive, at least {1 / values.LARGEST:g}, but is {run['eta']}")
        if not self.noise.varies:
            values.non_negative(self.noise.fixed, "noise")
        self.has_noise = self.noise.varies or self.noise.fixed.high > 0
        self.noise_moments = self._moments(run.get("noise_moments"))
        self.probabilities = _probabilities(run.get("probabilities"), n_data)
        self.replacement = values.switch(run.get("replacement", "probabilities" in run), "replacement")
        self.batch = Schedule.of(run.get("batch", 1), "batch")
        self._most = max(LARGEST_BATCH, n_data) if self.replacement else n_data
        single = not self.batch.varies and self._checked_batch(run.get("batch", 1)) == 1
        if "probabilities" in run and not (self.replacement or single):
            raise BoundcheckError("probabilities draw each sample of a batch afresh, so replacement cannot be false")
        self.replacement &= not single
        self.w0_spread = values.non_negative(run.get("w0_spread", 0), "w0_spread")
        self.momentum = values.non_negative(run.get("momentum", 0), "momentum")
        if not self.momentum.high < 1:
            raise BoundcheckError(f"momentum must be below 1, but is {run['momentum']}")
        self._given_rule = run.get("algorithm")
        if not isinstance(self._given_rule, Rule | None):
            raise BoundcheckError("algorithm must be a Rule")
        if Variant.OTHER_RULE in self.variants and (self.has_noise or self.momentum.high > 0):
            raise BoundcheckError("momentum and noise choose a built-in rule, so they cannot be given with another")

    @property
    def rule(self) -> Rule:
        """The one that was given, or else the built-in one that `momentum` and `noise` choose."""
        return self._given_rule or self._built_in_rule

    @property
    def _built_in_rule(self) -> Rule:
        name = "heavy-ball" if self.momentum.high > 0 else "sgd"
        return built_in(f"noisy-{name}" if self.has_noise else name)

    def _checked_batch(self, batch: Any) -> int:
        if (size := values.count(batch, "batch")) > self._most:
            limit = f"the limit is {self._most:,}" if self.replacement else f"there are only {self.n_data} samples"
            raise BoundcheckError(f"batch is {size}, but {limit}")
        return size

    def _moments(self, given: Any) -> Enclosure | None:
        if given is None:
            return None
        if not (moments := values.number(given, "noise_moments")).low > 1:
            raise BoundcheckError(f"noise_moments must be above 1, but is {given}")
        if not self.has_noise:
            raise BoundcheckError("noise_moments shapes the added noise, so it needs noise to give its scale")
        return moments

    @cached_property
    def variants(self) -> frozenset[Variant]:
        """How it departs from SGD with a constant step and uniform batches of one size."""
        present = {
            Variant.VARYING_STEP: self.eta.varies,
            Variant.VARYING_BATCH: self.batch.varies,
            Variant.REPLACEMENT: self.replacement,
            Variant.PROBABILITIES: self.probabilities is not None,
            Variant.NOISE: self.has_noise,
            Variant.RANDOM_START: self.w0_spread.high > 0,
            Variant.MOMENTUM: self.momentum.high > 0,
            Variant.OTHER_RULE: self._given_rule is not None and self._given_rule != self._built_in_rule,
        }
        return frozenset(name for name, there in present.items() if there)

    @cached_property
    def varying(self) -> frozenset[str]:
        """The names of a claim whose values change with k."""
        schedules = {"eta": self.eta, "batch": self.batch, "noise_scale": self.noise}
        return frozenset(name for name, schedule in schedules.items() if schedule.varies)

    def require_defined(self, last: int) -> None:
        """Raises `Unknown` unless every setting has a value that a chain can use, at each step up to this one."""
        try:
            for schedule in (self.eta, self.batch, self.noise):
                if schedule.varies:
                    schedule.floats(np.arange(1, last + 1))
        except BoundcheckError as error:
            raise Unknown(str(error)) from None

    def rounded_batch(self, size: Any) -> Any:
        """A formula is rounded up, and stops growing when the batch holds every sample."""
        return np.clip(np.ceil(size * (1 - ACCURACY)), 1, self._most)

    def batch_sizes(self, ks: Steps) -> Steps:
        return self.rounded_batch(self.batch.floats(ks)).astype(np.int64)  # type: ignore[no-any-return]

    def draw(self, random: np.random.Generator, count: int) -> Steps:
        """So many uniform batches of a fixed size, a row each."""
        size = int(self.batch_sizes(np.array([1]))[0])
        if self.replacement or size == 1:
            return random.integers(self.n_data, size=(count, size))
        return np.array([random.choice(self.n_data, size, replace=False) for _ in range(count)])

    def variance_factor(self, batch: Any) -> Any:
        """The variance of a batch's mean, as a share of one sample's. For enclosures and for intervals."""
        return 1 / batch if self.replacement else (self.n_data - batch) / (batch * max(1, self.n_data - 1))

    @cached_property
    def noise_variance(self) -> Enclosure:
        """Of one coordinate of ξ. For |ξ| = (u·(1 − ln u)²)^(−1/p) it is an exponential integral."""
        p = self.noise_moments
        if p is None or p.integer == 2:
            return Enclosure.of(1)
        if not p.low > 2:
            raise Unknown("the added noise has no variance")

        def integral(low: arb, high: arb) -> arb:
            power = 2 / low.union(high)
            return (1 - power).exp() * (1 - power).expint(2 * power)

        return Enclosure(*rounded(integral, p.low, p.high))


def _probabilities(given: Any, n_data: int) -> Array | None:
    """None if they are all equal."""
    if given is None:
        return None
    weights = values.array(given, "probabilities")
    if weights.shape != (n_data,):
        raise BoundcheckError(f"probabilities must hold one number for each of the {n_data} samples")
    near, total = floats(weights), scalar(weights.sum())
    if near.min() < 0 or abs(float(total) - 1) > 1e-6:
        found = f"one is {near.min():g}" if near.min() < 0 else f"they add up to {float(total):.7g}"
        raise BoundcheckError(f"probabilities must not be negative and must add up to 1, but {found}")
    weights, scale = alike(weights, total)
    return None if near.min() == near.max() else weights / scale
