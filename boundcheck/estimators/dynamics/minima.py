"""The critical points of F that points lie near, or descend to."""

import numpy as np
from numpy.typing import NDArray

from boundcheck.arithmetic.arrays import floats
from boundcheck.arithmetic.intervals import Floats
from boundcheck.engine.chains import advance, start, step_cost
from boundcheck.problems.losses import Losses

_NEAR = 0.1  # a Newton step, as a share of 1 + |w|
_DESCENT_WORK, _LONGEST_DESCENT = 2e8, 1 << 16
_ALONG = np.array([1 / 256, 1 / 64, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 5 / 8, 3 / 4, 7 / 8])
_MOST_GROUPS = 32

Indices = NDArray[np.intp]


def hessians(losses: Losses, points: Floats) -> Floats:
    """Of F, by central differences."""
    reach = 1e-5 * (1 + np.linalg.norm(points, axis=1))[:, None, None]
    offsets = reach * np.eye(losses.d)
    ahead, behind = (
        floats(losses.gradient((points[:, None] + shift).reshape(-1, losses.d))).reshape(offsets.shape)
        for shift in (offsets, -offsets)
    )
    slopes: Floats = (ahead - behind) / (4 * reach)
    return slopes + slopes.mT


def kind_of_point(losses: Losses, point: Floats) -> str:
    """The kind of critical point that a short Newton step leads to."""
    size = 1 + float(np.linalg.norm(point))
    slope, hessian = floats(losses.gradient(point[None]))[0], hessians(losses, point[None])[0]
    if not np.isfinite(slope).all():
        return "no critical point"
    if not np.isfinite(hessian).all():
        return "not examined"
    bends, axes = np.linalg.eigh(hessian)
    curved = np.abs(bends) > 1e-7 * max(1, np.abs(bends).max())
    step = axes[:, curved] @ (slope @ axes[:, curved] / bends[curved])
    left = np.linalg.norm(floats(losses.gradient((point - step)[None])))
    if not (np.linalg.norm(step) <= _NEAR * size and left <= np.linalg.norm(slope) / 2 + 1e-12):
        return "no critical point"
    if (bends[curved] < 0).any():
        return "maximum" if (curved & (bends < 0)).all() else "saddle"
    # At a degenerate point, such as that of x^3, Newton's step leaves a quarter of the gradient or more.
    return "minimum" if curved.all() and left <= np.linalg.norm(slope) / 5 + 1e-12 else "degenerate point"


def descended(losses: Losses, points: Floats, eta: float) -> Floats:
    """Where gradient descent on F takes each point, with a step short enough for the curvature that it meets."""
    state = start(points, len(points))
    affordable = _DESCENT_WORK / (len(points) * step_cost(losses.gradients, losses.n_data))
    while state.step < max(256, min(_LONGEST_DESCENT, affordable)):
        bends = np.linalg.norm(hessians(losses, state.w[:: 1 + len(points) // 64]), axis=(1, 2))
        steepest = float(bends[np.isfinite(bends)].max(initial=0))
        step = min(1 / max(steepest, 1e-300), eta * max(1, state.step))  # a flat start must not make it leap
        earlier, state = state, advance(losses.gradients, state, max(16, state.step), eta=step, batch=losses.n_data)
        if not (np.abs(state.w - earlier.w) > 1e-10 * (1 + np.abs(state.w))).any():
            break
    return state.w


def groups(losses: Losses, points: Floats, eta: float) -> tuple[Indices, bool]:
    """For each point at which descent ended, the index of the lowest in its basin, or −1 where F is no number.

    A curved valley of minima would fall into many basins. Then all points with one value of F form a basin instead,
    and the second answer is true.
    """
    heights = floats(losses.loss(points))
    order = np.argsort(np.where(np.isfinite(heights), heights, np.inf))[: np.isfinite(heights).sum()]
    leaders, left = np.full(len(points), -1), order
    for _ in range(_MOST_GROUPS):  # each takes the points that reach its lowest in a straight line, without rising
        if len(left):
            lines = points[left, None] + _ALONG[:, None] * (points[left[0]] - points[left, None])
            passes = floats(losses.loss(lines.reshape(-1, losses.d))).reshape(len(left), -1).max(axis=1)
            joined = (passes <= heights[left] + 1e-9 * np.abs(heights[left]) + 1e-14) | (left == left[0])
            leaders[left[joined]], left = left[0], left[~joined]
    if not len(left) and not _share_a_valley(losses, points[order[leaders[order] == order][:2]], eta):
        return leaders, False
    is_new = ~_are_level(heights[order], np.r_[-np.inf, heights[order]][:-1])
    leaders[order] = order[is_new][np.cumsum(is_new) - 1]
    return leaders, True


def _are_level(heights: Floats, others: Floats) -> NDArray[np.bool_]:
    return np.isclose(heights, others, rtol=1e-6, atol=1e-9)


def _share_a_valley(losses: Losses, pair: Floats, eta: float) -> bool:
    """Whether descent from halfway between two flat minima ends at a third, as low."""
    if len(pair) < 2 or any(kind_of_point(losses, point) != "degenerate point" for point in pair):
        return False
    between = descended(losses, pair.mean(axis=0)[None], eta)
    is_new = np.linalg.norm(pair - between, axis=1).min() > np.linalg.norm(pair[0] - pair[1]) / 4
    return bool(is_new and _are_level(floats(losses.loss(pair)), floats(losses.loss(between))).all())
