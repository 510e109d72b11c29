"""Walker's alias table, from which one random word draws a sample with a given probability."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from boundcheck.engine.simd import Words
from boundcheck.errors import BoundcheckError


def alias_table(probabilities: ArrayLike, n_data: int) -> Words:
    """Row j is the word below which a draw of column j stays j, and the sample that it otherwise becomes."""
    given = np.asarray(probabilities, np.float64)
    if given.shape != (n_data,):
        raise BoundcheckError(f"There are {n_data} samples, but the probabilities have the shape {given.shape}.")
    if not (given >= 0).all():
        raise BoundcheckError(f"A probability is at least 0, but one is {given.min()}.")
    if abs(given.sum() - 1) > 1e-9:
        raise BoundcheckError(f"Probabilities add up to 1, but these add up to {given.sum():.12g}.")
    return _table(given.tobytes())


@lru_cache(maxsize=2)  # a run that is cut into many calls builds it once
def _table(raw: bytes) -> Words:
    """In whole numbers, so that the columns fill exactly and a sample of probability 0 is never drawn."""
    probabilities = np.frombuffer(raw)
    n_data = len(probabilities)
    bits = 62 - n_data.bit_length()
    full = 1 << bits
    kept = np.rint(probabilities / probabilities.sum() * (n_data * full)).astype(np.int64)
    kept[kept.argmax()] += n_data * full - kept.sum()
    # Each heavy sample tops up light ones in turn. What it gives too much, the next heavy one makes good.
    light, heavy = np.flatnonzero(kept < full), np.flatnonzero(kept >= full)
    lacking, spare = np.cumsum(np.append(0, full - kept[light])), np.cumsum(kept[heavy] - full)
    aliases = np.empty(n_data, np.int64)
    aliases[light] = heavy[np.searchsorted(spare, lacking[:-1], side="right")]
    kept[heavy] = full - (lacking[np.searchsorted(lacking, spare)] - spare)
    aliases[heavy] = np.where(kept[heavy] == full, heavy, np.roll(heavy, -1))
    return np.column_stack([kept.astype(np.uint64) << np.uint64(64 - bits), aliases.astype(np.uint64)])
