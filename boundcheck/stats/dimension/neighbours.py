"""Spanning trees of many points in few dimensions, along the edges from each point to its nearest neighbours.

Such a tree misses a few of the minimum tree's longest edges, which the fit leaves out anyway.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial import KDTree

from boundcheck.arithmetic.intervals import Floats
from boundcheck.stats.dimension.cloud import TINY
from boundcheck.stats.rows import Indices, Rows

NEIGHBOURS = 10


class NeighbourGraph:
    def __init__(self, points: Rows, rows: Indices) -> None:
        self.points: Floats = points[rows].astype(np.float64)

    def edges(self, samples: Indices) -> Floats:
        edges = np.zeros((len(samples), samples.shape[1] - 1))  # a point that is drawn twice leaves a 0
        for tree, sample in zip(edges, samples, strict=True):
            found = _edges(self.points[np.flatnonzero(np.bincount(sample))])
            tree[: len(found)] = found
        return edges

    def two_nearest(self, sample: Indices, count: int) -> tuple[Floats, Indices]:
        lengths, nearest = KDTree(self.points[sample]).query(self.points[sample[:count]], [2, 3])
        return np.asarray(lengths), sample[np.asarray(nearest)[:, 0]]

    def apart(self, radius: float) -> Indices:
        kept = np.arange(len(self.points))
        while True:  # a group that is larger than a neighbourhood takes several rounds
            near = KDTree(self.points[kept]).query(self.points[kept], NEIGHBOURS, distance_upper_bound=radius)[1]
            is_first = np.min(near, axis=1) >= np.arange(len(kept))
            if is_first.all():
                return kept
            kept = kept[is_first]


def _edges(points: Floats) -> Floats:
    """Where the neighbours leave islands, one point of each stands for it in a further tree."""
    count, degree = len(points), min(NEIGHBOURS, len(points) - 1)
    if count == 1:
        return np.zeros(0)
    search = KDTree(points, balanced_tree=False)
    lengths, ends = np.empty((count, degree)), np.empty((count, degree), dtype=np.int32)
    order = search.indices  # neighbours ask one after another, which halves the time
    lengths[order], ends[order] = search.query(points[order], range(2, degree + 2))
    starts = np.arange(count + 1, dtype=np.int32) * degree
    graph = csr_array((np.maximum(lengths, TINY).ravel(), ends.ravel(), starts), shape=(count, count))
    forest = minimum_spanning_tree(graph, overwrite=True)
    islands = connected_components(forest, directed=False)[1]
    return np.concatenate([forest.data, _edges(points[np.unique(islands, return_index=True)[1]])])
