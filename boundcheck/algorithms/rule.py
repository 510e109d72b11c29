"""An algorithm's step, stated once as lines of formulas. Each method interprets it on values of its own kind."""

import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Generic, NamedTuple, NoReturn, TypeVar

import sympy

from boundcheck.errors import BoundcheckError, Unknown
from boundcheck.formula.algebra import mentions
from boundcheck.formula.evaluator import OPERATIONS, Operation, evaluate, head
from boundcheck.formula.parser import KEYWORDS, NAME, parse
from boundcheck.formula.sorts import NUMBER, VECTOR, Shape, Sort, Vocabulary, takes
from boundcheck.readers.shipped import HOME

T = TypeVar("T")

FOLDER = HOME / "algorithms"
SETTINGS = ("eta", "momentum", "noise_scale")  # the problem's numbers that a step may read
_BATCH, _NOISE = "i", "xi"
_GIVEN_TO_A_STEP = {**dict.fromkeys(SETTINGS, NUMBER), _BATCH: NUMBER, _NOISE: VECTOR}
_FUNCTIONS = {
    "grad": takes(Shape.NUMBER, Shape.VECTOR, gives=Shape.VECTOR),
    "norm": takes(Shape.VECTOR),
    "dot": takes(Shape.VECTOR, Shape.VECTOR),
}


def _unavailable(*_: object) -> NoReturn:
    raise Unknown("this method cannot follow a rule that adds noise")


@dataclass(frozen=True)
class Oracle(Generic[T]):
    """All that a rule may ask during one step, answered in the values T of one interpreter.

    Args:
        constant: the value of a formula in numbers and `SETTINGS` alone.
        gradient: the mean gradient of this step's batch at a point.
        noise: this step's ξ. An interpreter that gives none cannot tell of a rule that reads it.
        operations: the arithmetic of T, by the names that `formula.evaluator` uses.
    """

    constant: Callable[[sympy.Basic], T]
    gradient: Callable[[T], T] = _unavailable
    noise: Callable[[], T] = _unavailable
    operations: Mapping[str, Operation] = field(default_factory=lambda: OPERATIONS)


class Assignment(NamedTuple):
    """name = formula."""

    name: str
    formula: sympy.Basic


class Rule:
    """How an algorithm takes a step, as lines `name = formula` that run in order.

    The state is `w` and every name that `start` assigns. Any other name lasts for one step. A line of `start` may read
    `w`. A line of `step` may also read `SETTINGS`; `grad(i, x)`, the gradient of this step's batch at x; and `xi`,
    this step's noise, whose coordinates are independent and have mean 0.

    Raises:
        BoundcheckError: if a line cannot be read, or reads a name that has no value yet.

    Example:
        >>> Rule(start="v = 0*w", step="v = v/2 - eta*grad(i, w + v/2) \\n w = w + v").state
        ('w', 'v')
    """

    def __init__(self, *, start: str = "", step: str) -> None:
        sorts = {"w": VECTOR}
        self._texts = {"start": start, "step": step}
        self._start = _read(start, "start", sorts, {})
        self.state = tuple(sorts)
        self._step = _read(step, "step", sorts, _GIVEN_TO_A_STEP)
        if any(line.name == "w" for line in self._start):
            raise BoundcheckError("start cannot assign w, which starts at w0")
        self.adds_noise = any(_NOISE in mentions(line.formula) for line in self._step)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rule) and (self._start, self._step) == (other._start, other._step)

    def __hash__(self) -> int:
        return hash((self._start, self._step))

    def __reduce__(self) -> tuple[Callable[[], object], tuple[()]]:
        """For worker processes: by its text."""
        return partial(Rule, **self._texts), ()

    def __repr__(self) -> str:
        return f"Rule(start={self._texts['start']!r}, step={self._texts['step']!r})"

    def start(self, w0: T, oracle: Oracle[T]) -> dict[str, T]:
        """The state at step 0."""
        return self._run(self._start, {"w": w0}, oracle)

    def step(self, state: Mapping[str, T], oracle: Oracle[T]) -> dict[str, T]:
        """The state one step later."""
        return self._run(self._step, state, oracle)

    def _run(self, lines: tuple[Assignment, ...], state: Mapping[str, T], oracle: Oracle[T]) -> dict[str, T]:
        values = dict(state)

        def leaves(part: sympy.Basic) -> T | None:
            if mentions(part).isdisjoint([*values, _NOISE]):
                return oracle.constant(part)
            if part.is_Symbol:
                return oracle.noise() if part.name == _NOISE else values[part.name]
            if head(part) == "grad":
                return oracle.gradient(evaluate(part.args[1], leaves, oracle.operations))
            return None

        for name, formula in lines:
            values[name] = evaluate(formula, leaves, oracle.operations)
        return {name: values[name] for name in self.state}


@cache
def built_in(name: str) -> Rule:
    """The rule in the shipped file of this name."""
    table = tomllib.loads((FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
    return Rule(start=table.get("start", ""), step=table["step"])


def _read(text: str, key: str, sorts: dict[str, Sort], given: Mapping[str, Sort]) -> tuple[Assignment, ...]:
    """The lines of a text. The sort of each name that they assign is added to `sorts`."""
    lines = []
    for number, line in enumerate(filter(str.strip, text.splitlines()), start=1):
        where = f"line {number} of {key}"
        if not (match := re.fullmatch(rf"\s*({NAME})\s*=(?!=)(.*)", line)):
            raise BoundcheckError(f"{where} must have the form name = formula")
        name, formula = match[1], parse(match[2], Vocabulary({**given, **sorts}, _FUNCTIONS), where)
        if name in _GIVEN_TO_A_STEP or name in KEYWORDS:
            raise BoundcheckError(f"{where}: {name} cannot be assigned")
        if sorts.setdefault(name, formula.sort) != formula.sort:
            raise BoundcheckError(f"{where}: {name} is {sorts[name].shape.value}, not {formula.sort.shape.value}")
        if _misuses_the_batch(formula.tree):
            raise BoundcheckError(f"{where}: a gradient is written grad(i, x), and the batch i has no other use")
        lines.append(Assignment(name, formula.tree))
    return tuple(lines)


def _misuses_the_batch(tree: sympy.Basic) -> bool:
    if head(tree) == "grad":
        return tree.args[0] != sympy.Symbol(_BATCH) or _misuses_the_batch(tree.args[1])
    return tree == sympy.Symbol(_BATCH) or any(map(_misuses_the_batch, tree.args))
