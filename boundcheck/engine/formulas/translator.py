"""The SymPy gradients of all samples as one program.

Where the samples differ only in numbers, each lane reads those of the sample that it drew. A term or a factor that
only some samples have is worked out for all, and dropped for the others.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from math import nan, prod

import sympy

from boundcheck.engine.formulas.program import Op, Program
from boundcheck.errors import BoundcheckError

Nodes = tuple[sympy.Basic, ...]  # an expression for each sample

_FOLDS = {sympy.Min: Op.MIN, sympy.Max: Op.MAX, sympy.And: Op.MIN, sympy.Or: Op.MAX}
_FUNCTIONS = {
    getattr(sympy, name): Op[name.upper()]
    for name in ("exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "atan", "Abs", "sign", "floor", "ceiling")
}
_LONGEST_PRODUCT = 8  # a higher power would lose more than a few ulp by repeated multiplication


class Translator:
    """Writes expressions into a program."""

    def __init__(self, program: Program, variables: Sequence[sympy.Symbol]) -> None:
        self.program, self.emit = program, program.emit
        self._inputs = {variable: program.emit(Op.INPUT, index=c) for c, variable in enumerate(variables)}
        self._registers: dict[Nodes, int] = {}
        self._shapes: dict[sympy.Basic, int] = {}
        self._known_shapes: dict[Hashable, int] = {}

    def register(self, nodes: Nodes) -> int:
        if nodes not in self._registers:
            self._registers[nodes] = self._translate(nodes)
        return self._registers[nodes]

    def _shape(self, node: sympy.Basic) -> int:
        """The same for expressions that differ only in numbers, which may be absent from a sum or a product."""
        if node not in self._shapes:
            key: Hashable = "number" if _is_number(node) else node
            if node.is_Add or node.is_Mul:
                parts = sorted(self._shape(arg) for arg in node.args if not _is_number(arg))
                key = parts[0] if len(parts) == 1 else (type(node), *parts)
            elif node.is_Pow and _is_simple_power(node.exp):
                key = "power", node.exp, self._shape(node.base)
            elif node.args:
                key = type(node), *map(self._shape, node.args)
            known = self._known_shapes
            self._shapes[node] = key if isinstance(key, int) else known.setdefault(key, len(known))
        return self._shapes[node]

    def _align(self, rows: Iterable[Iterable[sympy.Basic]]) -> list[dict[int, sympy.Basic]]:
        """Each sample's terms or factors, in groups of one shape with at most one from a sample."""
        groups: dict[tuple[int, int], dict[int, sympy.Basic]] = {}
        for sample, row in enumerate(rows):
            seen = Counter[int]()
            for node in row:
                shape = self._shape(node)
                seen[shape] += 1
                groups.setdefault((shape, seen[shape]), {})[sample] = node
        return list(groups.values())

    def _sum(self, nodes: Nodes) -> int:
        rows, program = [sympy.Add.make_args(node) for node in nodes], self.program
        constant = program.number(*(float(sum(filter(_is_number, row))) for row in rows))
        products = [] if constant == program.zero else [(program.one, constant)]
        for group in self._align([term for term in row if not _is_number(term)] for row in rows):
            filler = next(iter(group.values()))
            terms = tuple(group.get(sample, filler) for sample in range(len(nodes)))
            present = [float(sample in group) for sample in range(len(nodes))]
            factors = [self.register(terms)] if any(term.is_Add for term in terms) else self._factors(terms)
            left, right = program.fold(Op.MUL, factors[:-1] or [program.one]), factors[-1]
            if not all(present):  # a factor of 0 would let a NaN through
                term = self.emit(Op.SELECT, program.number(*present), self.emit(Op.MUL, left, right), program.zero)
                left, right = program.one, term
            products.append((left, right))
        return program.dot(products)

    def _factors(self, nodes: Nodes) -> list[int]:
        rows = [sympy.Mul.make_args(node) for node in nodes]
        factors = [self.program.number(*(float(prod(filter(_is_number, row))) for row in rows))]
        for group in self._align([factor for factor in row if not _is_number(factor)] for row in rows):
            filler = next(iter(group.values()))
            factor = self.register(tuple(group.get(sample, filler) for sample in range(len(nodes))))
            if len(group) < len(nodes):
                present = self.program.number(*(float(sample in group) for sample in range(len(nodes))))
                factor = self.emit(Op.SELECT, present, factor, self.program.one)
            factors.append(factor)
        return factors

    def _translate(self, nodes: Nodes) -> int:
        node, program = nodes[0], self.program
        kind, columns = type(node), list(zip(*(other.args for other in nodes), strict=False))
        if all(map(_is_number, nodes)):
            return program.number(*map(float, nodes))
        if any(other.is_Add or other.is_Mul or self._shape(other) != self._shape(node) for other in nodes):
            return self._sum(nodes)
        if node in self._inputs:
            return self._inputs[node]
        if node in (sympy.true, sympy.false):
            return program.number(float(bool(node)))
        if kind in _FOLDS:
            return program.fold(_FOLDS[kind], map(self.register, columns))
        if kind in _FUNCTIONS:
            return self.emit(_FUNCTIONS[kind], *map(self.register, columns))
        if node.is_Pow:
            return self._power(self.register(columns[0]), columns[1])
        if kind is sympy.DiracDelta:
            return program.zero
        if kind is sympy.Heaviside:
            x, at_zero = map(self.register, columns)
            return self.emit(Op.SELECT, self._negate(x), at_zero, self.emit(Op.LESS, program.zero, x))
        if kind is sympy.Piecewise:
            result = program.number(nan)
            for pieces in reversed(columns):
                value, condition = map(self.register, zip(*pieces, strict=True))
                result = self.emit(Op.SELECT, condition, value, result)
            return result
        if kind is sympy.ITE:  # what SymPy makes of a Piecewise inside a condition
            return self.emit(Op.SELECT, *map(self.register, columns))
        if kind is sympy.Not:
            return self._negate(self.register(columns[0]))
        if node.is_Relational:
            return self._compare(node.rel_op, *map(self.register, columns))
        raise BoundcheckError(f"Cannot simulate a gradient that contains {node if node.is_Atom else kind.__name__}.")

    def _negate(self, truth: int) -> int:
        return self.emit(Op.EQUAL, truth, self.program.zero)

    def _compare(self, relation: str, left: int, right: int) -> int:
        if relation in ("==", "!="):
            equal = self.emit(Op.EQUAL, left, right)
            return equal if relation == "==" else self._negate(equal)
        less = self.emit(Op.LESS, left, right) if "<" in relation else self.emit(Op.LESS, right, left)
        return self.emit(Op.MAX, less, self.emit(Op.EQUAL, left, right)) if "=" in relation else less

    def _power(self, x: int, exponents: Nodes) -> int:
        exponent = exponents[0]
        if not _is_simple_power(exponent):
            return self.emit(Op.POW, x, self.register(exponents))
        whole, half = divmod(abs(int(2 * exponent)), 2)
        product = self.program.fold(Op.MUL, [x] * whole + ([self.emit(Op.SQRT, x)] if half else []))
        return product if exponent > 0 else self.emit(Op.DIV, self.program.one, product)


def _is_number(node: sympy.Basic) -> bool:
    return bool(node.is_Number or (node.is_number and node.is_real))


def _is_simple_power(exponent: sympy.Basic) -> bool:
    return bool(exponent.is_Rational and exponent.q <= 2 and 0 < abs(exponent) <= _LONGEST_PRODUCT)
