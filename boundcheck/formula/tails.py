"""The sign of a formula far from 0, where plain interval arithmetic would subtract infinity from infinity."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product

import sympy

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.errors import Unknown
from boundcheck.formula.curve import X
from boundcheck.formula.evaluator import OPERATIONS, evaluate, head

_STARTS = [4**power for power in (*range(1, 16), *range(16, 170, 8))]
_FASTEST = 64  # the power that an exponential stands for, at most


@dataclass(frozen=True)
class Tail:
    """A function that lies in factor·t^power for every t from `start` on, which is at least 1."""

    factor: Enclosure
    power: Fraction
    start: Enclosure

    def _as(self, power: Fraction) -> Enclosure:
        """The factor that goes with another power."""
        if power == self.power:
            return self.factor
        return self.factor * (self.start ** (self.power - power)).hull(
            Enclosure.of(math.inf if self.power > power else 0)
        )

    @property
    def range(self) -> Enclosure:
        return self._as(Fraction(0))

    def _like(self, value: Tail | Enclosure | int) -> Tail:
        return value if isinstance(value, Tail) else Tail(Enclosure.of(value), Fraction(0), self.start)

    def __add__(self, other: Tail | Enclosure | int) -> Tail:
        other = self._like(other)
        power = max(self.power, other.power)
        return Tail(self._as(power) + other._as(power), power, self.start)

    def __mul__(self, other: Tail | Enclosure | int) -> Tail:
        other = self._like(other)
        return Tail(self.factor * other.factor, self.power + other.power, self.start)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Tail:
        return self * -1

    def __sub__(self, other: Tail | Enclosure | int) -> Tail:
        return self + -self._like(other)

    def __truediv__(self, other: Tail | Enclosure | int) -> Tail:
        return self * self._like(other) ** Enclosure.of(-1)

    def __abs__(self) -> Tail:
        return replace(self, factor=abs(self.factor))

    def __pow__(self, exponent: Tail | Enclosure) -> Tail:
        if isinstance(exponent, Tail) or exponent.exact is None:
            return (self.log() * exponent).exp()
        return Tail(self.factor**exponent, self.power * Fraction(str(exponent.exact)), self.start)

    def __rpow__(self, base: Enclosure) -> Tail:
        return (self * base.log()).exp()

    def sqrt(self) -> Tail:
        return self ** Enclosure.of(Fraction(1, 2))

    def exp(self) -> Tail:
        """For c, p > 0, exp(c·t^p)/t^m increases once c·p·t^p ≥ m. So it is at least its value at `start`."""
        rate = Enclosure(abs(self.factor).low, abs(self.factor).low)
        if self.power <= 0 or rate.high == 0:
            return self._like(self.range.exp())
        least = rate * self.start**self.power
        power = Fraction(int(min(_FASTEST, (least * self.power).floats[0])))
        rising = Tail(Enclosure.between(least.exp() / self.start**power, math.inf), power, self.start)
        return rising if self.factor.low > 0 else rising ** Enclosure.of(-1)

    def log(self) -> Tail:
        return self._like(self.range.log())

    def tanh(self) -> Tail:
        return self._like(self.range.tanh())

    def atan(self) -> Tail:
        return self._like(self.range.atan())

    def sin(self) -> Tail:
        return self._like(self.range.sin() if self.range.is_bounded else Enclosure.between(-1, 1))

    def cos(self) -> Tail:
        return self._like(self.range.cos() if self.range.is_bounded else Enclosure.between(-1, 1))


def tail_of(expression: sympy.Basic, direction: int, start: int) -> Tail:
    """Of a formula in X, at X = direction·t."""
    line = Tail(Enclosure.of(direction), Fraction(1), Enclosure.of(start))

    def leaves(part: sympy.Basic) -> Tail | Enclosure | None:
        if part.is_Relational:
            difference = tail_of(part.lhs - part.rhs, direction, start).factor
            truth: Enclosure = OPERATIONS[head(part)](difference, Enclosure.of(0))
            if truth.exact is None:
                raise Unknown("a condition still changes far from 0")
            return truth
        if head(part) in ("floor", "ceiling"):
            raise Unknown("a loss is not shown to be smooth where its formula changes")
        return line if part == X else None

    return line._like(evaluate(expression, leaves))


def _led_by_its_exponential(power: sympy.Expr) -> sympy.Expr:
    leads = [term for term in power.base.args if isinstance(term, sympy.exp)]
    if len(leads) != 1:
        return power
    return leads[0] ** power.exp * sympy.Add(*(term / leads[0] for term in power.base.args)) ** power.exp


def far_sign(expression: sympy.Basic, direction: int) -> tuple[int, int]:
    """The sign that a formula keeps in this direction, and a distance from 0 beyond which it does."""
    # exp(x)/(1 + exp(x))^2 is infinity over infinity, until each such sum is divided by its exponential.
    turned = expression.replace(lambda part: part.is_Pow and part.base.is_Add, _led_by_its_exponential)
    for start, form in product(_STARTS, dict.fromkeys([expression, turned])):
        try:
            factor = tail_of(form, direction, start).factor
        except Unknown:
            continue
        if factor.low > 0 or factor.high < 0:
            return 1 if factor.low > 0 else -1, start
    raise Unknown(f"{expression} is not shown to keep one sign far from 0")
