"""Each family's per-sample gradients in floating point: all that the chain engine knows of a problem."""

from dataclasses import dataclass

import numpy as np
import sympy
from numpy.typing import NDArray

from boundcheck.arithmetic.intervals import EPSILON, Floats


def scale_of_error(error: float) -> float:
    """What a `gradient_scale` must add, if the coefficients' floats move a gradient by up to `error`.

    A step's rounding is taken to be at least 32·ε times the scale.
    """
    return error / (32 * EPSILON)


@dataclass(frozen=True, eq=False)
class AffineGradients:
    """∇f_j(w) = hessians[j] @ w − offsets[j], with symmetric hessians of shape (n, d, d)."""

    hessians: Floats
    offsets: Floats


@dataclass(frozen=True, eq=False)
class RidgeGradients:
    """∇f_j(w) = (features[j] @ w − targets[j]) · features[j] + l2 · w."""

    features: Floats
    targets: Floats
    l2: float


@dataclass(frozen=True, eq=False)
class SoftmaxGradients:
    """Cross-entropy plus ½·l2·|w|², where w.reshape(classes, −1) has one row of weights per class."""

    features: Floats
    labels: NDArray[np.int64]
    classes: int
    l2: float


@dataclass(frozen=True, eq=False)
class PolynomialGradients:
    """Separable losses: ∂f_j/∂w_c = Σ_p coefficients[j, c, p] · w_c^p."""

    coefficients: Floats


@dataclass(frozen=True, eq=False)
class FormulaGradients:
    """∂f_j/∂w_c = partials[j][c], a SymPy expression in the real symbols `variables`."""

    variables: tuple[sympy.Symbol, ...]
    partials: tuple[tuple[sympy.Expr, ...], ...]


Gradients = AffineGradients | RidgeGradients | SoftmaxGradients | PolynomialGradients | FormulaGradients
