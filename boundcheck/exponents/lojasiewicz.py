"""The least theta in [1/2, 1) with |∇F| ≥ c·|F − F(point)|^theta near a point, for some c > 0."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal, cast

import numpy as np
import sympy

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import Floats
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
from boundcheck.problems.inputs import NumberLike

MOST_VARIABLES = 12
LONGEST_FORMULA = 2_000
_WORK = 1.5e6

PointLike = NumberLike | Sequence[NumberLike] | Floats


@dataclass(frozen=True)
class Exponent:
    """What is known of a Łojasiewicz exponent.

    Attributes:
        formula: F, as it was read.
        at: each variable's coordinate at the point.
        theta: limits on the exponent, or None if no exponent below 1 exists.
        evidence: "exact"; "lower-limit", where `theta.value` is only that limit; or "unknown".
        reason: why, in a sentence.
        fraction: `theta.value` exactly, such as "5/6".
        arc: each variable's offset from the point, for t > 0, along a curve on which `theta.value` is attained.
        constant: a c that goes with the exponent, if one was found.
    """

    formula: str
    at: dict[str, str]
    theta: Estimate | None
    evidence: Literal["exact", "lower-limit", "unknown"]
    reason: str
    fraction: str | None = None
    arc: dict[str, str] | None = None
    constant: Constant | None = None

    def as_dict(self) -> dict[str, object]:
        return asdict(self)


def lojasiewicz(formula: str, at: PointLike = 0, *, radius: NumberLike = "1/2") -> Exponent:
    """Find the Łojasiewicz exponent of a function at a point.

    That is the least θ in [1/2, 1) such that |∇F(x)| ≥ c·|F(x) − F(a)|^θ for some c > 0 and all x near the point a.
    F(a) means the limit of F at a. θ = 1/2 is the Polyak–Łojasiewicz inequality, and a larger θ means a flatter F.

    Args:
        formula: F, as a plain formula or LaTeX, with at most 12 variables and 2,000 characters.
        at: the point a, with the variables in alphabetical order. One number stands for all coordinates. Text such as
            "pi/2" is kept exact.
        radius: the largest half-width of the cube on which the constant c is given.

    Returns:
        An `Exponent`. Its `evidence` says whether `theta` is exact, only a lower limit, or unknown, and its `reason`
        says why. `theta` is None if no exponent below 1 exists.

    Raises:
        BoundcheckError: if the formula cannot be read or is too large, the point does not fit its variables, or the
            radius is not positive.

    Example:
        >>> found = lojasiewicz("(y - x^2)^2 + x^6", at=[0, 0])
        >>> found.fraction, found.evidence
        ('5/6', 'exact')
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


def _point(at: PointLike, names: list[str], numbers: Exact) -> Point:
    is_one_number = not isinstance(at, list | tuple) and np.asarray(at).ndim == 0
    given = [at] * len(names) if is_one_number else list(cast("Sequence[NumberLike]", at))
    if len(given) != len(names):
        raise BoundcheckError(f"the point has {len(given)} coordinates, but the variables are {', '.join(names)}")
    return {sympy.Symbol(name): _coordinate(value, numbers) for name, value in zip(names, given, strict=True)}


def _coordinate(value: object, numbers: Exact) -> sympy.Expr:
    """Kept as a formula, since a rounded pi is not a critical point of the cosine."""
    values.number(value, "at")
    try:
        return expand(parse(str(value), Vocabulary(), "at").tree, {}, Ring(numbers, 0, 1)).split()[0]
    except Unknown as reason:
        raise BoundcheckError(f"at = {value} cannot be kept exactly: {reason}") from None
