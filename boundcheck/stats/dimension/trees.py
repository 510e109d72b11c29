"""The edges of spanning trees of every size, drawn from pools of points."""

from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from boundcheck.arithmetic.intervals import Floats
from boundcheck.stats.rows import Indices


class Space(Protocol):
    """Distinct points, numbered from 0."""

    def edges(self, samples: Indices) -> Floats:
        """The lengths in the spanning tree of each row of `samples`."""

    def two_nearest(self, sample: Indices, count: int) -> tuple[Floats, Indices]:
        """For each of the sample's first `count` points, the distances to its two nearest, and which is the nearest."""

    def apart(self, radius: float) -> Indices:
        """One point of each group that is far smaller than `radius`."""


@dataclass(frozen=True, eq=False)
class Trees:
    space: Space
    pools: Indices  # a row for each cloud: the whole one, or its resampled parts
    step: float  # of the rounding: no length is known more finely
    rng: np.random.Generator
    _known: dict[int, Floats] = field(default_factory=dict, init=False)

    @property
    def size(self) -> int:
        return int(self.pools.shape[1])

    def of(self, pools: Indices) -> "Trees":
        return replace(self, pools=np.atleast_2d(pools))

    def samples(self, size: int) -> Indices:
        """Every size shares out the same points, so that noise cancels in the slope."""
        return self.rng.permuted(self.pools, axis=1)[:, : self.size // size * size].reshape(-1, size)

    def log_edges(self, size: int) -> Floats:
        """For each pool, the log length of the shortest edge, the next and so on, averaged over its trees."""
        if size not in self._known:
            logs = np.log(np.maximum(np.sort(self.space.edges(self.samples(size))), self.step / 2))
            self._known[size] = logs.reshape(len(self.pools), -1, size - 1).mean(axis=1)
        return self._known[size]
