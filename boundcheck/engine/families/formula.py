"""General formulas: the chains that drew a sample are put side by side, and its program is interpreted on them."""

import math
from typing import NamedTuple

import numpy as np
import sympy

from boundcheck.engine.compiler import compiled, inlined
from boundcheck.engine.draws import Batches
from boundcheck.engine.kernel import Integers, Kernel, Scratch, Tile
from boundcheck.engine.program import Op, Program, derivative
from boundcheck.engine.simd import LANES, Vector, fma, item, load, splat, store, where
from boundcheck.problems.gradients import Floats, FormulaGradients

TILE = 256  # shares the cost of interpreting among many chains


class Programs(NamedTuple):
    """The samples' programs, end to end. Each maps w to the gradient, and any tangent to the gradient's change."""

    operations: Integers
    constants: Floats
    starts: Integers  # of each program, and the end of the last
    outputs: Integers  # registers, indexed [sample, output]
    d: int


def prepare(gradients: FormulaGradients, tangent: bool) -> Kernel:
    variables, d = gradients.variables, len(gradients.variables)
    direction = {variable: sympy.Dummy(f"d{c}", real=True) for c, variable in enumerate(variables)}
    programs = [Program(variables, partials) for partials in gradients.partials]  # rejects what has no derivative here
    if tangent:
        inputs = [*variables, *direction.values()]
        programs = [Program(inputs, [*row, *(derivative(p, direction) for p in row)]) for row in gradients.partials]
    lengths = [len(program.operations) for program in programs]
    data = Programs(
        np.array([row for program in programs for row in program.operations], np.int64).reshape(-1, 4),
        np.array([constant for program in programs for constant in program.constants], np.float64),
        np.cumsum([0, *lengths]),
        np.array([program.outputs for program in programs], np.int64),
        d,
    )
    scratch = (2 * data.outputs.shape[1] + max(lengths)) * TILE
    columns = np.arange(d) * TILE
    return Kernel(
        descend, data, lambda batch: Tile(TILE, 1, columns, d * TILE, scratch, len(lengths) + TILE * (batch + 1))
    )


@inlined
def _on_vectors(op: int, a: Vector, b: Vector, c: Vector, constant: float) -> Vector:
    if op == Op.MUL:
        return a * b
    if op == Op.ADD:
        return a + b
    if op == Op.CONSTANT:
        return splat(constant, LANES)
    if op == Op.DIV:
        return a / b
    if op == Op.SELECT:
        return where(a == 0.0, c, b)
    if op == Op.MIN:
        return where((a < b) | (a == b), a, where(b < a, b, a + b))  # the sum passes a NaN on
    if op == Op.MAX:
        return where((b < a) | (a == b), a, where(a < b, b, a + b))
    return where(a < b if op == Op.LESS else a == b, splat(1.0, LANES), 0.0)


@inlined
def _on_scalars(op: int, a: float, b: float) -> float:
    if op == Op.POW:
        return math.pow(a, b)
    if op == Op.SQRT:
        return math.sqrt(a)
    if op == Op.EXP:
        return math.exp(a)
    if op == Op.LOG:
        return math.log(a)
    if op == Op.SIN:
        return math.sin(a)
    if op == Op.COS:
        return math.cos(a)
    if op == Op.TAN:
        return math.tan(a)
    if op == Op.SINH:
        return math.sinh(a)
    if op == Op.COSH:
        return math.cosh(a)
    if op == Op.TANH:
        return math.tanh(a)
    if op == Op.ATAN:
        return math.atan(a)
    if op == Op.ABS:
        return abs(a)
    if op == Op.SIGN:
        return 1.0 if a > 0 else -1.0 if a < 0 else a
    return float(np.floor(a) if op == Op.FLOOR else np.ceil(a))


@compiled
def _interpret(data: Programs, sample: int, registers: Floats, count: int) -> None:
    """Run a sample's program on the first `count` lanes."""
    out = data.outputs.shape[1] * TILE
    for line in range(data.starts[sample], data.starts[sample + 1]):
        op, constant = data.operations[line, 0], data.constants[line]
        a, b, c = data.operations[line, 1] * TILE, data.operations[line, 2] * TILE, data.operations[line, 3] * TILE
        if op <= Op.SELECT:
            for i in range(0, count, LANES):
                x, y, z = load(registers, a + i, LANES), load(registers, b + i, LANES), load(registers, c + i, LANES)
                store(registers, out + i, _on_vectors(op, x, y, z, constant))
        else:
            for i in range(count):
                registers[out + i] = _on_scalars(op, item(registers, a + i), item(registers, b + i))
        out += TILE


@compiled
def _group_by_sample(batches: Batches, step: int, ends: Integers, lanes: Integers) -> None:
    """A counting sort: the lanes that drew sample j come to lie in lanes[ends[j − 1] : ends[j]]."""
    for sample in range(len(ends)):
        ends[sample] = 0
    first, stop = step * batches.size * TILE, (step + 1) * batches.size * TILE
    for at in range(first, stop, TILE):
        for lane in range(batches.chains):
            ends[item(batches.picks, at + lane)] += 1
    total = 0
    for sample in range(len(ends)):
        ends[sample], total = total, total + ends[sample]
    for at in range(first, stop, TILE):
        for lane in range(batches.chains):
            pick = item(batches.picks, at + lane)
            lanes[np.uint64(ends[pick])] = lane
            ends[pick] += 1


@compiled
def descend(data: Programs, batches: Batches, etas: Floats, w: Floats, tangent: Floats, scratch: Scratch) -> None:
    n_data, outputs = data.outputs.shape
    ends, lanes = scratch.integers[:n_data], scratch.integers[n_data:]
    sums, registers = scratch.floats[: outputs * TILE], scratch.floats[outputs * TILE :]
    moving = (len(w) + len(tangent)) // TILE
    for step in range(batches.steps):
        _group_by_sample(batches, step, ends, lanes)
        begin = 0
        for sample in range(n_data):
            while begin < ends[sample]:
                count = min(TILE, ends[sample] - begin)  # with replacement, a lane can be listed many times
                for c in range(moving):
                    source = w[c * TILE :] if c < data.d else tangent[(c - data.d) * TILE :]
                    for i in range(count):
                        store(registers, c * TILE + i, load(source, item(lanes, begin + i), 1))
                _interpret(data, sample, registers, count)
                for c in range(moving):
                    result = data.outputs[sample, c] * TILE
                    for i in range(count):
                        at = c * TILE + item(lanes, begin + i)
                        store(sums, at, load(sums, at, 1) + load(registers, result + i, 1))
                begin += count
        for c in range(moving):
            target = w[c * TILE :] if c < data.d else tangent[(c - data.d) * TILE :]
            for i in range(0, batches.chains, LANES):
                store(
                    target, i, fma(-etas[step] / batches.size, load(sums, c * TILE + i, LANES), load(target, i, LANES))
                )
                store(sums, c * TILE + i, splat(0.0, LANES))
