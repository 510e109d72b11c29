"""An enclosure of a sequence over a span of steps, which may have no end.

A plain interval cannot show that 0.8^k ≤ 0.9^k for all k, since both sides fill (0, 1). An envelope keeps each term's
rate and power, so that the comparison can be divided by the term that leads.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.errors import Unknown

_ZERO, _ONE = Enclosure.of(0), Enclosure.of(1)
_MOST_TERMS = 12


class StepRange(NamedTuple):
    """Every k from `first` to `last`, which may be infinite."""

    first: int
    last: float

    @property
    def enclosure(self) -> Enclosure:
        return Enclosure.between(self.first, self.last)

    def powers(self, rate: Enclosure) -> Enclosure:
        """The range of rate^(k − first), for a rate that is not negative."""
        if self.last == math.inf:
            return Enclosure.between(0 if rate.low < 1 else 1, math.inf if rate.high > 1 else 1)
        return (rate ** int(self.last - self.first)).hull(_ONE)


@dataclass(frozen=True)
class Term:
    """factor · rate^(k − first) · (k/first)^power. Each of the three may be anywhere in its enclosure, at each k."""

    factor: Enclosure
    rate: Enclosure = _ONE
    power: Enclosure = _ZERO

    def __mul__(self, other: Term) -> Term:
        return Term(self.factor * other.factor, self.rate * other.rate, self.power + other.power)

    def over(self, shape: Term) -> Term:
        """Divided by another's rate and power."""
        rate = Enclosure(self.rate.low, self.rate.high)  # by its ends, so that one of them over itself is exactly 1
        return Term(self.factor, rate / shape.rate, self.power - shape.power)

    def is_like(self, other: Term) -> bool:
        pairs = ((self.rate, other.rate), (self.power, other.power))
        return all(mine.exact is not None and mine.exact == theirs.exact for mine, theirs in pairs)

    def range(self, steps: StepRange) -> Enclosure:
        """Encloses the term at all these steps.

        Since 0 ≤ log(k/first) ≤ (k − first)/first, (k/first)^power lies between 1 and exp(power/first)^(k − first). So
        the power can also be counted as a rate, and the two enclosures are intersected.
        """
        shape = steps.powers(self.rate)
        if self.power.exact != 0:
            shape *= (steps.enclosure / steps.first) ** self.power
            shape = shape.within(steps.powers(self.rate * (self.power.hull(_ZERO) / steps.first).exp()))
        return self.factor * shape


