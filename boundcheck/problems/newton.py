"""Finding a convex function's minimiser in floats. The caller bounds the error from the gradient that is left."""

from collections.abc import Callable

import numpy as np

from boundcheck.arithmetic.intervals import Floats
from boundcheck.problems.losses import Losses

HessianAt = Callable[[Floats], Callable[[Floats], Floats]]


@np.errstate(all="ignore")
def descend(losses: Losses, hessian_at: HessianAt, point: Floats) -> Floats:
    """Damped Newton steps, continued by the gradient's size once the loss is flat to rounding."""
    from scipy.sparse.linalg import LinearOperator, cg

    def probe(at: Floats) -> tuple[float, Floats]:
        return float(losses.loss(at[None])[0]), losses.gradient(at[None])[0]

    loss, gradient = probe(point)
    first = damping = float(np.linalg.norm(gradient))
    for _ in range(200):
        size, times = float(np.linalg.norm(gradient)), hessian_at(point)
        if not size > 1e-15 * first:
            break
        damped = LinearOperator((losses.d,) * 2, lambda v, times=times, by=damping: times(v) + by * v, dtype=float)
        trial = point - cg(damped, gradient, rtol=min(0.1, max(size / first, 1e-8)), maxiter=500)[0]
        trial_loss, trial_gradient = probe(trial)
        flat = abs(trial_loss - loss) <= 1e-13 * abs(loss)
        if np.linalg.norm(trial_gradient) < 0.99 * size if flat else trial_loss < loss:
            point, loss, gradient, damping = trial, trial_loss, trial_gradient, damping / 10
        elif flat:
            break
        else:
            damping *= 10
    return point
