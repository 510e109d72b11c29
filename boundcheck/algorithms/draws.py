"""How the batch of each step is drawn. Batches of different steps are independent."""

from dataclasses import dataclass
from functools import reduce
from itertools import combinations, product
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from boundcheck.arithmetic.arrays import Array, entries
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.arithmetic.listing import Listing

Batch = tuple[int, ...]  # the samples in it, counted from 0
Size = TypeVar("Size", Enclosure, Intervals, float)

_LARGEST_REPEATING_BATCH = 1 << 16  # unless there are more samples


@dataclass(frozen=True, eq=False)
class Draws:
    """One of three ways to draw a batch from `n_data` samples.

    By default every set of distinct samples is equally likely. With `replacement`, each place in the batch is filled
    independently: uniformly, or else by `probabilities`, which hold the chance of each sample.
    """

    n_data: int
    replacement: bool = False
    probabilities: Array | None = None

    @property
    def largest_batch(self) -> int:
        return max(_LARGEST_REPEATING_BATCH, self.n_data) if self.replacement else self.n_data

    def count(self, size: int) -> Enclosure:
        """How many batches of this size there are. With replacement, each order of drawing counts as one."""
        n_data = Enclosure.of(self.n_data)
        return n_data ** Enclosure.of(size) if self.replacement else n_data.binomial(Enclosure.of(size))

    def outcomes(self, size: int) -> list[Batch]:
        """Every batch of this size."""
        samples = range(self.n_data)
        return list(product(samples, repeat=size) if self.replacement else combinations(samples, size))

    def chances(self, size: int, outcomes: list[Batch] | None) -> Listing:
        """The chance of each of the `outcomes`. Where those are too many to list, it is a range that holds them all."""
        count = self.count(size)
        if self.probabilities is None:
            return Listing([1 / count], count) if outcomes is None else Listing([1 / count] * len(outcomes))
        each = Listing([chance.at_least(0) for chance in entries(self.probabilities)])
        if outcomes is None:
            return Listing([Enclosure.between(each.min(), each.max()) ** size], count, 1 / count)
        return Listing([reduce(Enclosure.__mul__, (each.entries[j] for j in batch)) for batch in outcomes])

    def variance_factor(self, size: Size) -> Size:
        """The variance of the mean of a batch of b samples, as a share of the variance of one drawn sample.

        It is 1/b with replacement, and (n − b)/(b·(n − 1)) without (Cochran, Sampling Techniques, Theorem 2.2).
        """
        return 1 / size if self.replacement else (self.n_data - size) / (size * max(1, self.n_data - 1))

    def uniform_batches(self, size: int, count: int, random: np.random.Generator) -> NDArray[np.int64]:
        """So many random batches, a row each, with every sample as likely as the next."""
        if self.replacement or size == 1:
            return random.integers(self.n_data, size=(count, size))
        return np.array([random.choice(self.n_data, size, replace=False) for _ in range(count)])
