"""A list of operations on numbered registers, which a kernel can run without compiling it."""

from collections.abc import Iterable, Sequence
from enum import IntEnum, auto
from functools import reduce


class Op(IntEnum):
    """Truth is 1 and falsehood 0. The operations up to OUTPUT have an index into memory. The costliest come last."""

    INPUT = auto()
    CONSTANT = auto()
    ENTRY = auto()  # a number of the lane's sample
    OUTPUT = auto()
    ADD = auto()
    MUL = auto()
    FMA = auto()
    LESS = auto()
    EQUAL = auto()
    MIN = auto()
    MAX = auto()
    SELECT = auto()
    ABS = auto()
    SIGN = auto()
    FLOOR = auto()
    CEILING = auto()
    DIV = auto()
    SQRT = auto()
    EXP = auto()
    LOG = auto()
    SIN = auto()
    COS = auto()
    TANH = auto()
    POW = auto()
    TAN = auto()
    SINH = auto()
    COSH = auto()
    ATAN = auto()


Line = tuple[int, int, int, int, int]  # an Op, an index and three registers; line i writes register i


class Program:
    """Each method gives the register of its result, and writes no line twice. Register 0 holds the constant 0."""

    def __init__(self) -> None:
        self.lines: dict[Line, int] = {}
        self.constants: dict[float, int] = {}
        self.columns: dict[tuple[float, ...], int] = {}  # each an entry of every sample
        self.zero, self.one = self.number(0.0), self.number(1.0)

    def emit(self, op: Op, a: int = 0, b: int = 0, c: int = 0, index: int = 0) -> int:
        if op == Op.MUL and self.one in (a, b):
            return a + b - self.one
        if op == Op.FMA and self.one in (a, b):
            return self.emit(Op.ADD, a + b - self.one, c)
        return self.lines.setdefault((int(op), index, a, b, c), len(self.lines))

    def number(self, *values: float) -> int:
        """One for all samples, or one for each."""
        if len(set(values)) == 1:
            return self.emit(Op.CONSTANT, index=self.constants.setdefault(values[0], len(self.constants)))
        return self.emit(Op.ENTRY, index=self.columns.setdefault(values, len(self.columns)))

    def fold(self, op: Op, registers: Iterable[int]) -> int:
        return reduce(lambda a, b: self.emit(op, a, b), registers)

    def dot(self, products: Sequence[tuple[int, int]]) -> int:
        total = self.emit(Op.MUL, *products[0]) if products else self.zero
        for left, right in products[1:]:
            total = self.emit(Op.FMA, left, right, total)
        return total

    def pruned(self) -> list[Line]:
        """The lines that an output needs."""
        lines, needed = list(self.lines), {0}
        for register in reversed(range(len(lines))):
            if register in needed or lines[register][0] == Op.OUTPUT:
                needed.update((register, *lines[register][2:]))
        new = {old: register for register, old in enumerate(sorted(needed))}
        return [(op, index, new[a], new[b], new[c]) for op, index, a, b, c in (lines[old] for old in new)]


def cost(lines: Iterable[Line]) -> float:
    """The rough nanoseconds that interpreting takes for one lane."""
    return sum(15 if op >= Op.POW else 1.5 if op >= Op.EXP else 0.3 for op, *_ in lines)
