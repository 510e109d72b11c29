"""Which kernel runs a problem, and roughly what a step costs."""

from weakref import WeakKeyDictionary

import numpy as np

from boundcheck.engine.draws import SMALL_BATCH
from boundcheck.engine.families import affine, formula, polynomial, ridge, softmax
from boundcheck.engine.families.linear import is_narrow
from boundcheck.engine.formulas import program
from boundcheck.engine.kernel import TILE, Kernel, round_up
from boundcheck.engine.simd import LANES, SMALL_TABLE
from boundcheck.engine.tables import side_by_side
from boundcheck.problems.gradients import (
    AffineGradients,
    FormulaGradients,
    Gradients,
    PolynomialGradients,
    RidgeGradients,
    SoftmaxGradients,
)

WORTH_COMPILING = 1e9  # nanoseconds, by step_cost; about what compiling takes
_HUGE_BATCH = 2**16  # the draws of a full tile would take too much memory

_KERNELS: WeakKeyDictionary[Gradients, dict[tuple[int, bool], tuple[Kernel, float]]] = WeakKeyDictionary()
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


def kernel_for(gradients: Gradients, chains: int, batch: int = 1, tangent: bool = False, cost: float = 0) -> Kernel:
    """Prepared once, and kept as long as `gradients` lives. `cost` is that of one chain in the work ahead."""
    width = _width(gradients, chains, batch)
    tangent = tangent and isinstance(gradients, FormulaGradients)  # the other kernels serve either way
    known = _KERNELS.setdefault(gradients, {})
    kernel, spent = known.get((width, tangent)) or (_prepare(gradients, width, tangent), 0)
    spent += cost * round_up(chains, width)
    if kernel.faster and spent >= WORTH_COMPILING:
        kernel = kernel.faster()
    known[width, tangent] = kernel, spent
    return kernel


def _width(gradients: Gradients, chains: int, batch: int) -> int:
    """How many chains lie side by side in the lanes. It changes the speed, and never a result."""
    n_data, d = sizes(gradients)
    match gradients:
        case AffineGradients() if d > 1:
            return TILE if (d <= 4 and chains > LANES) or (side_by_side(n_data) and chains >= 2 * TILE) else 1
        case PolynomialGradients() if chains * round_up(d) < LANES * d:
            return 1
        case RidgeGradients() | SoftmaxGradients() if not is_narrow(*gradients.features.shape):
            return 1
    return LANES if chains <= 2 * LANES or batch > _HUGE_BATCH else TILE


def _prepare(gradients: Gradients, width: int, tangent: bool) -> Kernel:
    match gradients:
        case AffineGradients() if sizes(gradients)[1] == 1:
            return polynomial.prepare(np.stack([-gradients.offsets, gradients.hessians[:, 0]], axis=2), width)
        case AffineGradients():
            return affine.prepare(gradients, width)
        case RidgeGradients():
            return ridge.prepare(gradients, width)
        case SoftmaxGradients():
            return softmax.prepare(gradients, width)
        case PolynomialGradients():
            return polynomial.prepare(gradients.coefficients, width)
        case FormulaGradients():
            return formula.prepare(gradients, width, tangent)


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
        _FORMULA_COSTS[gradients] = program.cost(formula.program_of(gradients, tangent=False).pruned())
    return _FORMULA_COSTS[gradients]