class Envelope:
    """A sum of terms that holds the sequence's value at each of these steps, the first of which is at least 1."""

    def __init__(self, steps: StepRange, terms: Iterable[Term]) -> None:
        self.steps, self.terms = steps, list[Term]()
        for term in terms:
            like = next((each for each in self.terms if each.is_like(term)), None)
            if like is not None:
                self.terms.remove(like)
                term = replace(term, factor=like.factor + term.factor)
            if term.factor.exact != 0:
                self.terms.append(term)

    @staticmethod
    def constant(steps: StepRange, value: Enclosure) -> Envelope:
        return Envelope(steps, [Term(value)])

    @staticmethod
    def of_k(steps: StepRange) -> Envelope:
        return Envelope(steps, [Term(Enclosure.of(steps.first), power=_ONE)])

    @staticmethod
    def geometric(steps: StepRange, at_first: Enclosure, rate: Enclosure) -> Envelope:
        return Envelope(steps, [Term(at_first, rate)])

    def _like(self, value: Envelope | Enclosure) -> Envelope:
        return value if isinstance(value, Envelope) else Envelope.constant(self.steps, value)

    def __add__(self, other: Envelope | Enclosure) -> Envelope:
        if not isinstance(other, Envelope | Enclosure):
            return NotImplemented
        return Envelope(self.steps, [*self.terms, *self._like(other).terms])

    def __mul__(self, other: Envelope | Enclosure) -> Envelope:
        if not isinstance(other, Envelope | Enclosure):
            return NotImplemented
        mine, theirs = self.terms, self._like(other).terms
        if len(mine) * len(theirs) > _MOST_TERMS:
            mine, theirs = [self._as_one_term()], [self._like(other)._as_one_term()]
        return Envelope(self.steps, (a * b for a in mine for b in theirs))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Envelope:
        return self * -_ONE

    def __sub__(self, other: Envelope) -> Envelope:
        return self + -other

    def __pow__(self, exponent: Enclosure) -> Envelope:
        term = self._as_one_term()
        return Envelope(self.steps, [Term(term.factor**exponent, term.rate**exponent, term.power * exponent)])

    def as_exponent_of(self, base: Enclosure) -> Envelope:
        """base^self. With self = a + b·k/first, that is base^(a + b) times (base^(b/first))^(k − first)."""
        linear = [term for term in self.terms if term.is_like(Term(_ONE, power=_ONE))]
        rest = Envelope(self.steps, (term for term in self.terms if term not in linear)).range
        b = linear[0].factor if linear else _ZERO
        rate = base ** (b / self.steps.first)
        if not rate.low >= 0:
            raise Unknown("the powers of a negative number change sign")
        return Envelope.geometric(self.steps, base ** (rest + b), rate)

    def running_mean(self, at_first: Enclosure) -> Envelope:
        """Of the sequence's values before step k, given that mean at k = first.

        It is (first·at_first + the sum over first ≤ t < k)/k. A term that decays adds at most factor/(1 − rate) to the
        sum. The others add k − first times a number in their range.
        """
        first, last = self.steps
        if last <= 4 * first:  # then the old mean keeps much of its weight
            kept = Enclosure.of(first) / int(last)
            return self._like(at_first.hull(at_first * kept + self.range * (1 - kept)))
        level, transient = _ZERO, _ZERO
        for term in self.terms:
            if term.rate.high < 1 and term.power.high <= 0 and ((1 - term.rate) * (last - first)).low > 1:
                transient += (term.factor / (1 - term.rate)).hull(_ZERO)
            else:
                level += term.range(self.steps)
        return Envelope(self.steps, [Term(level), Term(at_first - level + transient / first, power=-_ONE)])

    @property
    def range(self) -> Enclosure:
        return self._over(Term(_ONE))

    def _over(self, shape: Term) -> Enclosure:
        """The range of the sequence divided by a term's rate and power."""
        return reduce(Enclosure.__add__, (term.over(shape).range(self.steps) for term in self.terms), _ZERO)

    def _as_one_term(self) -> Term:
        """The sum is the leading rate and power, times the range of the sum divided by them."""
        if len(self.terms) <= 1:
            return self.terms[0] if self.terms else Term(_ZERO)
        leading = max(self.terms, key=lambda term: (term.rate.high, term.power.high))
        rate, power = (Enclosure(each.high, each.high) for each in (leading.rate, leading.power))
        if not (rate.low > 0 and rate.is_bounded and power.is_bounded):
            return Term(self.range)
        return Term(self._over(Term(_ONE, rate, power)), rate, power)

    def is_positive(self, strictly: bool) -> bool:
        """Whether that is shown at every step. Dividing by something positive keeps the sign."""
        shapes = [Term(_ONE)]
        for term in self.terms:
            rate, power = (Enclosure(each.low, each.low) for each in (term.rate, term.power))
            if term.factor.low > 0 and rate.low > 0 and rate.is_bounded and power.is_bounded:
                shapes.append(Term(_ONE, rate, power))
        return any(low > 0 or (low == 0 and not strictly) for low in (self._over(shape).low for shape in shapes))

    def non_negative(self) -> Envelope:
        """As one term, narrowed by the knowledge that the sequence is not negative."""
        term = self._as_one_term()
        return Envelope(self.steps, [replace(term, factor=term.factor.maximum(_ZERO))])
