"""SymPy expressions as a list of operations on numbered registers, so that no problem needs compiling."""

from collections.abc import Iterable, Sequence
from enum import IntEnum, auto
from functools import reduce
from math import nan
from typing import Any

import sympy

from boundcheck.errors import BoundcheckError


class Op(IntEnum):
    """Truth is 1 and falsehood 0. The operations up to SELECT run on vectors, and the rest call the C library."""

    CONSTANT = auto()
    ADD = auto()
    MUL = auto()
    DIV = auto()
    LESS = auto()
    EQUAL = auto()
    MIN = auto()
    MAX = auto()
    SELECT = auto()
    POW = auto()
    SQRT = auto()
    EXP = auto()
    LOG = auto()
    SIN = auto()
    COS = auto()
    TAN = auto()
    SINH = auto()
    COSH = auto()
    TANH = auto()
    ATAN = auto()
    ABS = auto()
    SIGN = auto()
    FLOOR = auto()
    CEILING = auto()


_FOLDS = {sympy.Add: Op.ADD, sympy.Min: Op.MIN, sympy.Max: Op.MAX, sympy.And: Op.MIN, sympy.Or: Op.MAX}
_FUNCTIONS = {
    getattr(sympy, name): Op[name.upper()]
    for name in ("exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "atan", "Abs", "sign", "floor", "ceiling")
}
_STEPS = (sympy.sign, sympy.floor, sympy.ceiling, sympy.Heaviside, sympy.DiracDelta)
_LONGEST_PRODUCT = 8  # a higher power would lose more than a few ulp by repeated multiplication


class Program:
    """The first registers hold the inputs, and each operation writes the next one."""

    def __init__(self, inputs: Sequence[sympy.Symbol], outputs: Iterable[sympy.Expr]) -> None:
        self.operations: list[tuple[int, int, int, int]] = []  # an Op and three registers
        self.constants: list[float] = []  # one per operation
        self._registers = {symbol: register for register, symbol in enumerate(inputs)}
        self._inputs = len(inputs)
        self.outputs = [self._register(output) for output in outputs]

    def _emit(self, op: Op, a: int = 0, b: int = 0, c: int = 0, constant: float = 0.0) -> int:
        self.operations.append((op, a, b, c))
        self.constants.append(constant)
        return self._inputs + len(self.operations) - 1

    def _register(self, node: Any) -> int:
        if node not in self._registers:
            self._registers[node] = self._translate(node)
        return self._registers[node]

    def _fold(self, op: Op, nodes: Iterable[Any]) -> int:
        return reduce(lambda a, b: self._emit(op, a, b), [self._register(node) for node in nodes])

    def _translate(self, node: Any) -> int:
        kind = type(node)
        if node in (sympy.true, sympy.false):
            return self._emit(Op.CONSTANT, constant=float(bool(node)))
        if node.is_Number or node.is_NumberSymbol:
            return self._emit(Op.CONSTANT, constant=float(node))
        if kind in _FOLDS:
            return self._fold(_FOLDS[kind], node.args)
        if kind in _FUNCTIONS:
            return self._emit(_FUNCTIONS[kind], *map(self._register, node.args))
        if node.is_Mul:
            return self._fold(Op.MUL, node.args)
        if node.is_Pow:
            return self._power(*node.args)
        if kind is sympy.DiracDelta:
            return self._register(sympy.S.Zero)
        if kind is sympy.Heaviside:
            x, at_zero = self._register(node.args[0]), self._register(node.args[1])
            zero = self._register(sympy.S.Zero)
            return self._emit(Op.SELECT, self._emit(Op.EQUAL, x, zero), at_zero, self._emit(Op.LESS, zero, x))
        if kind is sympy.Piecewise:
            result = self._emit(Op.CONSTANT, constant=nan)
            for value, condition in reversed(node.args):
                result = self._emit(Op.SELECT, self._register(condition), self._register(value), result)
            return result
        if kind is sympy.ITE:  # what SymPy makes of a Piecewise inside a condition
            return self._emit(Op.SELECT, *map(self._register, node.args))
        if kind is sympy.Not:
            return self._negate(self._register(node.args[0]))
        if node.is_Relational:
            return self._compare(node.rel_op, self._register(node.lhs), self._register(node.rhs))
        raise BoundcheckError(f"Cannot simulate a gradient that contains {node if node.is_Atom else kind.__name__}.")

    def _negate(self, truth: int) -> int:
        return self._emit(Op.EQUAL, truth, self._register(sympy.S.Zero))

    def _compare(self, relation: str, left: int, right: int) -> int:
        if relation in ("==", "!="):
            equal = self._emit(Op.EQUAL, left, right)
            return equal if relation == "==" else self._negate(equal)
        less = self._emit(Op.LESS, left, right) if "<" in relation else self._emit(Op.LESS, right, left)
        return self._emit(Op.MAX, less, self._emit(Op.EQUAL, left, right)) if "=" in relation else less

    def _power(self, base: Any, exponent: Any) -> int:
        x = self._register(base)
        if exponent == sympy.S.Half:
            return self._emit(Op.SQRT, x)
        if not (exponent.is_Integer and 0 < abs(exponent) <= _LONGEST_PRODUCT):
            return self._emit(Op.POW, x, self._register(exponent))
        product = reduce(lambda a, b: self._emit(Op.MUL, a, b), [x] * abs(int(exponent)))
        return product if exponent > 0 else self._emit(Op.DIV, self._register(sympy.S.One), product)


def derivative(node: Any, direction: dict[sympy.Symbol, sympy.Symbol]) -> Any:
    """The derivative along `direction`, wherever there is one: jumps count as 0.

    SymPy supplies each function's rule. Its `diff` would treat log(x) and the like as complex, and leave floor alone.
    """
    if node.is_Symbol:
        return direction[node]
    if not node.free_symbols or isinstance(node, _STEPS):
        return sympy.S.Zero
    if isinstance(node, sympy.Piecewise):
        return sympy.Piecewise(*((derivative(value, direction), condition) for value, condition in node.args))
    moving = [(i, arg) for i, arg in enumerate(node.args) if arg.free_symbols]
    return sympy.Add(*(_partial(node, i) * derivative(arg, direction) for i, arg in moving))


def _partial(node: Any, i: int) -> Any:
    """The derivative of a node in its argument i."""
    if node.is_Add:
        return sympy.S.One
    if node.is_Mul:
        return sympy.Mul(*node.args[:i], *node.args[i + 1 :])
    if node.is_Pow:
        return node * sympy.log(node.base) if i else node.exp * node.base ** (node.exp - 1)
    return node.fdiff(i + 1)
