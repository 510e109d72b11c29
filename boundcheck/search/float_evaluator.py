"""A claim's formulas in plain floats, for many problems at once. Nothing here decides a verdict.

Every value is an array (problems, steps, chains, entries), with length 1 along what it does not depend on.
A number that has no value is NaN. A condition is 1 if true and 0 if false. One that compares a NaN is 1/2, so that
neither it nor its negation holds.
"""

import operator
from collections.abc import Callable, Mapping

import numpy as np
import sympy
from numpy.typing import ArrayLike

from boundcheck.arithmetic.intervals import Floats, Mask
from boundcheck.formula.evaluator import Operation, combine, fold

OPEN = 0.5
SLACK = 1e-10  # relative: an edge that is met exactly is met only this nearly in floats


def _along_entries(reduction: Operation) -> Operation:
    return lambda values: reduction(values, axis=-1, keepdims=True)


def _less(left: Floats, right: Floats) -> Floats:
    below = left < right - SLACK * np.minimum(np.abs(left) + np.abs(right), 1e300) - 1e-14 * (left * right == 0)
    return np.where(np.isnan(left - right), OPEN, below)


def _differ(left: Floats, right: Floats) -> Floats:
    return np.maximum(_less(left, right), _less(right, left))


def where(condition: Floats, if_true: Floats | float, if_false: Floats | float) -> Floats:
    return np.where(condition == OPEN, np.nan, np.where(condition, if_true, if_false))


def _power(base: Floats, exponent: Floats) -> Floats:
    """A division by 0 has no value. As an infinity of either sign it would meet hypotheses."""
    return np.where((base == 0) & (exponent < 0), np.nan, np.power(base, exponent))


def _median(values: Floats, weights: Floats) -> Floats:
    values, weights = np.broadcast_arrays(values, weights)
    below = ((values[..., None, :] <= values[..., None]) * weights[..., None, :]).sum(axis=-1)
    return np.asarray(
        values.min(
            axis=-1, keepdims=True, where=below >= (0.5 - 1e-9) * weights.sum(axis=-1, keepdims=True), initial=np.inf
        )
    )


def _binomial(n: Floats, k: Floats) -> Floats:
    from scipy.special import comb

    return np.asarray(comb(n, k))


OPERATIONS: Mapping[str, Operation] = {
    **{name: getattr(np, name) for name in ("cos", "cosh", "exp", "floor", "log", "sin", "sinh", "tan", "tanh")},
    **{f"list {name}": _along_entries(getattr(np, name)) for name in ("max", "mean", "min", "sum")},
    "list median": _median,
    "list mean by": lambda x, weights: _along_entries(np.sum)(x * weights) / _along_entries(np.sum)(0 * x + weights),
    "Add": fold(operator.add),
    "Mul": fold(operator.mul),
    "Pow": _power,
    "Abs": np.abs,
    "atan": np.arctan,
    "ceiling": np.ceil,
    "binomial": _binomial,
    "min": fold(np.minimum),
    "max": fold(np.maximum),
    "where": where,
    "norm": _along_entries(np.linalg.norm),
    "dot": lambda x, y: (x * y).sum(axis=-1, keepdims=True),
    "StrictLessThan": _less,
    "StrictGreaterThan": lambda left, right: _less(right, left),
    "LessThan": lambda left, right: 1 - _less(right, left),
    "GreaterThan": lambda left, right: 1 - _less(left, right),
    "Equality": lambda left, right: 1 - _differ(left, right),
    "Unequality": _differ,
    "And": fold(np.minimum),
    "Or": fold(np.maximum),
    "Not": lambda condition: 1 - condition,
}


def spread(values: ArrayLike) -> Floats:
    """One number, or one for each problem, or a row of entries for each problem."""
    array = np.asarray(values)
    return array.reshape(*(array.shape[:1] or (1,)), 1, 1, -1)


class FloatEvaluator:
    """A lazy table of values. `leaves` gives those of names, and of any other part that it knows."""

    def __init__(
        self, leaves: Callable[[sympy.Basic], Floats | None], operations: Mapping[str, Operation] = OPERATIONS
    ) -> None:
        self._leaves, self._operations = leaves, operations
        self._values: dict[sympy.Basic, Floats] = {}

    def __call__(self, tree: sympy.Basic) -> Floats:
        if tree not in self._values:
            value = spread(float(tree)) if tree.is_Rational or tree is sympy.pi else self._leaves(tree)
            self._values[tree] = combine(tree, self, self._operations) if value is None else value
        return self._values[tree]

    def holds(self, condition: sympy.Basic) -> Mask:
        """Where it is true of every entry: an array (problems, steps)."""
        return np.asarray((self(condition) == 1).all(axis=(2, 3)))
