"""Points at which losses show that they are not quadratic, or not separable.

A formula can hide either property, as (x + y)^2 + (x - y)^2 does. So failing to see one does not show its absence.
"""

from collections.abc import Iterator

import numpy as np

from boundcheck.arithmetic.intervals import Floats, Intervals
from boundcheck.problems.losses import Losses, Samples

_SAMPLES = 16
_SCALES = (1, 1 / 64, 64, 4096)


def is_shown_not_quadratic(losses: Losses) -> bool:
    """A quadratic's gradient is affine: ∇f(a) + ∇f(b) = 2∇f((a + b)/2)."""
    for samples, a, b in _trials(losses):
        slopes = losses.gradient(Intervals.of(np.array([a, b, (a + b) / 2])), samples)
        if _is_not_zero(slopes[0] + slopes[1] - slopes[2] * 2).any():
            return True
    return False


def is_shown_not_separable(losses: Losses) -> bool:
    """A partial derivative of a separable loss depends on its own coordinate alone."""
    places = np.arange(losses.d)
    for samples, a, b in _trials(losses):
        for bit in range(losses.d.bit_length()):  # any two places differ in some bit
            kept = (places >> bit) % 2 == 0
            slopes = losses.gradient(Intervals.of(np.array([a, np.where(kept, a, b)])), samples)
            if _is_not_zero(slopes[0] - slopes[1])[kept].any():
                return True
    return False


def _trials(losses: Losses) -> Iterator[tuple[Samples, Floats, Floats]]:
    """A sample, or all of them, and two points whose midpoint is exact in floats."""
    random = np.random.default_rng(0)
    for samples in [*([sample] for sample in range(min(losses.n_data, _SAMPLES))), None]:
        for scale in _SCALES:
            a, b = random.integers(-1024, 1024, (2, losses.d)) / 1024 * scale
            yield samples, a, b


def _is_not_zero(numbers: Intervals) -> Floats:
    return np.asarray(abs(numbers).low > 0)
