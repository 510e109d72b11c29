"""Polynomials in one variable with exact coefficients: their real roots, multiple ones included, and their ranges."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import sympy
from flint import acb_poly, arb

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.endpoints import INFINITY, ends_of, in_arb
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.errors import Unknown
from boundcheck.formula.evaluator import evaluate

HIGHEST_DEGREE = 40
X = sympy.Symbol("x")


@dataclass(frozen=True)
class Root:
    place: Enclosure
    factor: Polynomial  # irreducible, so a polynomial vanishes here exactly when this divides it


@dataclass(frozen=True)
class Polynomial:
    expression: sympy.Expr  # expanded, in X

    @staticmethod
    def of(expression: sympy.Expr, variable: sympy.Symbol = X) -> Polynomial:
        return Polynomial(sympy.expand(expression.xreplace({variable: X})))

    @staticmethod
    def mean(polynomials: Iterable[Polynomial]) -> Polynomial:
        terms = [polynomial.expression for polynomial in polynomials]
        return Polynomial.of(sympy.Add(*terms) / len(terms))

    @cached_property
    def coefficients(self) -> list[Enclosure]:
        """From the highest power down."""
        return [evaluate(coefficient) for coefficient in sympy.Poly(self.expression, X).all_coeffs()]

    @property
    def degree(self) -> int:
        return len(self.coefficients) - 1

    @cached_property
    def derivative(self) -> Polynomial:
        return Polynomial(sympy.Poly(self.expression, X).diff().as_expr())

    def __call__(self, x: Any) -> Any:
        return reduce(lambda total, coefficient: total * x + coefficient, self.coefficients, x * 0)

    def on_cells(self, cells: Intervals) -> Intervals:
        """By the mean value theorem, which on narrow cells is much tighter than Horner's rule."""
        middle = Intervals.of(cells.middle)
        return self(middle) + self.derivative(cells) * (cells - middle)  # type: ignore[no-any-return]

    def limit(self, direction: int) -> Enclosure:
        """The value at −∞ or +∞."""
        leading: Enclosure = self.coefficients[0]
        if self.degree and leading.low <= 0 <= leading.high:
            raise Unknown(f"the sign of the leading coefficient of {self.expression} cannot be told")
        return leading * (direction**self.degree * np.inf) if self.degree else leading

    def turning_points(self, low: Enclosure, high: Enclosure) -> list[Enclosure]:
        """Points of [low, high], among them every interior extremum."""
        places = [root.place for root in real_roots((self.derivative,))]
        return [place.maximum(low).minimum(high) for place in places if place.meets(low.hull(high))]

    def extremes(self, low: Enclosure, high: Enclosure) -> tuple[Enclosure, Enclosure]:
        """The least and greatest value on [low, high], whose ends may be infinite."""
        values = [self(point) for point in self.turning_points(low, high)]
        values += [self.limit(-1) if low.low == -INFINITY else self(low)]
        values += [self.limit(1) if high.high == INFINITY else self(high)]
        return reduce(Enclosure.minimum, values), reduce(Enclosure.maximum, values)

    def lowest_points(self, low: Enclosure, high: Enclosure) -> list[Enclosure]:
        """The stationary points with the least value, for a polynomial whose minimum on [low, high] is at one."""
        points = self.turning_points(low, high)
        least = reduce(Enclosure.minimum, map(self, points))
        points = [point for point in points if self(point).meets(least)]
        if points[1:] and not self._one_critical_value(reduce(Enclosure.hull, map(self, points))):
            raise Unknown("two minima are too nearly level to tell which is lower")
        return points

    def _one_critical_value(self, values: Enclosure) -> bool:
        if values.exact is not None:
            return True
        level = sympy.Dummy()
        critical_values = sympy.resultant(self.derivative.expression, level - self.expression, X)
        return sum(root.place.meets(values) for root in real_roots((Polynomial.of(critical_values, level),))) == 1

    def vanishes_at(self, root: Root) -> bool:
        return bool(sympy.rem(self.expression, root.factor.expression, X, extension=True) == 0)

    def sign_at(self, root: Root) -> int:
        value = self(root.place)
        if value.low > 0 or value.high < 0:
            return 1 if value.low > 0 else -1
        if not self.vanishes_at(root):
            raise Unknown(f"the sign of {self.expression} near {float(root.place):.6g} cannot be told")
        return 0


@lru_cache(maxsize=4096)
def real_roots(polynomials: tuple[Polynomial, ...]) -> list[Root]:
    """Every point at which one of the polynomials vanishes, once each and in order. Constants have none."""
    varying = [polynomial.expression for polynomial in polynomials if polynomial.degree]
    if not varying:
        return []
    # Factoring over one field makes equal roots come from equal factors.
    over_one_field = sympy.parallel_poly_from_expr(varying, X, extension=True)[0]
    factors = {factor.monic() for polynomial in over_one_field for factor, _ in polynomial.factor_list()[1]}
    irreducible = [Polynomial.of(factor.as_expr()) for factor in factors]
    roots = [Root(place, factor) for factor in irreducible for place in _simple_roots(factor)]
    roots.sort(key=lambda root: root.place.low)
    if any(left.place.meets(right.place) for left, right in pairwise(roots)):
        raise Unknown("two roots are too close to tell apart")
    return roots


def _simple_roots(factor: Polynomial) -> list[Enclosure]:
    if factor.degree == 1:
        return [-factor.coefficients[1] / factor.coefficients[0]]
    with in_arb():
        balls = [arb(coefficient.low).union(arb(coefficient.high)) for coefficient in reversed(factor.coefficients)]
        try:
            roots = acb_poly(balls).roots(tol=1e-35, maxprec=2048)
        except ValueError:
            raise Unknown(f"the roots of {factor.expression} cannot be separated") from None
        # Each disc holds one root. If its mirror image meets no other disc, that root is its own conjugate.
        near_axis = [root for root in roots if root.imag.contains(0)]
        if any(sum(root.conjugate().overlaps(other) for other in roots) != 1 for root in near_axis):
            raise Unknown(f"the roots of {factor.expression} cannot be separated")
    return [Enclosure(*ends_of(root.real)) for root in near_axis]
