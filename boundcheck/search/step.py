"""The step sizes that the hypotheses allow on each problem of a population, however narrow their range."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy

from boundcheck.arithmetic.intervals import Floats, Mask
from boundcheck.search.construction import residual
from boundcheck.search.float_evaluator import FloatEvaluator

TableAt = Callable[[Floats], FloatEvaluator]  # for step sizes laid along the second axis

_GRID = np.unique(np.r_[np.geomspace(1e-6, 1, 16), np.linspace(0, 1, 33)[1:]]).reshape(1, -1, 1, 1)
_FINE = np.linspace(0, 1, 33).reshape(1, -1, 1, 1)


def admissible_steps(relations: list[sympy.Basic], table_at: TableAt, usual: Floats) -> tuple[Floats, Floats]:
    """The ends of the range. Where no hypothesis gives an upper one, it is the `usual` longest step."""
    low, high, curved = 0 * usual, np.full_like(usual, np.inf), []
    probe = table_at(usual * np.array([0.25, 0.5, 1]).reshape(1, 3, 1, 1))
    for relation in relations:
        first, second, third = np.split(residual(relation, probe) + 0 * usual, 3, axis=1)
        if (np.abs(third - 3 * second + 2 * first) > 1e-9 * (np.abs(first) + np.abs(third))).any():
            curved.append(relation)
            continue
        slope = (third - first) / (0.75 * usual)
        root, equality = usual - third / slope, relation.rel_op == "=="
        root = np.where(np.abs(root) < 1e-14 * usual, 0, root)  # it is 0 but for rounding
        high = np.minimum(high, root.min(axis=3, keepdims=True, where=(slope > 0) | equality, initial=np.inf))
        low = np.maximum(low, root.max(axis=3, keepdims=True, where=(slope < 0) | equality, initial=0))
    high = np.where(high < np.inf, high, np.maximum(usual, 4 * low))
    for relation in curved:
        low, high = _narrowed(relation, table_at, low, high)
    return low, high


def _narrowed(relation: sympy.Basic, table_at: TableAt, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """To the first run of a grid on which the relation holds, with each end sharpened on finer grids."""

    def holds(steps: Floats) -> Mask:
        return np.asarray(residual(relation, table_at(steps)).max(axis=3, keepdims=True) <= 0)

    def sharpened(inside: Floats, outside: Floats) -> Floats:
        for _ in range(3 if (inside != outside).any() else 0):
            steps = inside + (outside - inside) * _FINE
            last = np.maximum(np.cumprod(holds(steps) == holds(inside), axis=1).sum(axis=1, keepdims=True) - 1, 0)
            inside, outside = (np.take_along_axis(steps, np.minimum(i, 32), 1) for i in (last, last + 1))
        return inside

    grid = low + (high - low) * _GRID
    met, count = holds(grid), _GRID.size
    met = met == met[:, :1] if relation.rel_op == "==" else met
    first = met.argmax(axis=1)[:, None]
    last = (np.cumprod(met | (np.arange(count).reshape(_GRID.shape) < first), axis=1).sum(axis=1, keepdims=True)) - 1

    def at(index: Any) -> Floats:
        return np.take_along_axis(grid, np.clip(index, 0, count - 1), 1)

    top = sharpened(at(last), at(last + 1))
    return top if relation.rel_op == "==" else np.where(first > 0, sharpened(at(first), at(first - 1)), low), top
