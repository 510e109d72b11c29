"""The persistent-homology dimension of a cloud, from the edges of its minimum spanning trees.

Among n points of a set of dimension D, the edges shrink like n^(-1/D). The usual fit, of log Σ|e|^a against log n,
returns a whenever D < a. This one is its limit as a → 0, the mean of log|e|, which has no such floor.
"""

import numpy as np
from numpy.typing import NDArray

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


def fit_dimension(points: Floats, *, seed: int = 0) -> float:
    """The dimension of an (N, d) cloud, between 0 and d. An estimate, biased low in high dimension.

    Repeated points count once, and a cloud that only repeats a few points has dimension 0.
    """
    points = _checked(points)
    rng = np.random.default_rng(seed)
    squares = _distinct_distances(points, rng)
    distinct = len(squares)
    if distinct < MIN_POINTS and 2 * distinct <= len(points):
        return 0.0

    sizes = [size for halvings in range(HALVINGS + 1) if (size := distinct >> halvings) >= SMALLEST_TREE]
    trees = {size: _sorted_log_edges(squares, size, rng) for size in sizes}
    bridges = _count_bridges(trees[distinct][0])
    sizes = sizes[:2] + [size for size in sizes[2:] if size >= POINTS_PER_CLUSTER * bridges]
    log_lengths = [trees[size][:, : round(KEPT_EDGES * (size - 1 - bridges))].mean() for size in sizes]
    slope = float(np.polyfit(np.log(sizes), log_lengths, 1)[0])
    return 1 / max(-slope, 1 / points.shape[1])


def _sorted_log_edges(squares: Floats, size: int, rng: np.random.Generator) -> Floats:
    """A row for each tree of this size. Every size shares out the same points, so that noise cancels in the slope."""
    samples = rng.permutation(len(squares))[: len(squares) // size * size].reshape(-1, size)
    return np.log(np.sort(_spanning_edges(squares, samples))) / 2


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


def _distinct_distances(points: Floats, rng: np.random.Generator) -> Floats:
    """Squared distances, in arbitrary units, between the points that differ by more than rounding."""
    rows = list({point.tobytes(): row for row, point in enumerate(points)}.values())
    points = points[rng.permutation(rows)[:MAX_POINTS]]
    points *= (points != points[0]).any(axis=0)  # a constant coordinate has no rounding, however large it is
    points = np.ldexp(points, -np.frexp(np.abs(points).max())[1])  # exact, and keeps the squares in range
    squares = _squared_distances(points)
    same = squares <= ROUNDING**2 * np.einsum("ij,ij->i", points, points)
    is_first = same.argmax(axis=1) == np.arange(len(points))
    return squares if is_first.all() else squares[np.ix_(is_first, is_first)]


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
