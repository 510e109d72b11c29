"""A claim: hypotheses, and one comparison between something measured and a bound."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import sympy

from boundcheck.claims.vocabulary import ADVICE, FUNCTIONS, NAMES, SET_NAMES
from boundcheck.errors import BoundcheckError, suggestion
from boundcheck.formula.algebra import mentions, native, substitute
from boundcheck.formula.evaluator import head
from boundcheck.formula.parser import KEYWORDS, NAME, Formula, names_in, parse
from boundcheck.formula.sorts import Shape, Sort, Vocabulary

LARGEST_FORMULA = 20_000  # operations, once every [let] name is written out
DEEPEST_FORMULA = 100
VERDICTS = ("holds", "violated", "not-refuted", "not-applicable")


@dataclass(frozen=True)
class Example:
    """A problem file, settings that replace its own, and the verdict that the claim must get on it."""

    problem: Path
    expect: str
    set: Mapping[str, Any] = field(default_factory=dict)


class Claim:
    """Takes the keys of a claim file.

    Example:
        Claim("E(F(w_inf) - F_star) <= eta*sigma^2", assume=["min(beta_i) > 0", "eta <= 1/(2*max(alpha_i))"])
    """

    def __init__(
        self,
        claim: str,
        *,
        assume: Sequence[str] = (),
        let: Mapping[str, str] | None = None,
        each: str | None = None,
        expect: str = "holds",
        title: str = "",
        source: str = "",
        about: str = "",
        examples: Sequence[Example] = (),
        id: str = "claim",
    ) -> None:
        self.id, self.examples = id, tuple(examples)
        self.title, self.source, self.about = _text(title, "title"), _text(source, "source"), _text(about, "about")
        self.each = each if each is None else choice(each, "each", ("absorbing-set",))
        self.expect = choice(expect, "expect", ("holds", "violated"))
        self.names = {**NAMES, **(SET_NAMES if each else {})}
        self.uses = cache(self._uses)
        self.let: dict[str, Formula] = {}
        self._sorts: dict[str, Sort] = {name: entry.sort for name, entry in self.names.items()}
        self._extents: dict[str, tuple[int, int]] = {}
        self._define({} if let is None else let)
        if isinstance(assume, str):
            assume = [assume]
        if not isinstance(assume, list | tuple):
            raise BoundcheckError("assume must be a list of conditions in quotes")
        self.assumptions = [self._condition(text, f"assume {j}") for j, text in enumerate(assume, start=1)]
        self.comparison = self._condition(claim, "claim")
        if not self.comparison.tree.is_Relational or self.comparison.tree.rel_op == "!=" or self.comparison.sort.listed:
            raise BoundcheckError("claim must be one comparison of two numbers, with <=, <, >=, > or ==")

    def __repr__(self) -> str:
        return f"{self.id}: {self.comparison.text}"

    @cached_property
    def measured(self) -> sympy.Expr:
        """The left side as a SymPy expression, with the [let] names written out."""
        return native(self.written_out(self.comparison.tree.lhs))

    @cached_property
    def bound(self) -> sympy.Expr:
        """The right side, likewise."""
        return native(self.written_out(self.comparison.tree.rhs))

    def written_out(self, tree: sympy.Basic, *, only_chance: bool = False) -> sympy.Basic:
        """With the [let] names replaced by their formulas: all, or only those that are random or measured."""
        for name, formula in reversed(self.let.items()):
            if not only_chance or formula.sort.random or formula.sort.measured:
                tree = substitute(tree, {name: formula.tree})
        return tree

    def _uses(self, tree: sympy.Basic, with_let: bool = False) -> frozenset[str]:
        """The built-in names and the functions that a tree needs through its [let] names, and on request those too."""
        found = mentions(tree)
        inner = (self.uses(self.let[name].tree, with_let) for name in found & self.let.keys())
        return (found if with_let else found - self.let.keys()).union(*inner)

    def _define(self, let: Mapping[str, Any]) -> None:
        if not isinstance(let, Mapping):
            raise BoundcheckError("let must be a table of names and formulas")
        for name in let:
            if not re.fullmatch(NAME, name) or name in KEYWORDS:
                raise BoundcheckError(f"let: {name!r} is not a name")
        texts = {name: str(value) for name, value in let.items()}
        needs = {name: [other for other in names_in(text) if other in texts] for name, text in texts.items()}
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            raise BoundcheckError(
                f"let: a name is defined by itself: {' uses '.join(reversed(error.args[1]))}"
            ) from None
        for name in order:
            self.let[name] = formula = self._parse(texts[name], f"let {name}")
            self._sorts[name], self._extents[name] = formula.sort, self._extent(formula.tree)

    def _parse(self, text: str, where: str) -> Formula:
        formula = parse(_text(text, where), Vocabulary(self._sorts, FUNCTIONS, ADVICE), where)
        size, depth = self._extent(formula.tree)
        if size > LARGEST_FORMULA or depth > DEEPEST_FORMULA:
            raise BoundcheckError(
                f"{where}: with the [let] names written out, a formula may have {LARGEST_FORMULA:,} operations "
                f"and be nested {DEEPEST_FORMULA} deep"
            )
        for part in sympy.preorder_traversal(formula.tree):
            if head(part) == "dim" and (part.args != (sympy.Symbol("w_inf"),) or "w_inf" in self.let):
                raise BoundcheckError(f"{where}: dim measures the stationary law only; write dim(w_inf)")
            if head(part) == "avg" and not self.uses(part.args[0]).isdisjoint({"k", "avg("}):
                raise BoundcheckError(f"{where}: k and avg cannot stand inside avg, which runs over the steps before k")
        return formula

    def _extent(self, tree: sympy.Basic) -> tuple[int, int]:
        """Size and depth with the [let] names written out, found without doing so."""
        if tree.is_Symbol and tree.name in self._extents:
            size, depth = self._extents[tree.name]
            return size, depth + 1
        parts = [self._extent(part) for part in tree.args]
        return 1 + sum(size for size, _ in parts), 1 + max((depth for _, depth in parts), default=0)

    def _condition(self, text: str, where: str) -> Formula:
        formula = self._parse(text, where)
        if formula.sort.shape is not Shape.TRUTH:
            raise BoundcheckError(f"{where}: {formula.text} is {formula.sort.shape.value}, but a comparison is needed")
        if formula.sort.random:
            raise BoundcheckError(f"{where}: {formula.text} is random; put w, v and w_inf inside E, P, W1 or dim")
        return formula


def _text(value: Any, key: str) -> str:
    if not isinstance(value, str):
        raise BoundcheckError(f"{key} must be text in quotes, not {value!r}")
    return value.strip()


def choice(value: Any, key: str, allowed: Sequence[str]) -> str:
    if value not in allowed:
        raise BoundcheckError(f"{key} cannot be {value!r}.{suggestion(str(value), allowed)}")
    return str(value)
