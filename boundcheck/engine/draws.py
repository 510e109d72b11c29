"""The random stream: each batch is a pure function of (seed, chain, step, n_data, batch size).

A chain and a step each hash to a key. The two keys together start a short SplitMix64 sequence, one word per sample;
batches of one share a word among several steps.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boundcheck.engine.compiler import compiled, inlined
from boundcheck.engine.simd import LANES, Vector, item, load, splat, store, where

Words = NDArray[np.uint64]

MAX_SAMPLES = 2**32 - 1
SMALL_BATCH = 32  # up to here, comparing with every earlier pick in vector lanes beats a bitmap

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_CHAIN_KEYS, _STEP_KEYS, _DIGIT_KEYS = 1, 2, 3


class Batches(NamedTuple):
    """The batches of one tile over a run of steps."""

    picks: Words  # flat, indexed [step, position in the batch, lane]
    steps: int
    size: int
    lanes: int  # a multiple of LANES; every lane holds valid indices
    chains: int  # the lanes that matter


@inlined
def _mix(word: Vector) -> Vector:
    """SplitMix64's output function, on a word or a vector of words."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def _word(key: Vector, position: int) -> Vector:
    """A word of the sequence that `key` starts."""
    return _mix(key + np.uint64(position) * _GOLDEN)


@inlined
def _below(word: Vector, bound: int) -> Vector:
    """⌊word · bound / 2^64⌋, which is uniform to a relative bound / 2^64."""
    half, low = np.uint64(32), np.uint64(0xFFFFFFFF)
    factor = np.uint64(bound) & low
    return ((word >> half) * factor + (((word & low) * factor) >> half)) >> half


@compiled
def key_chains(keys: Words, seed: np.uint64, first: int) -> None:
    """Fill `keys` for the chains from `first` on."""
    source = _word(_mix(seed), _CHAIN_KEYS)
    for lane in range(len(keys)):
        keys[lane] = _word(source, first + lane)


@compiled
def draw(batches: Batches, keys: Words, seed: np.uint64, step: int, n_data: int, taken: Words) -> None:
    """Fill `batches` for the steps from `step` on. `taken` is a bitmap of n_data zeros, and is left so."""
    if batches.size == 1:
        _draw_digits(batches, keys, _word(_mix(seed), _DIGIT_KEYS), step, n_data)
        return
    source = _word(_mix(seed), _STEP_KEYS)
    for i in range(batches.steps):
        step_key, at = _word(source, step + i), i * batches.size * batches.lanes
        if batches.size <= SMALL_BATCH:
            for lane in range(0, batches.chains, LANES):
                _floyd_in_lanes(batches, at + lane, load(keys, lane, LANES) ^ step_key, n_data)
        else:
            for lane in range(batches.chains):
                _floyd_with_bitmap(batches, at + lane, keys[lane] ^ step_key, n_data, taken)


@inlined
def _draw_digits(batches: Batches, keys: Words, source: np.uint64, step: int, n_data: int) -> None:
    """Batches of one: a word lasts for 2^period steps, which take its digits in base n_data.

    Digits in a power of two are exactly uniform. In another base they use half of the word, so the bias is under 2^−32.
    """
    exact = n_data & (n_data - 1) == 0
    bits, period = 1, 6 if exact else 5
    while n_data > 1 << bits:
        bits, period = 2 * bits, period - 1
    done = 0
    while done < batches.steps:
        index = step + done - 1
        used = index & ((1 << period) - 1)
        stop = min(batches.steps, done + (1 << period) - used)
        word_key, skip = _word(source, index >> period), np.uint64(1)
        for _ in range(0 if exact else used):
            skip *= np.uint64(n_data)
        for lane in range(0, batches.chains, LANES):
            word = _mix(load(keys, lane, LANES) ^ word_key)
            word = word >> (used * bits) if exact else word * skip
            for i in range(done, stop):
                store(batches.picks, i * batches.lanes + lane, word & (n_data - 1) if exact else _below(word, n_data))
                word = word >> bits if exact else word * n_data
        done = stop


# Floyd's algorithm: draw from 0..top for a rising top, and take top itself where the draw is already in the batch.


@inlined
def _floyd_in_lanes(batches: Batches, at: int, keys: Vector, n_data: int) -> None:
    for position in range(batches.size):
        top = n_data - batches.size + position
        pick = _below(_word(keys, position), top + 1)
        repeated = splat(False, LANES)
        for earlier in range(position):
            repeated = repeated | (pick == load(batches.picks, at + earlier * batches.lanes, LANES))
        store(batches.picks, at + position * batches.lanes, where(repeated, top, pick))


@inlined
def _floyd_with_bitmap(batches: Batches, at: int, key: np.uint64, n_data: int, taken: Words) -> None:
    for position in range(batches.size):
        top = n_data - batches.size + position
        pick = np.int64(_below(_word(key, position), top + 1))
        pick += (top - pick) * (np.int64(item(taken, pick >> 6)) >> (pick & 63) & 1)  # a branch would mispredict
        taken[pick >> 6] |= np.uint64(1 << (pick & 63))
        batches.picks[at + position * batches.lanes] = pick
    for position in range(batches.size):
        taken[item(batches.picks, at + position * batches.lanes) >> np.uint64(6)] = 0
