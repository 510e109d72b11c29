"""A number c with |∇F| ≥ c·|F − F(point)|^theta on a cube round the point."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np
import sympy
from flint import fmpq

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.endpoints import precision
from boundcheck.arithmetic.intervals import EPSILON, Intervals
from boundcheck.errors import Unknown
from boundcheck.exponents.coefficients import Enclosed, TooLarge
from boundcheck.exponents.conclusion import Conclusion, of_order
from boundcheck.exponents.expansion import Point, expand
from boundcheck.exponents.series import Ring, Series
from boundcheck.exponents.several_variables import half_hessian
from boundcheck.formula.evaluator import evaluate

_WORK = 1e6
_HALVINGS = 60
_SAMPLES = 200


@dataclass(frozen=True)
class Constant:
    """A c with |∇F| ≥ c·|F − F(point)|^theta on a cube round the point.

    Attributes:
        value: c.
        radius: the half-width of the cube.
        evidence: "exact" if it is proved. "estimate" if it is the least ratio at some points, and so may be too large.
    """

    value: float
    radius: float
    evidence: Literal["exact", "estimate"]


def constant_for(tree: sympy.Basic, point: Point, conclusion: Conclusion, radius: Enclosure) -> Constant | None:
    with np.errstate(all="ignore"), precision(512):
        proved = _proved(tree, point, conclusion.order, radius) if conclusion.order else None
        return proved or _sampled(tree, point, conclusion, radius)


def _proved(tree: sympy.Basic, point: Point, order: int, radius: Enclosure) -> Constant | None:
    """By Taylor's theorem, on a cube that is halved until the governing derivative varies little on it."""
    ring = Ring(Enclosed(_WORK), len(point), order + 1)
    for reach in (radius / 2**halvings for halvings in range(_HALVINGS)):
        cube = {name: evaluate(at) + reach.hull(-reach) for name, at in point.items()}
        try:
            least, greatest = _singular_value_bounds(expand(tree, cube, ring), order)
        except TooLarge:
            break
        except Unknown:
            continue
        if order == 1:  # |∇F| ≥ least, and F moves by at most greatest·|h|
            value = least / (greatest * reach * Enclosure.of(ring.d).sqrt()).sqrt()
        else:  # |∇F| ≥ order·least·|h|^(order − 1), and F moves by at most greatest·|h|^order
            value = order * least / greatest ** Enclosure.of(of_order(order))
        return Constant(value.floats[0], reach.floats[0], "exact")
    return None


def _singular_value_bounds(series: Series, order: int) -> tuple[Enclosure, Enclosure]:
    """Bounds on the singular values of the Taylor coefficient of this order: a number, a row or a matrix.

    By Weyl's inequality, each is within ‖A − M‖_F of that of the midpoint M.
    """
    axes, zero = range(series.ring.d), Enclosure.of(0)
    row = [series.terms.get(tuple(order * (axis == other) for other in axes), zero) for axis in axes]
    matrix = Intervals.of(half_hessian(series) if order == 2 else [row])
    if series.error <= order or not 1e-140 < matrix.magnitude.max() < 1e140:
        raise Unknown("the derivative is not bounded on the cube")
    singular = np.linalg.svd(matrix.middle, compute_uv=False)
    slack = np.linalg.norm(matrix.radius + 64 * len(axes) * EPSILON * matrix.magnitude) * (1 + 1e-9)
    if not slack < singular.min() / 4:
        raise Unknown("the derivative varies too much on the cube")
    return Enclosure.of(float(singular.min() - slack)), Enclosure.of(float(singular.max() + slack))


def _sampled(tree: sympy.Basic, point: Point, conclusion: Conclusion, radius: Enclosure) -> Constant | None:
    assert conclusion.theta is not None
    ring, level, ratios = Ring(Enclosed(_WORK), len(point), 2), evaluate(conclusion.level), []
    centre = {name: evaluate(at) for name, at in point.items()}
    for offsets in _offsets(conclusion, ring.d, radius):
        place = {name: at + offset for (name, at), offset in zip(centre.items(), offsets, strict=True)}
        with suppress(Unknown):  # F is at its level there or has a corner, or the work has run out
            value, slopes = expand(tree, place, ring).split()
            gradient = sum((slope**2 for slope in slopes.terms.values()), Enclosure.of(0)).sqrt()
            ratios.append((gradient / abs(value - level) ** Enclosure.of(conclusion.theta)).floats[1])
        if ring.numbers.work < 0:
            break
    least = min(ratios, default=math.inf)
    return Constant(least, float(radius), "estimate") if 0 < least < math.inf else None


def _offsets(conclusion: Conclusion, d: int, radius: Enclosure) -> Iterator[list[Enclosure]]:
    """Points of the cube on the arc, and then at every scale in each coordinate."""
    for halvings in range(1, 25) if conclusion.arc else ():
        offsets = [Enclosure.of(offset(fmpq(1, 2**halvings), fmpq(0))) for offset in conclusion.arc]
        if all(abs(offset).high <= radius.low for offset in offsets):
            yield offsets
    random = np.random.default_rng(0)
    for sample in range(_SAMPLES):
        shares = random.uniform(-1, 1, d) * 0.5 ** (random.integers(0, 12, d) * (sample % 2))
        yield [radius * Fraction(share) for share in shares]
