"""A claim: hypotheses, and one comparison between something measured and a bound."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import sympy

from boundcheck.algorithms.variants import Variant
from boundcheck.claims.vocabulary import (
    ADVICE,
    ALIASES,
    COUNTS,
    FUNCTIONS,
    LANDSCAPE_NAMES,
    MEASURED,
    METHOD_NAMES,
    NAMES,
    OF_THE_STEP,
    ON_PATH,
    SECOND_CHAIN,
    SET_FUNCTIONS,
    SET_NAMES,
    SETTLED_LAW,
    VARIANTS,
    Name,
)
from boundcheck.display import Displayed
from boundcheck.errors import BoundcheckError, suggestion
from boundcheck.formula.algebra import mentions, native, substitute
from boundcheck.formula.effort import TooHard, limited
from boundcheck.formula.evaluator import head
from boundcheck.formula.parser import KEYWORDS, NAME, Formula, names_in, parse
from boundcheck.formula.sorts import NUMBER, Shape, Sort, Vocabulary

LARGEST_FORMULA = 20_000  # operations, once every [let] name is written out
DEEPEST_FORMULA = 100
MOST_PARAMETERS = 4
MOST_FORMULAS = 1_000  # hypotheses and names together
LONGEST_CLAIM = 100_000  # characters in all of them
VERDICTS = ("holds", "violated", "not-refuted", "not-applicable")


@dataclass(frozen=True)
class Example:
    """A problem file, settings that replace its own, and the verdict that the claim must get on it."""

    problem: Path
    expect: str
    set: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Estimator:
    """A quantity of your own, as the mean of samples that your function draws.

    Args:
        draw: called as draw(problem, k, chains, seed). It returns one number for each of `chains` independent chains.
        low, high: a range that holds every sample. Without an end there is no limit on that side.
        at_step: whether the quantity depends on k. If not, `draw` gets None for it.
    """

    draw: Callable[[Any, int | None, int, int], Any]
    low: float = -math.inf
    high: float = math.inf
    at_step: bool = True


class Claim(Displayed):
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
        parameters: Mapping[str, Sequence[Any]] | None = None,
        estimators: Mapping[str, Estimator] | None = None,
        inputs: Mapping[str, str | Name] | None = None,
        schedule: str | None = None,
        allows: Sequence[str] = (),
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
        if not isinstance(allows := [allows] if isinstance(allows, str) else allows, list | tuple):
            raise BoundcheckError("allows must be a list of variants in quotes")
        self.allows = [choice(variant, "allows", VARIANTS) for variant in allows]
        self.names = {**NAMES, **METHOD_NAMES, **LANDSCAPE_NAMES, **(SET_NAMES if each else {})}
        self.estimators, ranges = dict(estimators or {}), _table(parameters, "parameters")
        inputs, let = _table(inputs, "inputs"), _table(let, "let")
        if not isinstance(assume := [assume] if isinstance(assume, str) else assume, list | tuple):
            raise BoundcheckError("assume must be a list of conditions in quotes")
        _check_size([*assume, *let.values(), *inputs, *ranges])
        self.inputs = {name: _input(name, entry).meaning for name, entry in inputs.items()}
        self.own: set[str] = set()  # the names that the claim declares, other than under [let]
        for name in (*self.estimators, *ranges, *self.inputs):
            self._declare(name, _input(name, inputs.get(name, "free parameter")), let)
        self.uses = cache(self._uses)
        self.let: dict[str, Formula] = {}
        self._sorts = {name: entry.sort for name, entry in self.names.items()} | dict.fromkeys(let, NUMBER)
        functions = {**FUNCTIONS, **(SET_FUNCTIONS if self.each else {})}
        self.vocabulary = Vocabulary(self._sorts, functions, ADVICE, {*self.own, *let}, ALIASES, COUNTS, "k")
        self._extents: dict[str, tuple[int, int]] = {}
        self._define(let)
        self.parameters = {name: self._range(name, ends, ranges) for name, ends in ranges.items()}
        self.assumptions = [self._condition(text, f"assume {j}") for j, text in enumerate(assume, start=1)]
        self.assumptions += [
            self._condition(f"{low.text} <= {name} <= {high.text}", name)
            for name, (low, high) in self.parameters.items()
        ]
        self.schedule = None if schedule is None else self._schedule(schedule)
        self.comparison = self._condition(claim, "claim")
        if not self.comparison.tree.is_Relational or self.comparison.tree.rel_op == "!=" or self.comparison.sort.listed:
            raise BoundcheckError("claim must be one comparison of two numbers, with <=, <, >=, > or ==")

    def __repr__(self) -> str:
        return f"{self.id}: {self.comparison.text}"

    @cached_property
    def measured(self) -> sympy.Expr:
        """The left side as a SymPy expression, with the [let] names written out."""
        return _as_sympy(self.written_out(self.comparison.tree.lhs))

    @cached_property
    def bound(self) -> sympy.Expr:
        """The right side, likewise."""
        return _as_sympy(self.written_out(self.comparison.tree.rhs))

    @cached_property
    def used(self) -> frozenset[str]:
        """What the comparison and the hypotheses need, as `uses` gives it."""
        return frozenset().union(*(self.uses(formula.tree) for formula in self._formulas))

    @property
    def _formulas(self) -> list[Formula]:
        return [self.comparison, *self.assumptions, *filter(None, [self.schedule])]

    @property
    def readings(self) -> dict[str, str]:
        """Each formula that was pasted as LaTeX or Unicode, and the plain one that it was read as."""
        ends = [end for pair in self.parameters.values() for end in pair]
        return {each.pasted: each.text for each in (*self._formulas, *self.let.values(), *ends) if each.pasted}

    def takes(self, variant: Variant) -> bool:
        """A bound that does not mention the step size needs no leave to be checked on one that varies."""
        silent = self.schedule is not None or "eta" not in self.uses(self.comparison.tree)
        return variant in self.allows or (variant == Variant.VARYING_STEP and silent)

    @property
    def needs_settling(self) -> bool:
        """Whether it speaks of the long run of a chain whose steps are all alike."""
        return bool(self.each or (self.used - self.own) & {*SETTLED_LAW, *LANDSCAPE_NAMES, "outside(", "log_stretch("})

    @cached_property
    def used_with_let(self) -> frozenset[str]:
        """As `used`, together with the [let] names on the way."""
        return frozenset().union(*(self.uses(formula.tree, True) for formula in self._formulas))

    @cached_property
    def varying(self) -> frozenset[str]:
        """The names that take many values in one check."""
        return ON_PATH | SECOND_CHAIN | frozenset(self.parameters)

    @property
    def stated(self) -> list[Formula]:
        """The hypotheses other than the parameters' ranges."""
        return self.assumptions[: len(self.assumptions) - len(self.parameters)]

    def assumptions_given(self, chosen: Collection[str]) -> list[Formula]:
        """For a parameter that is not chosen, only that its range is not empty."""
        ranges = zip(self.parameters.items(), self.assumptions[len(self.stated) :], strict=True)
        return self.stated + [
            within if name in chosen else self._condition(f"{low.text} <= {high.text}", name)
            for (name, (low, high)), within in ranges
        ]

    def sort_of(self, name: str) -> Sort:
        return self._sorts[name]

    def is_vector(self, tree: sympy.Basic) -> bool:
        if tree.is_Symbol:
            return self._sorts[tree.name].shape is Shape.VECTOR
        passes_on = head(tree) in ("Add", "Mul", "E", "avg")
        return head(tree) == "grad" or (passes_on and any(map(self.is_vector, tree.args)))

    def changed(self, **keys: Any) -> "Claim":
        """The same claim with some keys replaced. Its notes and examples were about the old one, and are left out."""
        return Claim(**{**self._keys(), "about": "", "examples": (), **keys})

    def __reduce__(self) -> tuple[Callable[[], "Claim"], tuple[()]]:
        """A worker process gets the keys and reads them again, since SymPy would simplify the trees on the way."""
        return partial(Claim, **self._keys()), ()

    def _keys(self) -> dict[str, Any]:
        as_given = ("estimators", "allows", "each", "expect", "title", "source", "about", "examples", "id")
        return {
            "claim": self.comparison.text,
            "assume": [condition.text for condition in self.stated],
            "let": {name: formula.text for name, formula in self.let.items()},
            "parameters": {name: [end.text for end in ends] for name, ends in self.parameters.items()},
            "schedule": self.schedule and self.schedule.text,
            "inputs": {name: self.names[name] for name in self.inputs},
            **{key: getattr(self, key) for key in as_given},
        }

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

    def _declare(self, name: str, entry: Name, let: Mapping[str, Any]) -> None:
        """The names of variants and landscapes are common words, and give way to the claim's own."""
        if name in NAMES or name in let or name in self.own or (self.each and name in SET_NAMES):
            raise BoundcheckError(f"{name} is already a name, so a parameter, an input or an estimator cannot have it")
        if name in self.estimators and not isinstance(self.estimators[name], Estimator):
            raise BoundcheckError(f"estimators: {name} must be an Estimator")
        self.names[name] = Name(Sort(measured=True), "your own estimator") if name in self.estimators else entry
        self.own.add(name)

    def _schedule(self, text: str) -> Formula:
        formula = self._parse(text, "schedule")
        ends = [end.tree for name in self.uses(formula.tree) & self.parameters.keys() for end in self.parameters[name]]
        used = frozenset().union(*map(self.uses, [formula.tree, *ends])) - self.own - {"k"}
        if formula.sort != NUMBER or self.each or used & {"eta", "v0", *OF_THE_STEP, *MEASURED, *LANDSCAPE_NAMES}:
            raise BoundcheckError(
                "schedule must be a number, made of k and of constants that the step size leaves alone"
            )
        for part in sympy.preorder_traversal(self.written_out(formula.tree)):
            reduces = head(part) in ("mean", "median") or (head(part) in ("min", "max", "sum") and len(part.args) == 1)
            if reduces and "k" in mentions(part):
                raise BoundcheckError("schedule: reduce a list before combining it with k")
        return formula

    def _range(self, name: str, ends: Any, others: Mapping[str, Any]) -> tuple[Formula, Formula]:
        if not isinstance(ends, list | tuple) or len(ends) != 2 or len(others) > MOST_PARAMETERS:
            raise BoundcheckError(f"parameters: {name} needs a list of two ends; at most {MOST_PARAMETERS} may be free")
        low, high = (self._parse(str(end), f"parameters: {name}") for end in ends)
        if any(end.sort != NUMBER or self.uses(end.tree) & {*others, "k", "v0"} for end in (low, high)):
            raise BoundcheckError(f"parameters: the ends of {name} must be constants of the problem; assume the rest")
        return low, high

    def _define(self, let: Mapping[str, Any]) -> None:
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
            self.let[name] = formula = self._parse(texts[name], f"let {name}")
            self._sorts[name], self._extents[name] = formula.sort, self._extent(formula.tree)

    def _parse(self, text: str, where: str) -> Formula:
        _text(text, where)  # not stripped: a control character at the start shows that a backslash was lost
        formula = parse(text, self.vocabulary, where)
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

    def _condition(self, text: str, where: str) -> Formula:
        formula = self._parse(text, where)
        if formula.sort.shape is not Shape.TRUTH:
            raise BoundcheckError(f"{where}: {formula.text} is {formula.sort.shape.value}, but a comparison is needed")
        if formula.sort.random:
            raise BoundcheckError(
                f"{where}: {formula.text} is random; put w, v and w_inf inside E, P, W1, W2, KS or dim"
            )
        return formula


