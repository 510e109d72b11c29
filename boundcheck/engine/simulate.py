"""Running a problem's chains from Python."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boundcheck.algorithms.variants import BUILT_IN, require
from boundcheck.arithmetic.arrays import floats
from boundcheck.arithmetic.intervals import Floats
from boundcheck.engine.chains import ChainState, advance, start
from boundcheck.errors import BoundcheckError
from boundcheck.problems import values
from boundcheck.problems.gradients import Gradients
from boundcheck.problems.problem import Problem

MOST_ENTRIES = 1 << 28


@dataclass(frozen=True)
class Run:
    """Where independent chains ended, a row for each. A chain that overflowed is infinite, never NaN."""

    w: Floats
    v: Floats | None  # the second chain, if the problem has `v0`
    average: Floats | None  # of w over steps 0 to steps − 1
    lyapunov: Floats | None
    diverged: NDArray[np.bool_]


def simulate(
    problem: Problem,
    *,
    chains: int = 1024,
    steps: int | None = None,
    seed: int = 0,
    average: bool = False,
    lyapunov: bool = False,
    workers: int | None = None,
) -> Run:
    """Run SGD from `w0`, by default for the problem's own number of steps.

    Example:
        simulate(problem, chains=4096, steps=1000, lyapunov=True).lyapunov.mean()
    """
    chains, seed = values.count(chains, "chains"), values.count(seed, "seed", least=0)
    steps = problem.steps if steps is None else values.count(steps, "steps")
    if chains * problem.d > MOST_ENTRIES:
        raise BoundcheckError(f"chains × d is {chains * problem.d:,}, and the limit is {MOST_ENTRIES:,}")
    state = begin(
        problem, chains, seed=seed, v0=problem.v0 and floats(problem.v0.array), average=average, lyapunov=lyapunov
    )
    state = carry_on(problem, state, steps, seed=seed, workers=workers)
    return Run(
        w=_without_nan(state.w),
        v=None if state.v is None else _without_nan(state.v),
        average=None if state.total is None else _without_nan(state.total / steps),
        lyapunov=_without_nan(state.lyapunov) if lyapunov else None,
        diverged=np.asarray(~np.isfinite(state.w).all(axis=1)),
    )


def begin(problem: Problem, chains: int, *, seed: int = 0, **tracked: Any) -> ChainState:
    """Chains at the problem's start. The other keywords are those of `chains.start`."""
    return start(floats(problem.w0.array), chains, spread=float(problem.method.w0_spread), seed=seed, **tracked)


def carry_on(
    problem: Problem,
    state: ChainState,
    steps: int,
    *,
    seed: int = 0,
    workers: int | None = None,
    gradients: Gradients | None = None,
) -> ChainState:
    """More steps by the problem's method, on its own gradients unless others are given."""
    return advance(gradients or problem.losses.gradients, state, steps, seed=seed, workers=workers, **stepping(problem))


def stepping(problem: Problem) -> dict[str, Any]:
    """The problem's method, as the keywords of `chains.advance`."""
    require(problem.variants, BUILT_IN, "the compiled engine")
    method = problem.method
    eta, noise = (each.floats if each.varies else float(each.fixed) for each in (method.eta, method.noise))
    return {
        "eta": eta,
        "batch": method.batch_sizes if method.batch.varies else problem.batch,
        "replacement": method.draws.replacement,
        "probabilities": None if method.draws.probabilities is None else floats(method.draws.probabilities),
        "noise": noise,
        "noise_moments": None if method.noise_moments is None else float(method.noise_moments),
        "momentum": float(method.momentum),
    }


def _without_nan(array: Floats) -> Floats:
    return np.where(np.isnan(array), np.inf, array)
