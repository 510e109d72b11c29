"""Chains on a decaying schedule. No finite run settles an almost sure limit, so all of this is an estimate."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from boundcheck.arithmetic.arrays import floats
from boundcheck.arithmetic.intervals import Floats
from boundcheck.checks.result import finite
from boundcheck.engine.chains import State, advance, start, step_cost
from boundcheck.errors import BoundcheckError
from boundcheck.problems.losses import Losses
from boundcheck.problems.problem import Problem

MOST_ENTRIES = 1 << 22  # chains × d
_USUAL_STEPS = 1 << 16
_USUAL_WORK, _MOST_WORK = 1e9, 1e12  # nanoseconds, by step_cost
_HESSIAN_WORK, _LARGEST_HESSIAN = 2e9, 500
_CHECKPOINTS, _FITTED = 10, 4
_NEAR = 0.1  # a Newton step, as a share of 1 + |w|


@dataclass(frozen=True)
class Checkpoint:
    """Medians over the chains that have not overflowed."""

    k: int
    F: float | None
    gradient: float | None  # |∇F(w_k)|
    movement: float | None  # |w_k − w_(k/2)|
    averaged_gradient: float | None  # |∇F| at the mean of w_0 to w_(k−1)


@dataclass(frozen=True)
class Runs:
    """A rate r says that |∇F| falls like k^(−r), as does the distance to a non-degenerate critical point."""

    chains: int
    steps: int
    diverged: int
    checkpoints: tuple[Checkpoint, ...]
    ends: dict[str, int]  # how many chains end near each kind of point
    iterate_rate: float | None
    averaged_rate: float | None
    evidence: str = "estimate"


@np.errstate(all="ignore")
def run_chains(problem: Problem, gamma: float, scale: float, chains: int, seed: int) -> Runs:
    steps, losses = _length(problem, chains), problem.losses
    state, checkpoints = start(floats(problem.w0.array), chains, average=True), []

    def advanced(old: State, k: int) -> State:
        return advance(
            losses.gradients, old, k - old.step, eta=lambda ks: scale * ks**-gamma, batch=problem.batch, seed=seed
        )

    stops = sorted({steps >> halvings for halvings in range(_CHECKPOINTS)} - {0})
    state = advanced(state, stops[0] // 2)
    for k in stops:
        earlier, state = state, advanced(state, k)
        checkpoints.append(_checkpoint(losses, earlier, state))
    alive, last = _alive(state), checkpoints[-_FITTED:]
    return Runs(
        chains,
        steps,
        diverged=int((~alive).sum()),
        checkpoints=tuple(checkpoints),
        ends=_ends(losses, state.w[alive]),
        iterate_rate=_rate([each.gradient for each in last]),
        averaged_rate=_rate([each.averaged_gradient for each in last]),
    )


def _length(problem: Problem, chains: int) -> int:
    if chains * problem.d > MOST_ENTRIES:
        raise BoundcheckError(f"chains × d is {chains * problem.d:,}, and the limit is {MOST_ENTRIES:,}")
    cost = chains * step_cost(problem.losses.gradients, problem.batch)
    if problem.settings.get("steps") is None:
        return max(100, min(_USUAL_STEPS, int(_USUAL_WORK / cost)))
    if problem.steps * cost > _MOST_WORK:
        raise BoundcheckError(f"steps is {problem.steps:,}, and {chains:,} chains may take {int(_MOST_WORK / cost):,}")
    return problem.steps


def _alive(state: State) -> NDArray[np.bool_]:
    return np.asarray((np.abs(state.w) < 1e100).all(axis=1))


def _checkpoint(losses: Losses, earlier: State, state: State) -> Checkpoint:
    assert state.total is not None
    if not (alive := _alive(state)).any():
        return Checkpoint(state.step, None, None, None, None)
    w, average = state.w[alive], state.total[alive] / state.step
    vectors = losses.gradient(w), w - earlier.w[alive], losses.gradient(average)
    columns = floats(losses.loss(w)), *(np.linalg.norm(floats(vector), axis=1) for vector in vectors)
    return Checkpoint(state.step, *(finite(float(np.median(column))) for column in columns))


def _rate(sizes: list[float | None]) -> float | None:
    """The slope against log k, for sizes at steps that double."""
    if len(sizes) < _FITTED or not all(sizes):
        return None
    return finite(-float(np.polyfit(np.arange(_FITTED), np.log2(np.array(sizes, float)), 1)[0]))


def _ends(losses: Losses, points: Floats) -> dict[str, int]:
    cost = 2 * losses.d * losses.n_data * losses.sample_cost + losses.d**3 + 1e6
    examined = points[: int(_HESSIAN_WORK / cost) if losses.d <= _LARGEST_HESSIAN else 0]
    kinds = Counter(_nearby(losses, point) for point in examined)
    return dict(kinds + Counter({"not examined": len(points) - len(examined)}))


def _nearby(losses: Losses, point: Floats) -> str:
    """The kind of critical point that a short Newton step leads to."""
    size = 1 + float(np.linalg.norm(point))
    offsets = 1e-5 * size * np.eye(losses.d)
    slopes = floats(losses.gradient(np.vstack([point, point + offsets, point - offsets])))
    slope, hessian = slopes[0], np.subtract(*np.split(slopes[1:], 2)) / (2e-5 * size)
    if not np.isfinite(slopes).all():
        return "no critical point"
    bends, axes = np.linalg.eigh(hessian / 2 + hessian.T / 2)
    curved = np.abs(bends) > 1e-7 * max(1, np.abs(bends).max())
    step = axes[:, curved] @ (slope @ axes[:, curved] / bends[curved])
    left = np.linalg.norm(floats(losses.gradient((point - step)[None])))
    if not (np.linalg.norm(step) <= _NEAR * size and left <= np.linalg.norm(slope) / 2 + 1e-12):
        return "no critical point"
    if (bends[curved] < 0).any():
        return "maximum" if (curved & (bends < 0)).all() else "saddle"
    # At a degenerate point, such as that of x^3, Newton's step leaves a quarter of the gradient or more.
    return "minimum" if curved.all() and left <= np.linalg.norm(slope) / 5 + 1e-12 else "degenerate point"
