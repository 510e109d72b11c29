"""Linear models, where the gradient of a sample is residuals(W·x) ⊗ x + l2·W.

A family states only its residuals, with a *pair* of a chain and a sample in each lane. The two matrix products
come from `narrow` or from `wide`, according to the number of features.
"""

from collections.abc import Callable
from typing import NamedTuple

from boundcheck.engine.compiler import inlined
from boundcheck.engine.simd import Vector, part
from boundcheck.problems.gradients import Floats


class Scores(NamedTuple):
    """Arrays indexed [output, pair], flat. The family overwrites the first two with residuals."""

    of_w: Floats
    of_tangent: Floats  # may be empty
    targets: Floats  # indexed [pair]
    outputs: int
    stride: int


Residuals = Callable[[Scores, int, Vector], None]  # handles a vector of pairs, from the given one on


def is_narrow(n_data: int, features: int) -> bool:
    """Whether chains belong in the lanes. Many samples allow a huge batch, which `wide` takes one chain at a time."""
    return features < 16 and n_data <= 2**16


@inlined
def scores_in(floats: Floats, outputs: int, stride: int, tangent: bool) -> Scores:
    """Scores for `stride` pairs, in the first (2·outputs + 1)·stride floats."""
    size = outputs * stride
    of_tangent, targets = part(floats, size, size * tangent), part(floats, 2 * size, stride)
    return Scores(part(floats, 0, size), of_tangent, targets, outputs, stride)