def _as_sympy(tree: sympy.Basic) -> sympy.Basic:
    """Simplified, or else as it was typed."""
    with suppress(TooHard, TypeError, ValueError), limited("simplifying"):  # SymPy will not compare what is not real
        return native(tree)
    return tree


def _check_size(parts: Sequence[Any]) -> None:
    if len(parts) > MOST_FORMULAS or sum(len(part) for part in parts if isinstance(part, str)) > LONGEST_CLAIM:
        raise BoundcheckError(
            f"a claim may have {MOST_FORMULAS:,} hypotheses and names, with {LONGEST_CLAIM:,} characters in all"
        )


def _input(name: str, entry: Any) -> Name:
    return entry if isinstance(entry, Name) else Name(NUMBER, _text(entry, f"inputs: {name}"))


def _table(table: Any, key: str) -> Mapping[str, Any]:
    if not isinstance(table, Mapping | None):
        raise BoundcheckError(f"{key} must be a table with an entry for each name")
    for name in table or {}:
        if not isinstance(name, str) or not re.fullmatch(NAME, name) or name in KEYWORDS:
            raise BoundcheckError(f"{key}: {name!r} is not a name")
    return table or {}


def _text(value: Any, key: str) -> str:
    if not isinstance(value, str):
        raise BoundcheckError(f"{key} must be text in quotes, not {value!r}")
    return value.strip()


def choice(value: Any, key: str, allowed: Sequence[str]) -> str:
    if value not in allowed:
        raise BoundcheckError(f"{key} cannot be {value!r}.{suggestion(str(value), allowed)}")
    return str(value)
