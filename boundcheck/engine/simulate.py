"""Running a problem's chains from Python."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from boundcheck.algorithms.variants import BUILT_IN, require
from boundcheck.arithmetic.arrays import floats
from boundcheck.arithmetic.intervals import Floats
from boundcheck.engine.chains import ChainState, Schedule, advance, start
from boundcheck.errors import BoundcheckError
from boundcheck.problems import values
from boundcheck.problems.gradients import Gradients
from boundcheck.problems.problem import Problem

MOST_ENTRIES = 1 << 28


@dataclass(frozen=True)
class Run:
    """Where independent chains ended, a row for each. A chain that overflowed is infinite, never NaN.

    Attributes:
        w: the last iterate, an array (chains, d).
        v: that of a second chain on the same batches, if the problem has `v0`.
        average: the mean of w over steps 0 to steps − 1, if it was asked for.
        lyapunov: each chain's estimate of the top Lyapunov exponent, if it was asked for.
        diverged: which chains overflowed.

    Example:
        >>> run = simulate(Quadratic([1, 3], [0, 1], eta=0.25), chains=8, steps=5)
        >>> run.w.shape, bool(run.diverged.any())
        ((8, 1), False)
    """

    w: Floats
    v: Floats | None
    average: Floats | None
    lyapunov: Floats | None
    diverged: NDArray[np.bool_]


class Stepping(TypedDict):
    """The keywords of `chains.advance` that say how a step is taken."""

    eta: float | Schedule
    batch: int | Schedule
    replacement: bool
    probabilities: Floats | None
    noise: float | Schedule
    noise_moments: float | None
    momentum: float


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
    """Run many independent chains of SGD from the problem's start, in float64.

    Args:
        problem: the losses, and how SGD is run on them.
        chains: how many chains to run.
        steps: how many steps each one takes. By default it is `problem.steps`.
        seed: fixes the batches, the noise and a random start.
        average: whether to keep each chain's average iterate.
        lyapunov: whether to estimate the top Lyapunov exponent along each chain.
        workers: the number of threads, by default one for each core. The result does not depend on it.

    Returns:
        A `Run`, whose arrays have a row for each chain.

    Raises:
        BoundcheckError: if a count is not a positive whole number, or chains × d is above 2^28.

    Example:
        >>> problem = Quadratic([1, 3], [0, 1], eta=0.25)
        >>> run = simulate(problem, chains=4096, steps=100)
        >>> bool(abs(run.w.mean() - 3 / 4) < 0.02)  # the chains scatter round the minimiser
        True
    """
    chains, seed = values.count(chains, "chains"), values.count(seed, "seed", least=0)
    steps = problem.steps if steps is None else values.count(steps, "steps")
    if chains * problem.d > MOST_ENTRIES:
        raise BoundcheckError(f"chains × d is {chains * problem.d:,}, and the limit is {MOST_ENTRIES:,}")
    v0 = None if problem.v0 is None else floats(problem.v0.array)
    state = begin(problem, chains, seed=seed, v0=v0, average=average, lyapunov=lyapunov)
    state = carry_on(problem, state, steps, seed=seed, workers=workers)
    return Run(
        w=_without_nan(state.w),
        v=None if state.v is None else _without_nan(state.v),
        average=None if state.total is None else _without_nan(state.total / steps),
        lyapunov=_without_nan(state.lyapunov) if lyapunov else None,
        diverged=np.asarray(~np.isfinite(state.w).all(axis=1)),
    )


def begin(
    problem: Problem,
    chains: int,
    *,
    seed: int = 0,
    first: int = 0,
    v0: Floats | None = None,
    average: bool = False,
    lyapunov: bool = False,
) -> ChainState:
    """Chains at the problem's start. The keywords are those of `chains.start`."""
    w0, spread = floats(problem.w0.array), float(problem.method.w0_spread)
    return start(w0, chains, first=first, v0=v0, average=average, lyapunov=lyapunov, spread=spread, seed=seed)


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


def stepping(problem: Problem) -> Stepping:
    """The kernels have the built-in rules compiled in. Raises `Unknown` for any other."""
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
