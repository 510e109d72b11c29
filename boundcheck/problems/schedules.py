"""A setting that may change from step to step."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import TypeVar

import numpy as np
import sympy
from numpy.typing import NDArray

from boundcheck.arithmetic.enclosure import ANY, Enclosure
from boundcheck.arithmetic.intervals import Floats, Intervals
from boundcheck.errors import BoundcheckError, Unknown
from boundcheck.formula.algebra import mentions
from boundcheck.formula.evaluator import evaluate
from boundcheck.formula.parser import names_in, parse
from boundcheck.formula.sorts import NUMBER, Vocabulary
from boundcheck.problems import values

Steps = NDArray[np.int64]
K = TypeVar("K", Enclosure, Intervals)

ACCURACY, _LEAST_ACCURACY = 1e-12, 1e-6  # of a value in floats, relative
_EXACT_SUM, _LONGEST_SUM = 128, 10**7
_EVERY_STEP = 1 << 16  # beyond it, steps are taken in blocks


@dataclass(frozen=True, eq=False)
class Schedule:
    """A formula in k for the step from w_(k−1) to w_k. `constant` gives the value of each part that has no k."""

    key: str
    text: str
    tree: sympy.Basic
    constant: Callable[[sympy.Basic], Enclosure] = evaluate

    @staticmethod
    def of(value: object, key: str) -> Schedule:
        """From the value of a problem's key: a number, or a formula that may mention k."""
        if isinstance(value, Schedule):
            return value
        if not (isinstance(value, str) and "k" in names_in(value)):
            number = values.number(value, key)
            return Schedule(key, str(value), sympy.Symbol(key), lambda _: number)
        formula = parse(value, Vocabulary({"k": NUMBER}), key)
        if formula.sort != NUMBER:
            raise BoundcheckError(f"{key} must be a number, not a condition")
        return Schedule(key, formula.text, formula.tree)

    def __str__(self) -> str:
        return self.text

    @cached_property
    def varies(self) -> bool:
        return "k" in mentions(self.tree)

    @property
    def fixed(self) -> Enclosure:
        if self.varies:
            raise Unknown(f"{self.key} varies with k, and a constant one is needed")
        return self.at(1)

    def _with(self, k: K) -> K | Enclosure:
        def leaves(part: sympy.Basic) -> K | Enclosure | None:
            if "k" not in mentions(part):
                return self.constant(part)
            return k if part.is_Symbol else None

        value: K | Enclosure = evaluate(self.tree, leaves)
        return value

    def _on(self, ks: Intervals) -> Intervals:
        """Binomials need whole numbers, which only `at` has."""
        return Intervals.of(ANY if "binomial(" in mentions(self.tree) and self.varies else self._with(ks))

    def at(self, k: int | Enclosure) -> Enclosure:
        """At a step, or over a range of steps."""
        return self._with(Enclosure.of(k))

    def over(self, ks: Steps) -> Intervals:
        """The value at each of these steps, checked to be a number from 0 to the limit.

        Intervals cannot tell floor(k/10) at k = 10, so any value that they leave vague is found again in fractions.
        """
        found = self._on(Intervals.of(ks.astype(float)))
        low, high = (np.broadcast_to(ends, ks.shape).copy() for ends in (found.low, found.high))
        with np.errstate(invalid="ignore"):
            vague = np.flatnonzero(
                ~(high - low <= ACCURACY * np.abs(low) + 1e-280) | (low < 0) | (high > values.LARGEST)
            )
        for place in vague.tolist():
            try:
                low[place], high[place] = self.at(int(ks[place])).floats
            except Unknown:
                low[place] = high[place] = np.nan
            if self.key == "batch":  # it stops growing long before
                low[place], high[place] = np.minimum([low[place], high[place]], values.LARGEST)
            if not 0 <= low[place] / 2 + high[place] / 2 <= values.LARGEST:
                raise BoundcheckError(f"{self.key} = {self.text} is not a positive number at k = {ks[place]}")
        return Intervals(low, high)

    @cached_property
    def accuracy(self) -> float:
        """The share by which `floats` may be off. A claim's constants may be known less well than floats."""
        low, high = self.at(1).floats
        blur = (high - low) / high if 0 < high < np.inf else 0
        return min(_LEAST_ACCURACY, max(ACCURACY, 100 * blur) if self.varies else blur)

    def floats(self, ks: Steps) -> Floats:
        """The value at each of these steps. Raises `Unknown` if one is not known to within `accuracy`."""
        found = self.over(ks)
        if (vague := found.high - found.low > self.accuracy * found.high * (1 + 1e-9) + 1e-280).any():
            raise Unknown(
                f"{self.key} = {self.text} cannot be told at k = {ks[vague][0]}. "
                "If it rounds or compares two numbers that are equal there, add 1e-9 to one"
            )
        return found.middle

    def until(self, last: int) -> Enclosure:
        """Holds every value up to this step."""
        if not self.varies:
            return self.fixed
        early = self.over(np.arange(1, min(last, _EVERY_STEP) + 1))
        first, found = self.at(1), early.enclosure()
        if (early.high[1:] < early.low[0]).all():  # as when it decays, and then a tie with the first value is exact
            found = Enclosure(found.low, first.high)
        if last > _EVERY_STEP:
            edges = np.geomspace(_EVERY_STEP, last, 4096)
            found = found.hull(self._on(Intervals(edges[:-1], np.ceil(edges[1:]))).enclosure())
        return found.at_least(0)

    def total(self, k: int, power: int) -> Enclosure:
        """The sum of the first k values' powers."""
        if k <= _EXACT_SUM:
            totals = self._totals[power]
            totals += list(accumulate((self.at(j) ** power for j in range(len(totals), k + 1)), initial=totals[-1]))[1:]
            return totals[k]
        if k > _LONGEST_SUM:
            raise Unknown(f"step sizes are added up over at most {_LONGEST_SUM:,} steps")
        return (self.over(np.arange(1, k + 1)) ** power).sum().enclosure()

    @cached_property
    def _totals(self) -> dict[int, list[Enclosure]]:
        return defaultdict(lambda: [Enclosure.of(0)])
