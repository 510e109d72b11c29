"""What the residuals of a linear model work on. Each lane holds a *pair* of a chain and a sample."""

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


@inlined
def scores_in(floats: Floats, targets: Floats, outputs: int, tangent: bool) -> Scores:
    """Scores for as many pairs as there are targets, at the start of `floats`."""
    size = outputs * len(targets)
    return Scores(part(floats, 0, size), part(floats, size, size if tangent else 0), targets, outputs, len(targets))
