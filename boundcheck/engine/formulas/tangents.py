"""The derivative of a program along a direction, wherever there is one: jumps count as 0."""

from boundcheck.engine.formulas.program import Op, Program


def differentiate(program: Program, d: int) -> list[int]:
    """The register of each register's change. The direction is the inputs from `d` on."""
    changes: list[int] = []
    emit, zero = program.emit, program.zero
    for (op, index, a, b, c), result in list(program.lines.items()):
        if op <= Op.OUTPUT:
            change = emit(Op.INPUT, index=d + index) if op == Op.INPUT else zero
        elif changes[a] == changes[b] == changes[c] == zero:
            change = zero
        elif op == Op.SELECT:
            change = emit(Op.SELECT, a, changes[b], changes[c])
        elif op in (Op.MIN, Op.MAX):
            mean = emit(Op.MUL, program.number(0.5), emit(Op.ADD, changes[a], changes[b]))
            chosen = emit(Op.SELECT, emit(Op.EQUAL, result, a), changes[a], changes[b])
            change = emit(Op.SELECT, emit(Op.EQUAL, a, b), mean, chosen)
        else:
            slopes = zip(_slopes(program, Op(op), a, b, result), (changes[a], changes[b], changes[c]), strict=False)
            change = program.dot([(slope, moved) for slope, moved in slopes if moved != zero])
        changes.append(change)
    return changes


def _slopes(program: Program, op: Op, a: int, b: int, result: int) -> list[int]:
    """The derivative of an operation in each of its arguments."""
    emit, one = program.emit, program.one

    def minus(register: int) -> int:
        return emit(Op.MUL, program.number(-1.0), register)

    match op:
        case Op.ADD:
            return [one, one]
        case Op.MUL | Op.FMA:
            return [b, a, one]
        case Op.DIV:
            return [emit(Op.DIV, one, b), minus(emit(Op.DIV, result, b))]
        case Op.POW:
            lower = emit(Op.POW, a, emit(Op.ADD, b, program.number(-1.0)))
            return [emit(Op.MUL, b, lower), emit(Op.MUL, result, emit(Op.LOG, a))]
        case Op.ABS:
            return [emit(Op.SIGN, a)]
        case Op.SQRT:
            return [emit(Op.DIV, program.number(0.5), result)]
        case Op.EXP:
            return [result]
        case Op.LOG:
            return [emit(Op.DIV, one, a)]
        case Op.SIN:
            return [emit(Op.COS, a)]
        case Op.COS:
            return [minus(emit(Op.SIN, a))]
        case Op.TAN:
            return [emit(Op.FMA, result, result, one)]
        case Op.SINH:
            return [emit(Op.COSH, a)]
        case Op.COSH:
            return [emit(Op.SINH, a)]
        case Op.TANH:
            return [emit(Op.FMA, minus(result), result, one)]
        case Op.ATAN:
            return [emit(Op.DIV, one, emit(Op.FMA, a, a, one))]
        case _:
            return []
