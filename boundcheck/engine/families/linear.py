"""Linear models, where the gradient of a sample is residuals(W·x) ⊗ x + l2·W.

A family states only its residuals, with a *pair* of a chain and a sample in each lane. The two matrix products
come from `narrow` or from `wide`, according to the number of features.
"""

from collections.abc import Callable
from typing import NamedTuple

from boundcheck.arithmetic.intervals import Floats
from boundcheck.engine.compiler import inlined
from boundcheck.engine.simd import Simd, part


class Scores(NamedTuple):
    """Arrays indexed [output, pair], flat. The family overwrites the first two with residuals."""

    of_w: Floats
    of_tangent: Floats  # may be empty
    targets: Floats  # indexed [pair]
    outputs: int
    stride: int


Residuals = Callable[[Scores, int, Simd], None]  # handles a vector of pairs, from the given one on


def is_narrow(n_data: int, features: int) -> bool:
    """Whether chains belong in the lanes. Very many samples allow a huge batch, which `wide` takes for one chain."""
    return features < 16 and n_data <= 2**21


@inlined
def scores_in(floats: Floats, targets: Floats, outputs: int, tangent: bool) -> Scores:
    """Scores for as many pairs as there are targets, at the start of `floats`."""
    size = outputs * len(targets)
    return Scores(part(floats, 0, size), part(floats, size, size * tangent), targets, outputs, len(targets))
