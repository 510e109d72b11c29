"""The range of an observable, known before sampling, from the range of each vector's length."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from boundcheck.arithmetic.enclosure import ANY, NON_NEGATIVE, Enclosure
from boundcheck.arithmetic.vector import Vector
from boundcheck.claims.vocabulary import OF_A_POINT
from boundcheck.errors import Unknown
from boundcheck.estimators.observable import GAP, GRADIENT
from boundcheck.estimators.pointwise import Pointwise
from boundcheck.formula.evaluator import OPERATIONS, Operation
from boundcheck.landscapes.absorbing import AbsorbingSet
from boundcheck.problems.stability import Stability


@dataclass(frozen=True)
class Span:
    """Any vector whose length is in `length`."""

    length: Enclosure
    inside: bool = False  # it is the offset of a point of the problem's region

    def __add__(self, other: Span | Vector) -> Span:
        """By the triangle inequality, ||x| − |y|| ≤ |x + y| ≤ |x| + |y|."""
        theirs = other.norm()
        return Span(Enclosure.between(abs(self.length - theirs), self.length + theirs))

    def __mul__(self, factor: Enclosure) -> Span:
        return Span(self.length * abs(factor))

    __radd__ = __add__
    __rmul__ = __mul__

    def norm(self) -> Enclosure:
        return self.length

    def dot(self, other: Span | Vector) -> Enclosure:
        """By the Cauchy–Schwarz inequality."""
        most = self.length * other.norm()
        return Enclosure.between(-most, most)


Spans = Mapping[str, Span]  # by the names of the state


def _scaled(*factors: Span | Vector | Enclosure) -> Span | Enclosure:
    """A fixed vector times a number of which only the range is known is a span too."""
    product: Span | Enclosure = OPERATIONS["Mul"](*(Span(f.norm()) if isinstance(f, Vector) else f for f in factors))
    return product


def span_operations(stability: Stability, pointwise: Pointwise) -> Mapping[str, Operation]:
    problem = stability.problem

    def curvature(offset: Span) -> Enclosure | None:
        try:
            return Enclosure.between(problem.mu, problem.L) if offset.inside or problem.region is None else None
        except Unknown:
            return None

    def gap(offset: Span) -> Enclosure:
        """By Taylor's theorem, F − F_star lies between μ·r²/2 and L·r²/2 at the distance r from w_star."""
        known = problem.losses.gap_ceiling(offset.length, Enclosure.of(stability.anchor_size))
        if isinstance(problem, AbsorbingSet):
            known = Enclosure.between(0, problem.largest_gap) if offset.inside else ANY
        bend = curvature(offset)
        return known if bend is None else known.within(bend * offset.length**2 / 2)

    def slope(offset: Span) -> Span:
        """Likewise |∇F| ≤ L·r, and |∇F| ≥ μ·r if μ is positive."""
        bend = curvature(offset)
        return Span(NON_NEGATIVE if bend is None else abs(bend) * offset.length)

    unknown: dict[str, Operation] = {"F": lambda _: ANY, "grad": lambda _: Span(NON_NEGATIVE)}
    for name in OF_A_POINT:
        unknown[f"@{name}"] = lambda offset, name=name: getattr(pointwise, f"{name}_range")(
            offset.length, offset.inside
        )
    known: dict[str, Operation] = {"Mul": _scaled, GAP: gap, GRADIENT: slope}
    return {**OPERATIONS, **unknown, **known}
