"""The names that one claim can use, and its formulas in those names."""

from collections.abc import Collection, Mapping
from functools import cache
from graphlib import CycleError, TopologicalSorter

import sympy

from boundcheck.claims.estimator import Estimator
from boundcheck.claims.keys import stripped_text
from boundcheck.claims.vocabulary import (
    ADVICE,
    ALIASES,
    COUNTS,
    FUNCTIONS,
    LANDSCAPE_NAMES,
    METHOD_NAMES,
    NAMES,
    OF_THE_STEP,
    SET_NAMES,
    Name,
)
from boundcheck.errors import BoundcheckError
from boundcheck.formula.algebra import mentions, substitute
from boundcheck.formula.evaluator import head
from boundcheck.formula.parser import Formula, names_in, parse
from boundcheck.formula.sorts import NUMBER, Shape, Sort, Vocabulary

LARGEST_FORMULA = 20_000  # operations, once every [let] name is written out
DEEPEST_FORMULA = 100


class Namespace:
    """The built-in names, and the claim's own. With `each`, those of an absorbing set are there too."""

    def __init__(
        self,
        each: str | None,
        estimators: Mapping[str, Estimator],
        parameters: Collection[str],
        inputs: Mapping[str, Name],
        let: Mapping[str, object],
    ) -> None:
        self.each, self.estimators = each, dict(estimators)
        self.names = {**NAMES, **METHOD_NAMES, **LANDSCAPE_NAMES, **(SET_NAMES if each else {})}
        self.own: set[str] = set()  # the names that the claim declares, other than under [let]
        for name in (*estimators, *parameters, *inputs):
            self._declare(name, inputs.get(name, Name(NUMBER, "free parameter")), let)
        self.uses = cache(self._uses)
        self.let: dict[str, Formula] = {}  # each comes after the names that it uses
        self._sorts = {name: entry.sort for name, entry in self.names.items()} | dict.fromkeys(let, NUMBER)
        functions = {name: f.rule for name, f in FUNCTIONS.items() if each or f.role != "of the set"}
        self.vocabulary = Vocabulary(self._sorts, functions, ADVICE, {*self.own, *let}, ALIASES, COUNTS, "k")
        self._extents: dict[str, tuple[int, int]] = {}
        self._define_all(let)

    def sort_of(self, name: str) -> Sort:
        return self._sorts[name]

    def is_vector(self, tree: sympy.Basic) -> bool:
        if tree.is_Symbol:
            return self._sorts[tree.name].shape is Shape.VECTOR
        passes_on = head(tree) in ("Add", "Mul", "E", "avg")
        return head(tree) == "grad" or (passes_on and any(map(self.is_vector, tree.args)))

    def written_out(self, tree: sympy.Basic, *, only_chance: bool = False, only_with: str = "") -> sympy.Basic:
        """With [let] names replaced by their formulas: all, the random or measured ones, or those with a name."""
        for name, formula in reversed(self.let.items()):
            by_chance = not only_chance or formula.sort.random or formula.sort.measured
            if by_chance and (not only_with or only_with in self.uses(formula.tree)):
                tree = substitute(tree, {name: formula.tree})
        return tree

    def _uses(self, tree: sympy.Basic, with_let: bool = False, stop: frozenset[str] = frozenset()) -> frozenset[str]:
        """The built-in names and the functions that a tree needs through its [let] names, and on request those too.

        The names in `stop` have values already, so neither they nor what they stand for is needed.
        """
        found = mentions(tree) - stop
        inner = [self.uses(self.let[name].tree, with_let, stop) for name in found & self.let.keys()]
        inner += [frozenset(["E(", *["k"] * own.at_step]) for name, own in self.estimators.items() if name in found]
        return (found if with_let else found - self.let.keys()).union(*inner)

    def _declare(self, name: str, entry: Name, let: Mapping[str, object]) -> None:
        """The names of variants and landscapes are common words, and give way to the claim's own."""
        if name in NAMES or name in let or name in self.own or (self.each and name in SET_NAMES):
            raise BoundcheckError(f"{name} is already a name, so a parameter, an input or an estimator cannot have it")
        if name in self.estimators and not isinstance(self.estimators[name], Estimator):
            raise BoundcheckError(f"estimators: {name} must be an Estimator")
        self.names[name] = Name(Sort(measured=True), "your own estimator") if name in self.estimators else entry
        self.own.add(name)

    def _define_all(self, let: Mapping[str, object]) -> None:
        texts = {name: str(value) for name, value in let.items()}
        needs = {
            name: [other for other in names_in(text, self.vocabulary, f"let {name}") if other in texts]
            for name, text in texts.items()
        }
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            raise BoundcheckError(
                f"let: a name is defined by itself: {' uses '.join(reversed(error.args[1]))}"
            ) from None
        for name in order:
            self._define(name, texts[name])

    def _define(self, name: str, text: str) -> None:
        self.let[name] = formula = self._parse(text, f"let {name}")
        self._sorts[name], self._extents[name] = formula.sort, self._extent(formula.tree)

    def _define_derived(self, tree: sympy.Basic) -> None:
        """Put each built-in name that has a formula under [let], once the claim mentions it."""
        for name in sorted(mentions(tree) & self.names.keys() - {*self.vocabulary.own, *self.let}):
            if formula := self.names[name].formula:
                if taken := sorted({*names_in(formula)} & {*self.vocabulary.own}):
                    raise BoundcheckError(
                        f"{name} stands for {formula}, and this claim has its own {taken[0]}; define {name} under [let]"
                    )
                self._define(name, formula)

    def _parse(self, text: str, where: str) -> Formula:
        stripped_text(text, where)  # not stripped: a control character at the start shows that a backslash was lost
        formula = parse(text, self.vocabulary, where)
        self._define_derived(formula.tree)
        size, depth = self._extent(formula.tree)
        if size > LARGEST_FORMULA or depth > DEEPEST_FORMULA:
            raise BoundcheckError(
                f"{where}: with the [let] names written out, a formula may have {LARGEST_FORMULA:,} operations "
                f"and be nested {DEEPEST_FORMULA} deep"
            )
        for part in sympy.preorder_traversal(formula.tree):
            if head(part) == "dim" and (part.args != (sympy.Symbol("w_inf"),) or "w_inf" in self.let):
                raise BoundcheckError(f"{where}: dim measures the stationary law only; write dim(w_inf)")
            if head(part) == "avg" and not self.uses(part.args[0]).isdisjoint({*OF_THE_STEP - self.own, "avg("}):
                raise BoundcheckError(f"{where}: k and avg cannot stand inside avg, which runs over the steps before k")
        return formula

    def _extent(self, tree: sympy.Basic) -> tuple[int, int]:
        """Size and depth with the [let] names written out, found without doing so."""
        if tree.is_Symbol and tree.name in self._extents:
            size, depth = self._extents[tree.name]
            return size, depth + 1
        parts = [self._extent(part) for part in tree.args]
        return 1 + sum(size for size, _ in parts), 1 + max((depth for _, depth in parts), default=0)
