"""The signs that follow from a claim's hypotheses, by changes of variable.

If x ≥ b, write x = b + s; if 0 < x ≤ b, write x = b/(1 + s); both with s ≥ 0. The new variables reach every point at
which the hypotheses are true. So a sign that an expression has for all their values, it has under the hypotheses.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import sympy

Changes = list[tuple[sympy.Symbol, sympy.Expr]]  # to be made in this order


class Fact(NamedTuple):
    """`margin` > 0, ≥ 0 or = 0."""

    margin: sympy.Expr
    relation: str


def facts_in(condition: sympy.Basic) -> Iterator[Fact]:
    """The comparisons that it asserts outright."""
    for part in sympy.ordered(sympy.And.make_args(condition)):  # a set, whose order differs from run to run
        if part.is_Relational and part.rel_op in (">", ">=", "=="):
            yield Fact(part.lhs - part.rhs, part.rel_op)
        elif part.is_Relational and part.rel_op in ("<", "<="):
            yield Fact(part.rhs - part.lhs, part.rel_op.replace("<", ">"))


class Signs:
    """The hypotheses on the step size are used one at a time, since each takes its place."""

    def __init__(self, facts: Iterable[Fact], step: sympy.Symbol) -> None:
        common, on_the_step = Changes(), []
        for fact in facts:
            if fact.margin.has(step):
                on_the_step.append(fact)
            else:
                common += _change_for(fact, common)
        self._ways = [common, *(common + _change_for(fact, common, step) for fact in on_the_step)]

    def is_positive(self, expression: sympy.Expr) -> bool:
        """Whether that is shown."""
        return any(_changed(expression, changes).is_positive for changes in self._ways)

    def is_nonnegative(self, expression: sympy.Expr) -> bool:
        """Whether that is shown."""
        return any(_changed(expression, changes).is_nonnegative for changes in self._ways)


def _changed(expression: sympy.Expr, changes: Changes) -> sympy.Expr:
    """As a ratio of sums, whose signs SymPy sees if their terms agree."""
    for variable, value in changes:
        expression = expression.xreplace({variable: value})
    above, below = sympy.fraction(sympy.together(expression))
    return sympy.expand(above) / below


def _change_for(fact: Fact, earlier: Changes, first: sympy.Symbol | None = None) -> Changes:
    """One change that makes the fact true and keeps the variable's own sign, or none if there is no such change."""
    margin, below = sympy.fraction(_changed(fact.margin, earlier))
    if not below.is_positive:
        return []
    slack = {">": sympy.Dummy(positive=True), ">=": sympy.Dummy(nonnegative=True), "==": sympy.S.Zero}[fact.relation]
    for x in sorted(margin.free_symbols, key=lambda x: (x != first, bool(x.is_nonnegative), x.sort_key())):
        slope = margin.diff(x)
        if slope.has(x) or not margin.is_polynomial(x) or not (slope.is_positive or slope.is_negative):
            continue
        end = sympy.expand(-margin.subs(x, 0)) / slope
        if not x.is_nonnegative:
            return [(x, end + sympy.sign(slope) * slack)]
        if slope.is_positive and ((end + slack).is_positive if x.is_positive else end.is_nonnegative):
            return [(x, end + slack)]
        if slope.is_negative and x.is_positive:
            return [(x, end / (1 + slack))]
    return []
