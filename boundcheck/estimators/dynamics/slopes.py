"""Separable losses along one coordinate, in plain floats: far quicker than intervals, and with no guarantee."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import sympy

from boundcheck.formula.evaluator import OPERATIONS, evaluate, fold
from boundcheck.problems.gradients import AffineGradients, FormulaGradients, PolynomialGradients, RidgeGradients
from boundcheck.problems.losses import Losses

Slope = Callable[[Any], Any]  # of a number or an array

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


def batch_slopes(losses: Losses, coordinate: int, batches: Sequence[Sequence[int]]) -> list[Slope]:
    """The derivative of each batch's mean loss."""
    match gradients := losses.gradients:
        case FormulaGradients():
            x = gradients.variables[coordinate]
            partials = [row[coordinate] for row in gradients.partials]
            return [_of_formula(sympy.Add(*(partials[j] / len(batch) for j in batch)), x) for batch in batches]
        case PolynomialGradients():
            table = gradients.coefficients[:, coordinate, ::-1]
        case AffineGradients():
            table = np.column_stack([gradients.hessians[:, coordinate, coordinate], -gradients.offsets[:, coordinate]])
        case RidgeGradients():
            column = gradients.features[:, coordinate]
            table = np.column_stack([column**2 + gradients.l2, -gradients.targets * column])
        case _:
            raise TypeError("these losses are never separable")
    return [partial(_horner, table[list(batch)].mean(axis=0).tolist()) for batch in batches]


def _horner(coefficients: list[float], x: Any) -> Any:
    return reduce(lambda total, coefficient: total * x + coefficient, coefficients, x * 0)


def _of_formula(formula: sympy.Expr, variable: sympy.Symbol) -> Slope:
    """Any other variable in it cancels, and is taken as 0."""
    known: dict[sympy.Basic, Any] = {
        number: float(number) for number in formula.atoms(sympy.Number, sympy.NumberSymbol)
    }
    known |= dict.fromkeys(formula.free_symbols, 0.0) | {sympy.true: True, sympy.false: False}
    return lambda x: evaluate(formula, (known | {variable: x}).get, _FLOATS) + x * 0
