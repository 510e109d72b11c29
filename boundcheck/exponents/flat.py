"""Showing that F is flat on a ray, as exp(−1/x²) is: never at its limit, yet nearer to it than every power.

For the forms recognised here, |∇F|/|F − limit| grows only like a power along the ray, so no exponent below 1 will do.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import sympy

from boundcheck.errors import Unknown
from boundcheck.exponents.coefficients import Exact
from boundcheck.exponents.conclusion import CUTS, Conclusion
from boundcheck.exponents.expansion import Point, as_fraction, evaluate_series, tends_to_minus_infinity
from boundcheck.exponents.series import Ring
from boundcheck.formula.evaluator import Operand, head

FLAT = Conclusion(None, "On a ray, F nears its limit faster than every power, so no exponent below 1 will do.", None)


def is_flat(tree: sympy.Basic, point: Point, numbers: Exact) -> bool:
    """Whether it is shown to be, on one of two rays from the point."""
    ring = Ring(numbers, 1, CUTS[2], one_sided=True)
    # With an error term, nothing that varies is shown to be 0 on the ray. That could hide a corner or a jump across it.
    error = ring.series([], ring.cut)
    for sign in (1, -1):
        ray = {name: ring.variable(0, at, sign * (n**2 + 1)) + error for n, (name, at) in enumerate(point.items())}
        with suppress(Unknown):
            if _flat_sign(tree, partial(evaluate_series, variables=ray, ring=ring), less_a_constant=True):
                return True
    return False


def _flat_sign(tree: sympy.Basic, series: Callable[[sympy.Basic], Operand], less_a_constant: bool = False) -> int:
    """The sign of a formula that is shown to be smaller than every power and never 0. Otherwise 0."""
    name, parts = head(tree), tree.args
    if name == "exp":
        return int(tends_to_minus_infinity(series(parts[0])))
    if name == "where":
        return _flat_sign(parts[1 if series(parts[0]).exact else 2], series, less_a_constant)
    if name in ("sin", "tan", "atan", "sinh", "tanh"):
        return _flat_sign(parts[0], series)
    if name == "Abs":
        return abs(_flat_sign(parts[0], series))
    if name == "Pow" and (exponent := as_fraction(series(parts[1]))) and exponent > 0:
        sign = _flat_sign(parts[0], series)
        return int(sign**exponent.numerator) if sign > 0 or exponent.denominator == 1 else 0
    if name == "Add":
        varying = [part for part in parts if part.free_symbols or not less_a_constant]
        signs = {_flat_sign(part, series, less_a_constant) for part in varying}
        return signs.pop() if len(signs) == 1 else 0
    if name == "Mul" and any(flat := [_flat_sign(part, series) for part in parts]):
        return math.prod(sign or int(series(part).sign()) for sign, part in zip(flat, parts, strict=True))
    return 0
