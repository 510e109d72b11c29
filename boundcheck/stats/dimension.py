"""The persistent-homology dimension of a cloud, from the edges of its minimum spanning trees.

Among n points of a set of dimension D, the edges shrink like n^(-1/D). The usual fit, of log Σ|e|^a against log n,
returns a whenever D < a. This one is its limit as a → 0, the mean of log|e|, which has no such floor.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boundcheck.errors import BoundcheckError

Floats = NDArray[np.float64]

MIN_POINTS = 100
MAX_POINTS = 4096  # of a larger cloud, a random part is used: the distances take n² floats
HALVINGS = 4
SMALLEST_TREE = 25
KEPT_EDGES = 0.8  # the longest edges feel the outliers and the gaps of the set
BRIDGE_RATIO = 20
POINTS_PER_CLUSTER = 16
ROUNDING = 4 * np.finfo(np.float64).eps
NEAR_ROUNDING = 100
MOST_LOST = 0.3  # of a tree's edges, to rounding
TINY = np.finfo(np.float64).tiny


def fit_dimension(points: Floats, *, seed: int = 0) -> float:
    """The dimension of an (N, d) cloud, between 0 and d. An estimate, biased low in high dimension.

    Repeated points count once, and a cloud that only repeats a few points has dimension 0.
    """
    points = _checked(points)
    rng = np.random.default_rng(seed)
    rows = list({point.tobytes(): row for row, point in enumerate(points)}.values())
    squares, blur = _distances(points[rng.permutation(rows)[:MAX_POINTS]])
    is_first = (squares <= blur).argmax(axis=1) == np.arange(len(squares))
    distinct = int(is_first.sum())
    if distinct < MIN_POINTS and 2 * distinct <= len(points):
        return 0.0
    if distinct < len(squares):
        squares = squares[np.ix_(is_first, is_first)]

    largest, lost, floor = distinct, 0.0, np.log(NEAR_ROUNDING**2 * np.median(blur) + TINY) / 2
    trees = {largest: _sorted_log_edges(squares, largest, rng)}
    if distinct < 0.99 * min(len(points), MAX_POINTS) and (trees[largest] < floor).any():
        # A set this thin repeats points only because floats run out. They count, but their edges are not read.
        squares, _ = _distances(points[rng.permutation(len(points))[:MAX_POINTS]])
        largest, lost = 2 * len(squares), 1.0
        while lost > MOST_LOST and largest >= 2 * SMALLEST_TREE:
            largest //= 2
            trees = {largest: _sorted_log_edges(squares, largest, rng)}
            lost = float((trees[largest] < floor).mean())
        if lost > MOST_LOST:
            return 0.0

    sizes = [size for h in range(HALVINGS + 1) if (size := largest >> h) >= SMALLEST_TREE or h < 2]
    trees |= {size: _sorted_log_edges(squares, size, rng) for size in sizes[1:]}
    bridges = _count_bridges(trees[largest].mean(axis=0))
    sizes = sizes[:2] + [size for size in sizes[2:] if size >= POINTS_PER_CLUSTER * bridges]
    log_lengths = [trees[n][:, round(lost * (n - 1)) : round(KEPT_EDGES * (n - 1 - bridges))].mean() for n in sizes]
    slope = float(np.polyfit(np.log(sizes), log_lengths, 1)[0])
    return 1 / max(-slope, 1 / points.shape[1])


def _sorted_log_edges(squares: Floats, size: int, rng: np.random.Generator) -> Floats:
    """A row for each tree of this size. Every size shares out the same points, so that noise cancels in the slope."""
    samples = rng.permutation(len(squares))[: len(squares) // size * size].reshape(-1, size)
    return np.log(np.sort(_spanning_edges(squares, samples)) + TINY) / 2


def _count_bridges(log_edges: Floats) -> int:
    """How many of a tree's longest edges are far longer than all the rest: they join clusters, and never shrink."""
    longest_first = log_edges[::-1][: len(log_edges) // POINTS_PER_CLUSTER]
    jumps = np.flatnonzero(-np.diff(longest_first) > np.log(BRIDGE_RATIO))
    return int(jumps[-1]) + 1 if jumps.size else 0


def _checked(points: Floats) -> Floats:
    points = np.asarray(points, dtype=np.float64)
    if points.ndim != 2 or points.shape[1] == 0:
        raise BoundcheckError(f"A cloud has one point in each row, but this array has shape {points.shape}.")
    if (bad := np.flatnonzero(~np.isfinite(points).all(axis=1))).size:
        raise BoundcheckError(f"Row {bad[0] + 1} of the cloud is not finite ({bad.size} of {len(points)} rows in all).")
    if len(points) < MIN_POINTS and (len(points) < 2 or (points != points[0]).any()):
        raise BoundcheckError(f"A dimension needs at least {MIN_POINTS} points, but the cloud has {len(points)}.")
    return points


def _distances(points: Floats) -> tuple[Floats, Floats]:
    """Squared distances in arbitrary units, and for each point the square within which another is mere rounding."""
    points = points * (points != points[0]).any(axis=0)  # a constant coordinate has no rounding, however large it is
    points = np.ldexp(points, -np.frexp(np.abs(points).max())[1])  # exact, and keeps the squares in range
    return _squared_distances(points), ROUNDING**2 * np.einsum("ij,ij->i", points, points)


def _squared_distances(points: Floats) -> Floats:
    """By a Gram matrix. It cancels for close points far from the centre, so each such group is done again alone."""
    centred = points - points[0]
    squares: Floats = centred @ centred.T
    norms = squares.diagonal().copy()
    squares *= -2
    squares += norms
    squares += norms[:, None]
    inexact = squares < 2e-8 * norms
    np.fill_diagonal(inexact, False)
    for row in np.flatnonzero(inexact.any(axis=1)):
        if (neighbours := np.flatnonzero(inexact[row])).size:
            group = np.append(row, neighbours)
            block = np.ix_(group, group)
            squares[block] = _squared_distances(points[group])
            inexact[block] = False
    return squares


def _spanning_edges(weights: Floats, samples: NDArray[np.int64]) -> Floats:
    """The edge weights of the minimum spanning tree of each row of `samples`: Prim's method, on all rows at once."""
    trees = np.arange(len(samples))
    newest, outside = samples[:, 0], samples[:, 1:].copy()
    gaps = np.full(outside.shape, np.inf)  # from each outside point to its tree
    edges = np.empty(outside.shape)
    for last in reversed(range(outside.shape[1])):
        np.minimum(gaps, weights[newest[:, None], outside], out=gaps)
        nearest = gaps.argmin(axis=1)
        newest, edges[:, last] = outside[trees, nearest], gaps[trees, nearest]
        outside[trees, nearest], gaps[trees, nearest] = outside[:, last], gaps[:, last]
        outside, gaps = outside[:, :last], gaps[:, :last]
    return edges


@dataclass(frozen=True)
class Dimension:
    value: float
    low: float
    high: float
    points: int
    duplicates: int


def ph_dimension(points: ArrayLike, *, seed: int = 0, published: bool = False) -> Dimension:
    """The dimension of a cloud with a point in each row. `published` fits the total length, as Birdal et al. do."""
    cloud, rng = _checked(np.asarray(points)), np.random.default_rng(seed)
    distinct = len({point.tobytes() for point in cloud})
    fit = _published_fit if published else fit_dimension
    value = fit(cloud, seed=seed)
    halves = [half for _ in range(3) for half in np.array_split(rng.permutation(len(cloud)), 2)]
    spread = 2.6 * float(np.std([fit(cloud[half], seed=seed) for half in halves])) if len(cloud) >= 200 else value
    return Dimension(value, max(0.0, value - spread), value + spread, len(cloud), len(cloud) - distinct)


def _published_fit(points: Floats, *, seed: int) -> float:
    rng = np.random.default_rng(seed)
    squares, _ = _distances(points[rng.permutation(len(points))[:MAX_POINTS]])
    sizes = len(squares) * np.arange(4, 20) // 20
    totals = [np.sqrt(_spanning_edges(squares, rng.permutation(len(squares))[None, :size])).sum() for size in sizes]
    return 1 / (1 - float(np.polyfit(np.log(sizes), np.log(totals), 1)[0]))
