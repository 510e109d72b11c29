"""The least theta in [1/2, 1) with |∇F| ≥ c·|F − F(point)|^theta near a point, for some c > 0."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import sympy

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.checks.result import Estimate
from boundcheck.errors import BoundcheckError, Unknown
from boundcheck.exponents.coefficients import Exact
from boundcheck.exponents.conclusion import LEAST
from boundcheck.exponents.constant import Constant, constant_for
from boundcheck.exponents.expansion import Point, expand
from boundcheck.exponents.flat import FLAT, is_flat
from boundcheck.exponents.one_variable import in_one_variable
from boundcheck.exponents.series import Ring
from boundcheck.exponents.several_variables import in_several_variables
from boundcheck.formula.parser import KEYWORDS, names_in, parse
from boundcheck.formula.sorts import FUNCTIONS, NUMBER, Vocabulary
from boundcheck.problems import values

MOST_VARIABLES = 12
LONGEST_FORMULA = 2_000
_WORK = 1.5e6


@dataclass(frozen=True)
class Exponent:
    """`evidence` is "exact", "lower-limit" (then `theta.value` is that limit) or "unknown"."""

    formula: str
    at: dict[str, str]
    theta: Estimate | None  # None if no exponent exists
    evidence: str
    reason: str
    fraction: str | None = None  # theta.value, exactly
    arc: dict[str, str] | None = None  # offsets from the point, for t > 0, on which theta.value is attained
    constant: Constant | None = None

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def lojasiewicz(formula: str, at: Any = 0, *, radius: Any = "1/2") -> Exponent:
    """Find the Łojasiewicz exponent of a formula at a point, where F means its limit.

    Args:
        at: the point, with the variables in alphabetical order; one number stands for all coordinates.
        radius: the largest half-width of the cube on which a constant is given.

    Example:
        lojasiewicz("(y - x^2)^2 + x^6", at=[0, 0]).theta.low
    """
    text, tree, names = _read(formula)
    numbers, reach = Exact(_WORK), values.number(radius, "radius")
    if not float(reach) >= 1 / values.LARGEST:
        raise BoundcheckError(f"radius must be positive, at least {1 / values.LARGEST:g}, but is {radius}")
    point = _point(at, names, numbers)
    place = {name.name: str(coordinate).replace("**", "^") for name, coordinate in point.items()}
    try:
        find = in_one_variable if len(names) == 1 else in_several_variables
        found = FLAT if is_flat(tree, point, Exact(_WORK / 4)) else find(tree, point, numbers)
    except Unknown as reason:
        return Exponent(text, place, Estimate(low=float(LEAST)), "unknown", f"Cannot tell: {reason}.")
    if found.theta is None:
        return Exponent(text, place, None, "exact", found.reason)
    low, high = Enclosure.of(found.theta).floats
    return Exponent(
        text,
        place,
        Estimate(float(found.theta), low, high if found.is_exact else 1.0),  # analytic functions have one below 1
        "exact" if found.is_exact else "lower-limit",
        found.reason,
        str(found.theta),
        dict(zip(names, map(str, found.arc), strict=True)) if found.arc and not found.is_arc_rounded else None,
        constant_for(tree, point, found, reach),
    )


def _read(formula: str) -> tuple[str, sympy.Basic, list[str]]:
    if not isinstance(formula, str):
        raise BoundcheckError("the formula must be text")
    if len(formula) > LONGEST_FORMULA:
        raise BoundcheckError(f"the formula has {len(formula):,} characters, and the limit is {LONGEST_FORMULA:,}")
    names = sorted({*names_in(formula)} - {"pi", *KEYWORDS, *FUNCTIONS}, key=lambda name: (name.lower(), name))
    parsed = parse(formula, Vocabulary(dict.fromkeys(names, NUMBER)), "the formula")
    if parsed.sort != NUMBER:
        raise BoundcheckError("the formula must be a number, not a condition")
    if not 1 <= len(names) <= MOST_VARIABLES:
        raise BoundcheckError(f"the formula has {len(names)} variables, and needs from 1 to {MOST_VARIABLES}")
    return parsed.text, parsed.tree, names


def _point(at: Any, names: list[str], numbers: Exact) -> Point:
    given = list(at) if isinstance(at, list | tuple) or np.ndim(at) else [at] * len(names)
    if len(given) != len(names):
        raise BoundcheckError(f"the point has {len(given)} coordinates, but the variables are {', '.join(names)}")
    return {sympy.Symbol(name): _coordinate(value, numbers) for name, value in zip(names, given, strict=True)}


def _coordinate(value: Any, numbers: Exact) -> sympy.Expr:
    """Kept as a formula, since a rounded pi is not a critical point of the cosine."""
    values.number(value, "at")
    try:
        return expand(parse(str(value), Vocabulary(), "at").tree, {}, Ring(numbers, 0, 1)).split()[0]
    except Unknown as reason:
        raise BoundcheckError(f"at = {value} cannot be kept exactly: {reason}") from None
