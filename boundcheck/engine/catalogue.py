"""Which kernel runs a problem, and roughly what a step costs."""

from weakref import WeakKeyDictionary

import numpy as np
import sympy

from boundcheck.engine.draws import SMALL_BATCH
from boundcheck.engine.families import affine, formula, polynomial, ridge, softmax
from boundcheck.engine.families.linear import is_narrow
from boundcheck.engine.kernel import Kernel, round_up
from boundcheck.engine.simd import SMALL_TABLE
from boundcheck.problems.gradients import (
    AffineGradients,
    FormulaGradients,
    Gradients,
    PolynomialGradients,
    RidgeGradients,
    SoftmaxGradients,
)

_KERNELS: WeakKeyDictionary[Gradients, dict[bool, Kernel]] = WeakKeyDictionary()
_FORMULA_COSTS: WeakKeyDictionary[FormulaGradients, float] = WeakKeyDictionary()


def sizes(gradients: Gradients) -> tuple[int, int]:
    """n_data and d."""
    match gradients:
        case AffineGradients():
            return gradients.offsets.shape[0], gradients.offsets.shape[1]
        case RidgeGradients():
            return gradients.features.shape[0], gradients.features.shape[1]
        case SoftmaxGradients():
            return gradients.features.shape[0], gradients.classes * gradients.features.shape[1]
        case PolynomialGradients():
            return gradients.coefficients.shape[0], gradients.coefficients.shape[1]
        case FormulaGradients():
            return len(gradients.partials), len(gradients.variables)


def kernel_for(gradients: Gradients, tangent: bool) -> Kernel:
    """Prepared once, and kept as long as `gradients` lives."""
    tangent = tangent and isinstance(gradients, FormulaGradients)  # the other kernels serve either way
    known = _KERNELS.setdefault(gradients, {})
    if tangent not in known:
        known[tangent] = _prepare(gradients, tangent)
    return known[tangent]


def _prepare(gradients: Gradients, tangent: bool) -> Kernel:
    match gradients:
        case AffineGradients() if sizes(gradients)[1] == 1:
            return polynomial.prepare(np.stack([-gradients.offsets, gradients.hessians[:, 0]], axis=2))
        case AffineGradients():
            return affine.prepare(gradients)
        case RidgeGradients():
            return ridge.prepare(gradients)
        case SoftmaxGradients():
            return softmax.prepare(gradients)
        case PolynomialGradients():
            return polynomial.prepare(gradients.coefficients)
        case FormulaGradients():
            return formula.prepare(gradients, tangent)


def step_cost(gradients: Gradients, batch: int) -> float:
    """The rough nanoseconds that one step of one chain takes on one core. It is a formula, never a timing."""
    n_data, d = sizes(gradients)
    per_entry = 0.1 if n_data <= SMALL_TABLE else 0.3
    match gradients:
        case AffineGradients():
            per_sample = 2 * per_entry if d == 1 else 0.09 * round_up(d, 4) * (d + 1)
        case RidgeGradients():
            per_sample = _linear_cost(n_data, d, 1)
        case SoftmaxGradients():
            per_sample = _linear_cost(n_data, d // gradients.classes, gradients.classes)
        case PolynomialGradients():
            per_sample = per_entry * d * gradients.coefficients.shape[2]
        case FormulaGradients():
            per_sample = _formula_cost(gradients)
    return batch * (per_sample + (0.3 if batch <= SMALL_BATCH else 4))


def _linear_cost(n_data: int, features: int, outputs: int) -> float:
    reading = features * (0.2 if n_data * features < 2**20 else 0.7)  # from cache, or from memory
    return reading + outputs * (1 + 0.12 * features) + (0 if is_narrow(n_data, features) else 5)


def _formula_cost(gradients: FormulaGradients) -> float:
    if gradients not in _FORMULA_COSTS:
        n_data, d = sizes(gradients)
        nodes = [node for row in gradients.partials for p in row for node in sympy.preorder_traversal(p)]
        calls = sum(node.is_Function or (node.is_Pow and not node.exp.is_Integer) for node in nodes)
        interpreting = 0.1 + min(1, n_data / formula.TILE)
        _FORMULA_COSTS[gradients] = 3 + 2 * d + (interpreting * len(nodes) + 12 * calls) / n_data
    return _FORMULA_COSTS[gradients]
