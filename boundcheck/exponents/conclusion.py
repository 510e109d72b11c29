"""What an argument shows about the exponent."""

from dataclasses import dataclass
from fractions import Fraction

import sympy
from flint import fmpq_mpoly

from boundcheck.exponents.series import Degree

LEAST = Fraction(1, 2)  # the definition starts here, although less would do where the gradient is not 0
CUTS = (3, 5, 9, 17, 33, 65, 129, 1025)  # the degrees at which series are cut off, in turn
STILL = "F is not seen to vary as far as it can be expanded, but is not shown to be constant or flat"


@dataclass(frozen=True)
class Conclusion:
    theta: Fraction | None  # None if no exponent below 1 will do
    reason: str
    level: sympy.Expr | None  # the limit of F at the point
    is_exact: bool = True  # or else a lower limit
    order: int | None = None  # set if the derivative of this order governs F in every direction
    arc: tuple[fmpq_mpoly, ...] = ()  # for each coordinate, its offset from the point as a polynomial in t > 0
    is_arc_rounded: bool = False  # its true coefficients are irrational


def of_order(order: Degree) -> Fraction:
    """The exponent of t^order."""
    return max(LEAST, 1 - 1 / Fraction(order))
