"""How a value scales when the loss or w is rescaled."""

from fractions import Fraction
from typing import NamedTuple


class Units(NamedTuple):
    """Powers of the loss's scale and of w's."""

    loss: Fraction = Fraction(0)
    length: Fraction = Fraction(0)

    def times(self, other: "Units", power: Fraction | int = 1) -> "Units":
        return Units(self.loss + other.loss * power, self.length + other.length * power)

    def __str__(self) -> str:
        powers = [(name, power) for name, power in zip(("loss", "w"), self, strict=True) if power]
        return "·".join(name + (f"^{power}" if power != 1 else "") for name, power in powers) or "a pure number"


PURE, LOSS, LENGTH = Units(), Units(loss=Fraction(1)), Units(length=Fraction(1))
GRADIENT = LOSS.times(LENGTH, -1)
VARIANCE = GRADIENT.times(GRADIENT)
CURVATURE = GRADIENT.times(LENGTH, -1)
STEP = LENGTH.times(GRADIENT, -1)
