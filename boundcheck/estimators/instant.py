"""The step, and the start of the second chain, at which a measured term is taken."""

from typing import Literal, NamedTuple

from boundcheck.arithmetic.vector import Vector

# "stationary" is a draw from the stationary law, which lets the second chain stand for w_inf.
# "anywhere" stands for every start at once, for a claim that a rescaling of v0 − w0 leaves alone. |v0 − w0| is then 1.
SecondStart = Vector | Literal["stationary", "anywhere"] | None


class Instant(NamedTuple):
    """Either is None for a claim that does not mention it."""

    k: int | None = None
    v0: SecondStart = None
