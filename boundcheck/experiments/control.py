"""The control: a random walk with a trajectory's step lengths, and nothing else of it."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from boundcheck.errors import BoundcheckError
from boundcheck.stats.dimension import ph_dimension

WALKS = 4  # are averaged: a noisy control would correlate with nothing, and be too easy to beat


def random_walk(lengths: NDArray[np.float64], width: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """A walk from 0 in `width` dimensions, in independent uniform directions.

    It is written in the basis that Gram-Schmidt makes of its own steps (Bartlett's decomposition). That keeps every
    distance, and needs no more coordinates than there are steps.
    """
    count = len(lengths)
    steps = np.tril(rng.standard_normal((count, min(count, width))), -1)
    np.fill_diagonal(steps, np.sqrt(rng.chisquare(width - np.arange(steps.shape[1]))))
    steps *= (lengths / np.linalg.norm(steps, axis=1))[:, None]
    return np.vstack([np.zeros(steps.shape[1]), steps.cumsum(axis=0)])


def control_dimension(
    trajectory: Iterable[NDArray[np.floating]], width: int, seed: int, published: bool = False
) -> float:
    lengths = np.array([np.sqrt(np.square(b - a, dtype=np.float64).sum()) for a, b in pairwise(trajectory)])
    if not np.isfinite(lengths).all():
        raise BoundcheckError("the weights are not finite, so the training has diverged")
    rng = np.random.default_rng(seed)
    walks = ((random_walk(lengths, width, rng), int(rng.integers(2**31))) for _ in range(WALKS))
    return float(np.mean([ph_dimension(walk, seed=own, published=published).value for walk, own in walks]))
