"""What stands inside E(…), rewritten in offsets from the minimiser so that nothing large has to cancel."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import sympy

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.arithmetic.vector import Vector
from boundcheck.claims.vocabulary import OF_A_POINT
from boundcheck.errors import Unknown
from boundcheck.formula.algebra import mentions, rebuilt
from boundcheck.formula.evaluator import Leaves, Operand, Operation, evaluate, head
from boundcheck.formula.parser import negated, opaque

# No formula can spell these names. The first five are the state of a chain.
OFFSET, SECOND, V_MINUS_W, MEAN, W_INF = "@w", "@v", "@v-w", "@avg", "@w_inf"
W_STAR, F_STAR, GAP, GRADIENT = "@w_star", "@F_star", "@gap", "@grad"
STATE = frozenset({OFFSET, SECOND, V_MINUS_W, MEAN, W_INF})

OnChains = Vector | Intervals  # a vector or a number for each chain

_anchor, _floor = sympy.Symbol(W_STAR), sympy.Symbol(F_STAR)
_offset, _second, _spread = sympy.Symbol(OFFSET), sympy.Symbol(SECOND), sympy.Symbol(V_MINUS_W)


@dataclass(frozen=True)
class Observable:
    tree: sympy.Basic
    constant: Leaves  # the value of a part that is not random

    @cached_property
    def needs(self) -> frozenset[str]:
        return mentions(self.tree) & STATE

    @cached_property
    def averaged(self) -> list[Observable]:
        """What stands inside each avg(…) that the running mean of w does not cover."""
        calls = (part for part in sympy.preorder_traversal(self.tree) if head(part) == "avg")
        return [Observable(call.args[0], self.constant) for call in calls]

    @cached_property
    def outside_averages(self) -> frozenset[str]:
        """The parts of the state that stand outside every avg(…)."""

        def outside(part: sympy.Basic) -> frozenset[str]:
            if head(part) == "avg":
                return frozenset()
            return mentions(part) & STATE if part.is_Symbol else frozenset().union(*map(outside, part.args))

        return outside(self.tree)

    @cached_property
    def key(self) -> tuple[Hashable, ...]:
        """Equal for two observables that are the same function. A scope gives one constant as one object."""

        def constants(part: sympy.Basic) -> list[int]:
            if STATE.isdisjoint(mentions(part)):
                return [id(self.constant(part))]
            return [each for inner in part.args for each in constants(inner)]

        return (self.tree, *constants(self.tree))

    def is_just(self, function: str, name: str) -> bool:
        return head(self.tree) == function and self.tree.args == (sympy.Symbol(name),)

    @cached_property
    def power_of_norm(self) -> tuple[str, Enclosure] | None:
        """The x and the p > 0, if the observable is |x|^p for a part x of the state."""
        base, exponent = self.tree.args if self.tree.is_Pow else (self.tree, sympy.S.One)
        if head(base) != "norm" or not base.args[0].is_Symbol or not STATE.isdisjoint(mentions(exponent)):
            return None
        power: Enclosure = self.constant(exponent)
        return (base.args[0].name, power) if power.low > 0 else None

    def on(
        self,
        state: Mapping[str, Operand],
        operations: Mapping[str, Operation],
        average: Callable[[Observable], Operand] | None = None,
    ) -> Operand:
        """Its value, of whatever kind the state's values are. `average` gives that of each avg(…)."""

        def leaves(part: sympy.Basic) -> Operand:
            if STATE.isdisjoint(mentions(part)):
                return self.constant(part)
            if head(part) == "avg":
                if average is None:
                    raise Unknown("this method takes no time averages")
                return average(Observable(part.args[0], self.constant))
            return state[part.name] if part.is_Symbol else None

        return evaluate(self.tree, leaves, operations)

    def on_chains(
        self,
        state: Mapping[str, Vector],
        operations: Mapping[str, Operation],
        average: Callable[[Observable], OnChains] | None = None,
    ) -> OnChains:
        """One value for each chain, even where a `where` has picked a branch that is not random."""
        value, count = self.on(state, operations, average), len(next(iter(state.values())).array)
        array = Intervals.of(value.array if isinstance(value, Vector) else value)
        shape = (count, array.shape[-1]) if isinstance(value, Vector) else (count,)
        array = array.rearranged(lambda ends: np.broadcast_to(ends, shape))
        return Vector(array) if isinstance(value, Vector) else array


