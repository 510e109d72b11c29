"""A curve's derivative in plain floats: far quicker than intervals, and with no guarantee."""

from functools import lru_cache
from typing import Protocol, TypeVar

import numpy as np
import sympy

from boundcheck.arithmetic.intervals import Floats
from boundcheck.formula.curve import RealFunction, X
from boundcheck.formula.evaluator import OPERATIONS, evaluate, fold
from boundcheck.formula.polynomial import Polynomial

Points = TypeVar("Points", float, Floats)


class Slope(Protocol):
    def __call__(self, x: Points, /) -> Points: ...


_FLOATS = {
    **{name: OPERATIONS[name] for name in ("Add", "Mul")},
    **{name: getattr(np, name) for name in ("atan", "cos", "cosh", "exp", "floor", "log", "sin", "sinh", "tan")},
    "tanh": np.tanh,
    "Pow": np.power,
    "Abs": np.abs,
    "ceiling": np.ceil,
    "min": fold(np.minimum),
    "max": fold(np.maximum),
    "where": np.where,
    "StrictLessThan": np.less,
    "StrictGreaterThan": np.greater,
    "LessThan": np.less_equal,
    "GreaterThan": np.greater_equal,
    "Equality": np.equal,
    "Unequality": np.not_equal,
    "And": fold(np.logical_and),
    "Or": fold(np.logical_or),
    "Not": np.logical_not,
}


@lru_cache(maxsize=4096)
def slope_of(curve: RealFunction) -> Slope:
    if isinstance(slope := curve.derivative, Polynomial):
        coefficients = [float(coefficient) for coefficient in slope.coefficients]

        def by_horner(x: Points) -> Points:
            total = x * 0
            for coefficient in coefficients:
                total = total * x + coefficient
            return total

        return by_horner
    known: dict[sympy.Basic, object] = {n: float(n) for n in slope.expression.atoms(sympy.Number, sympy.NumberSymbol)}
    known |= {sympy.true: True, sympy.false: False}
    return lambda x: evaluate(slope.expression, (known | {X: x}).get, _FLOATS) + x * 0
