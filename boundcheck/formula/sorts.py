"""What kind of value each part of a formula has, and which functions the language knows."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

import sympy

from boundcheck.errors import suggestion
from boundcheck.formula.notation.spelling import Glossary


class Shape(Enum):
    NUMBER = "a number"
    VECTOR = "a vector"
    TRUTH = "a condition"


@dataclass(frozen=True)
class Sort:
    shape: Shape = Shape.NUMBER
    listed: str = ""  # what it has one value for each of, if it is a list
    random: frozenset[str] = frozenset()  # the sources of chance that it still depends on
    measured: bool = False  # it contains an average over chance


NUMBER, VECTOR, TRUTH = Sort(), Sort(Shape.VECTOR), Sort(Shape.TRUTH)


class Misuse(Exception):
    """A function or operator got the wrong sort of argument. The parser adds the place."""


SortRule = Callable[[str, Sequence[Sort]], Sort]


def merged(shape: Shape, arguments: Sequence[Sort]) -> Sort:
    """The sort of a value computed from these arguments."""
    listed, *others = sorted({argument.listed for argument in arguments} - {""}) or [""]
    if others:
        raise Misuse(f"a list over {listed} and a list over {others[0]} do not combine; reduce one first")
    random = frozenset().union(*(argument.random for argument in arguments))
    if listed and (random or shape is Shape.VECTOR):
        raise Misuse("reduce the list with mean, sum, min or max first")
    return Sort(shape, listed, random, any(argument.measured for argument in arguments))


def takes(*shapes: Shape, gives: Shape = Shape.NUMBER) -> SortRule:
    def rule(name: str, arguments: Sequence[Sort]) -> Sort:
        if tuple(argument.shape for argument in arguments) != shapes:
            got = " and ".join(argument.shape.value for argument in arguments) or "nothing"
            raise Misuse(f"{name} takes {' and '.join(shape.value for shape in shapes)}, but got {got}")
        return merged(gives, arguments)

    return rule


def _reduction(name: str, arguments: Sequence[Sort]) -> Sort:
    if len(arguments) != 1 or not arguments[0].listed or arguments[0].shape is not Shape.NUMBER:
        raise Misuse(f"{name} takes one list" + (", or several numbers" if name in ("min", "max") else ""))
    return Sort(measured=arguments[0].measured)


def _extreme(name: str, arguments: Sequence[Sort]) -> Sort:
    rule = _reduction if len(arguments) < 2 else takes(*[Shape.NUMBER] * len(arguments))
    return rule(name, arguments)


def _mean(name: str, arguments: Sequence[Sort]) -> Sort:
    return _weighted(name, arguments) if len(arguments) == 2 else _reduction(name, arguments)


def _weighted(name: str, arguments: Sequence[Sort]) -> Sort:
    if not takes(Shape.NUMBER, Shape.NUMBER)(name, arguments).listed or not all(each.listed for each in arguments):
        raise Misuse(f"{name} takes two lists: the values, and their weights")
    return Sort(measured=any(each.measured for each in arguments))


def _binomial(name: str, arguments: Sequence[Sort]) -> Sort:
    if any(argument.random for argument in arguments):
        raise Misuse("binomial takes whole numbers that are not random")
    return takes(Shape.NUMBER, Shape.NUMBER)(name, arguments)


# The functions that SymPy has, under the names that a formula uses.
ELEMENTARY: Mapping[str, Callable[..., sympy.Expr]] = {
    "abs": sympy.Abs,
    "atan": sympy.atan,
    "ceil": sympy.ceiling,
    "cos": sympy.cos,
    "cosh": sympy.cosh,
    "exp": sympy.exp,
    "floor": sympy.floor,
    "ln": sympy.log,
    "log": sympy.log,
    "sin": sympy.sin,
    "sinh": sympy.sinh,
    "sqrt": sympy.sqrt,
    "tan": sympy.tan,
    "tanh": sympy.tanh,
}

FUNCTIONS: Mapping[str, SortRule] = {
    **dict.fromkeys(ELEMENTARY, takes(Shape.NUMBER)),
    "binomial": _binomial,
    "max": _extreme,
    "mean": _mean,
    "median": _weighted,
    "min": _extreme,
    "sum": _reduction,
    "where": takes(Shape.TRUTH, Shape.NUMBER, Shape.NUMBER),
}


@dataclass(frozen=True)
class Vocabulary:
    """The names that a formula may use, and the functions it has beyond the usual ones."""

    names: Mapping[str, Sort] = field(default_factory=dict)
    functions: Mapping[str, SortRule] = field(default_factory=dict)
    advice: Mapping[str, str] = field(default_factory=dict)  # for names that are left out on purpose
    # The rest serves pasted formulas only.
    own: Collection[str] = ()  # the user's names, which win over others that are typeset alike
    aliases: Mapping[str, str] = field(default_factory=dict)  # what papers write for a name
    counts: Mapping[str, str] = field(default_factory=dict)  # the name of the last value of each index
    step: str = ""  # the name that is often a power or a subscript

    def unknown(self, name: str) -> str:
        hint = f" {self.advice[name]}" if name in self.advice else suggestion(name[:60], self.names)
        return f"unknown name {name[:60]!r}.{hint}"

    @cached_property
    def glossary(self) -> Glossary:
        return Glossary([*self.aliases, *self.names], self.own)