@lru_cache(maxsize=1024)
def centre(tree: sympy.Basic, hidden: frozenset[str], centred: bool) -> sympy.Basic:
    """Write w as w_star + offset and F as F_star + gap, and cancel. `hidden` names belong to the claim's [let]."""
    names = {"w": OFFSET, "v": SECOND, "w_inf": W_INF}
    meanings = {name: _sum(_anchor, sympy.Symbol(offset)) for name, offset in names.items()}
    meanings |= {"w_star": _anchor, "F_star": _floor} if centred else {}

    def rewrite(part: sympy.Basic) -> sympy.Basic:
        if part.is_Symbol:
            return part if part.name in hidden else meanings.get(part.name, part)
        name, arguments = head(part), [rewrite(argument) for argument in part.args]
        if name == "Add":
            return _sum(*arguments)
        if name == "F" and centred:
            return _sum(_floor, opaque(GAP, difference(arguments[0], _anchor)))
        if name == "grad" and centred:
            return opaque(GRADIENT, difference(arguments[0], _anchor))
        if name in OF_A_POINT:
            return opaque(f"@{name}", difference(arguments[0], _anchor))
        if name == "norm":
            return length(arguments[0])
        if name == "avg":
            constants, random = _split(_terms(arguments[0]))
            average = sympy.Symbol(MEAN) if random == [_offset] else opaque("avg", _sum(*random))
            return _sum(*constants, average)
        return rebuilt(part, arguments)

    return rewrite(tree)


@lru_cache(maxsize=1024)
def difference(left: sympy.Basic, right: sympy.Basic) -> sympy.Basic:
    return _sum(left, negated(right))


def length(vector: sympy.Basic) -> sympy.Basic:
    """The norm, without a leading minus sign, so that the methods can recognise it."""
    return opaque("norm", _opposite(vector) if vector.is_Mul and vector.args[0] == -1 else vector)


def is_start_distance(tree: sympy.Basic) -> bool:
    """Whether it is |w0 − v0|, either way round."""
    w0, v0 = sympy.symbols("w0 v0")
    terms = _terms(tree.args[0]) if head(tree) == "norm" else []
    return len(terms) == 2 and set(terms) in ({w0, negated(v0)}, {v0, negated(w0)})


def chain_of(tree: sympy.Basic) -> str | None:
    """The state's name, if the tree is just w, v or w_inf."""
    return next((name for name in (OFFSET, SECOND, W_INF) if tree == _sum(_anchor, sympy.Symbol(name))), None)


def _terms(tree: sympy.Basic) -> list[sympy.Basic]:
    if tree.is_Add:
        return [term for part in tree.args for term in _terms(part)]
    if tree.is_Mul and len(tree.args) == 2 and tree.args[0] == -1:
        return [_opposite(term) for term in _terms(tree.args[1])]
    return [tree]


def _opposite(term: sympy.Basic) -> sympy.Basic:
    return term.args[1] if term.is_Mul and len(term.args) == 2 and term.args[0] == -1 else negated(term)


def _split(terms: list[sympy.Basic]) -> tuple[list[sympy.Basic], list[sympy.Basic]]:
    constants = [term for term in terms if STATE.isdisjoint(mentions(term))]
    return constants, [term for term in terms if term not in constants]


def _sum(*parts: sympy.Basic) -> sympy.Basic:
    terms = [term for part in parts for term in _terms(part)]
    pairs = [(_anchor, _anchor, []), (_floor, _floor, []), (_second, _offset, [_spread])]
    for plus, minus, left in [*pairs, (_offset, _second, [negated(_spread)])]:
        while plus in terms and negated(minus) in terms and (left or len(terms) > 2):
            terms.remove(plus)
            terms.remove(negated(minus))
            terms += left
    constants, random = _split(terms)
    # The constants are added up first: a range loses nothing that way.
    return sympy.Add(*([sympy.Add(*constants, evaluate=False)] if constants else []), *random, evaluate=False)


def numbers(values: OnChains) -> Intervals:
    """The values of an observable that the parser has found to be a number."""
    assert isinstance(values, Intervals)
    return values


def vectors(values: OnChains) -> Vector:
    """Likewise for a vector."""
    assert isinstance(values, Vector)
    return values
