"""Two ways to read a typical edge from trees of several sizes. Among n points of dimension D it shrinks like n^(-1/D).

A fit of the power mean of |e|^a returns a whenever D < a. The published fit has a = 1. The default is the limit as
a → 0, the mean of log|e|, which has no such floor.
"""

from dataclasses import dataclass

import numpy as np

from boundcheck.arithmetic.intervals import Floats
from boundcheck.stats.dimension.trees import Trees

HALVINGS = 4
SMALLEST_TREE = 25
SMALLEST_RESAMPLED_TREE = 8
KEPT_EDGES = 0.8  # the longest edges feel the outliers and the gaps of the set
POINTS_PER_CLUSTER = 16


@dataclass(frozen=True)
class LogFit:
    largest: int
    bridges: int = 0  # edges between clusters, which never shrink
    lost: float = 0.0  # the share of the edges that rounding has spoilt

    @property
    def levels(self) -> int:
        smallest = max(SMALLEST_TREE, POINTS_PER_CLUSTER * self.bridges)
        return 2 + sum(self.largest >> halvings >= smallest for halvings in range(2, HALVINGS + 1))

    @property
    def smallest_pool(self) -> int:
        return max(SMALLEST_RESAMPLED_TREE, 2 * self.bridges) << (self.levels - 1)

    def curve(self, trees: Trees) -> tuple[list[int], Floats]:
        """The sizes, and for each pool a row of typical log lengths."""
        sizes = [min(self.largest, trees.size) >> halvings for halvings in reversed(range(self.levels))]
        return sizes, np.column_stack([trees.log_edges(size) @ self._weights(size) for size in sizes])

    def _weights(self, size: int) -> Floats:
        """The same quantiles at every size, so an edge at either end counts in part."""
        inner = size - 1 - self.bridges
        weights = np.diff(np.clip(np.arange(size), self.lost * inner, KEPT_EDGES * inner))
        return np.asarray(weights / weights.sum())


@dataclass(frozen=True)
class PublishedFit:
    """The total length in one subset each of 20%, 25%, ..., 95% of the points."""

    largest: int
    smallest_pool: int = 5 * SMALLEST_RESAMPLED_TREE

    def curve(self, trees: Trees) -> tuple[list[int], Floats]:
        sizes = [trees.size * twentieths // 20 for twentieths in range(4, 20)]
        subsets = (trees.rng.permuted(trees.pools, axis=1)[:, :size] for size in sizes)
        totals = np.column_stack([trees.space.edges(subset).sum(axis=1) for subset in subsets])
        return sizes, np.log(np.maximum(totals / sizes, trees.step))


def slopes(sizes: list[int], log_lengths: Floats) -> Floats:
    """Of the least-squares line through each row."""
    centred = np.log(sizes) - np.log(sizes).mean()
    return np.asarray(log_lengths @ centred / (centred @ centred))
