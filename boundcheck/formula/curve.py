"""A function of one variable whose roots and extremes can be certified."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import TypeVar

import numpy as np
import sympy

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.endpoints import INFINITY
from boundcheck.arithmetic.intervals import Intervals, Mask
from boundcheck.errors import Unknown

X = sympy.Symbol("x")
Points = TypeVar("Points", Enclosure, Intervals)

_FIRST_CELLS, _PARTS, _MOST_KEPT = 256, 8, 512


@dataclass(frozen=True)
class Root:
    place: Enclosure
    factor: RealFunction  # vanishes here. A polynomial one is irreducible, so it divides every polynomial that does


@dataclass(frozen=True)
class RealFunction(ABC):
    """A function of one real variable, with certified values, roots and extremes."""

    expression: sympy.Expr  # in X

    @property
    @abstractmethod
    def derivative(self) -> RealFunction: ...

    @abstractmethod
    def __call__(self, x: Points) -> Points:
        """At an enclosure, or at intervals."""

    @abstractmethod
    def limit(self, direction: int) -> Enclosure:
        """The value at −∞ or +∞."""

    @abstractmethod
    def roots(self, low: Enclosure, high: Enclosure) -> list[Root]:
        """In order, and all that may lie in [low, high], whose ends may be infinite."""

    @abstractmethod
    def vanishes_at(self, root: Root) -> bool:
        """Whether that is shown."""

    @abstractmethod
    def are_level(self, points: list[Enclosure]) -> bool:
        """Whether these stationary points are shown to have one value."""

    def on_cells(self, cells: Intervals) -> Intervals:
        """f(x) ∈ f(m) + f′(cell)·(cell − m) for the midpoint m, by the mean value theorem.

        On narrow cells that is much tighter than plain interval arithmetic.
        """
        middle = Intervals.of(cells.middle)
        return self(middle) + self.derivative(cells) * (cells - middle)

    def turning_points(self, low: Enclosure, high: Enclosure) -> list[Enclosure]:
        """Points of [low, high], among them every interior extremum."""
        return [root.place.maximum(low).minimum(high) for root in self.derivative.roots(low, high)]

    def extremes(self, low: Enclosure, high: Enclosure) -> tuple[Enclosure, Enclosure]:
        """The least and greatest value on [low, high], whose ends may be infinite."""
        values = [self(point) for point in self.turning_points(low, high)]
        values += [self.limit(-1) if low.low == -INFINITY else self(low)]
        values += [self.limit(1) if high.high == INFINITY else self(high)]
        return reduce(Enclosure.minimum, values), reduce(Enclosure.maximum, values)

    def lowest_points(self, low: Enclosure, high: Enclosure) -> list[Enclosure]:
        """The stationary points with the least value, for a curve whose minimum on [low, high] is at one."""
        points = self.turning_points(low, high)
        least = reduce(Enclosure.minimum, map(self, points))
        points = [point for point in points if self(point).meets(least)]
        if points[1:] and not self.are_level(points):
            raise Unknown("two minima are too nearly level to tell which is lower")
        return points

    def sign_at(self, root: Root) -> int:
        value = self(root.place)
        if value.low > 0 or value.high < 0:
            return 1 if value.low > 0 else -1
        if not self.vanishes_at(root):
            raise Unknown(f"the sign of {self.expression} near {float(root.place):.6g} cannot be told")
        return 0


def suspects(may_hold: Callable[[Intervals], Mask], low: float, high: float) -> Intervals:
    """Narrow, separate intervals of [low, high], outside which `may_hold` rules out every cell."""
    edges = np.sinh(np.linspace(np.arcsinh(low), np.arcsinh(high), _FIRST_CELLS + 1)).clip(low, high)
    edges[[0, -1]] = low, high
    cells = Intervals(edges[:-1], edges[1:])
    for _ in range(24):
        cells = cells[may_hold(cells)]
        if not 0 < len(cells) <= _MOST_KEPT or (cells.high - cells.low <= 1e-15 * cells.magnitude).all():
            break
        edges = np.linspace(cells.low, cells.high, _PARTS + 1, axis=1).clip(cells.low[:, None], cells.high[:, None])
        cells = Intervals(edges[:, :-1].ravel(), edges[:, 1:].ravel())
    apart = cells.low[1:] > cells.high[:-1]
    return Intervals(cells.low[np.r_[True, apart][: len(cells)]], cells.high[np.r_[apart, True][: len(cells)]])
