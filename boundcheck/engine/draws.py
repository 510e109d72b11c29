"""The batches: each is a pure function of (seed, chain, step), the batch size and the way of sampling.

A sample takes one word, but uniform batches of one share a word among several steps.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from boundcheck.engine.alias import alias_table
from boundcheck.engine.compiler import compiled, entry_point, inlined
from boundcheck.engine.simd import LANES, Integers, Vector, Words, gather, item, items, load, splat, store, where
from boundcheck.engine.streams import BATCH_CHAINS, BATCH_STEPS, DIGIT_STEPS, mix, sources, word
from boundcheck.errors import BoundcheckError
from boundcheck.problems.gradients import Floats

MAX_SAMPLES = 2**32 - 1
MAX_REPEATING_BATCH = 2**16  # or n_data, if that is more
SMALL_BATCH = 32  # up to here, comparing with every earlier pick in vector lanes beats a bitmap


class Sampling(NamedTuple):
    n_data: int
    replacement: bool
    aliases: Words  # without rows where all samples are equally likely


class Batches(NamedTuple):
    """The batches of one tile over a run of steps."""

    picks: Words  # flat, indexed [step, position in the batch, lane]
    steps: int
    size: int
    lanes: int  # a multiple of LANES; every lane holds valid indices
    chains: int  # the lanes that matter


def sampling_of(n_data: int, replacement: bool, probabilities: ArrayLike | None) -> Sampling:
    if n_data > MAX_SAMPLES:
        raise BoundcheckError(f"At most {MAX_SAMPLES} samples can be drawn from, but n_data={n_data}.")
    if probabilities is None:
        return Sampling(int(n_data), bool(replacement), np.empty((0, 2), np.uint64))
    return Sampling(int(n_data), True, alias_table(probabilities, n_data))


def batch_sizes(sampling: Sampling, values: Floats) -> Integers:
    most = max(sampling.n_data, MAX_REPEATING_BATCH) if sampling.replacement else sampling.n_data
    wrong = values[values != np.rint(values).clip(1, most)]
    if len(wrong):
        limit = f"n_data={most}" if most == sampling.n_data else most
        raise BoundcheckError(f"A batch size is a whole number from 1 to {limit}, but batch={wrong[0]:.17g}.")
    return values.astype(np.int64)


def batches(
    n_data: int,
    batch: int,
    *,
    seed: int,
    chain: int,
    step: int,
    replacement: bool = False,
    probabilities: ArrayLike | None = None,
) -> Integers:
    """The samples that a chain uses in the step from w_(step−1) to w_step."""
    sampling = sampling_of(n_data, replacement, probabilities)
    size = int(batch_sizes(sampling, np.array([batch], np.float64))[0])
    picks = np.zeros(size * LANES, np.uint64)
    keys, taken = np.zeros(LANES, np.uint64), np.zeros(n_data // 64 + 1, np.uint64)
    _draw_once()(Batches(picks, 1, size, LANES, 1), keys, sources(seed), int(chain), int(step), sampling, taken)
    return picks[::LANES].astype(np.int64)


@cache
def _draw_once() -> Callable[..., None]:
    def once(drawn: Batches, keys: Words, source: Words, chain: int, step: int, how: Sampling, taken: Words) -> None:
        key_chains(keys, source, chain)
        draw(drawn, keys, source, step, how, taken)

    return entry_point(once, "draw_once")


@inlined
def _below(bits: Vector, bound: int) -> Vector:
    """⌊bits · bound / 2^64⌋, which is uniform to a relative bound / 2^64."""
    half, low = np.uint64(32), np.uint64(0xFFFFFFFF)
    factor = np.uint64(bound) & low
    return ((bits >> half) * factor + (((bits & low) * factor) >> half)) >> half


@compiled
def key_chains(keys: Words, source: Words, first: int) -> None:
    """Fill `keys` for the chains from `first` on."""
    for lane in range(len(keys)):
        keys[lane] = word(source[BATCH_CHAINS], first + lane)


@compiled
def draw(batches: Batches, keys: Words, source: Words, step: int, sampling: Sampling, taken: Words) -> None:
    """Fill `batches` for the steps from `step` on. `taken` is a bitmap of n_data zeros, and is left so."""
    n_data = sampling.n_data
    if batches.size == 1 and not len(sampling.aliases):
        _draw_digits(batches, keys, source[DIGIT_STEPS], step, n_data)
        return
    for i in range(batches.steps):
        step_key, at = word(source[BATCH_STEPS], step + i), i * batches.size * batches.lanes
        if sampling.replacement:
            for lane in range(0, batches.chains, LANES):
                _independently(batches, at + lane, load(keys, lane, LANES) ^ step_key, sampling)
        elif batches.size <= SMALL_BATCH:
            for lane in range(0, batches.chains, LANES):
                _floyd_in_lanes(batches, at + lane, load(keys, lane, LANES) ^ step_key, n_data)
        else:
            for lane in range(batches.chains):
                _floyd_with_bitmap(batches, at + lane, keys[lane] ^ step_key, n_data, taken)


@inlined
def _independently(batches: Batches, at: int, keys: Vector, sampling: Sampling) -> None:
    for position in range(batches.size):
        bits, place = word(keys, position), at + position * batches.lanes
        column = _below(bits, sampling.n_data)
        store(batches.picks, place, column)
        if len(sampling.aliases):  # what the column leaves of the word chooses between its two samples
            rows = items(batches.picks, place, LANES)
            stays = bits * sampling.n_data < gather(sampling.aliases, 0, 2, rows)
            store(batches.picks, place, where(stays, column, gather(sampling.aliases, 1, 2, rows)))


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
        word_key, skip = word(source, index >> period), np.uint64(1)
        for _ in range(0 if exact else used):
            skip *= np.uint64(n_data)
        for lane in range(0, batches.chains, LANES):
            digits = mix(load(keys, lane, LANES) ^ word_key)
            digits = digits >> (used * bits) if exact else digits * skip
            for i in range(done, stop):
                pick = digits & (n_data - 1) if exact else _below(digits, n_data)
                store(batches.picks, i * batches.lanes + lane, pick)
                digits = digits >> bits if exact else digits * n_data
        done = stop


# Floyd's algorithm: draw from 0..top for a rising top, and take top itself where the draw is already in the batch.


@inlined
def _floyd_in_lanes(batches: Batches, at: int, keys: Vector, n_data: int) -> None:
    for position in range(batches.size):
        top = n_data - batches.size + position
        pick = _below(word(keys, position), top + 1)
        repeated = splat(False, LANES)
        for earlier in range(position):
            repeated = repeated | (pick == load(batches.picks, at + earlier * batches.lanes, LANES))
        store(batches.picks, at + position * batches.lanes, where(repeated, top, pick))


@inlined
def _floyd_with_bitmap(batches: Batches, at: int, key: np.uint64, n_data: int, taken: Words) -> None:
    for position in range(batches.size):
        top = n_data - batches.size + position
        pick = np.int64(_below(word(key, position), top + 1))
        pick += (top - pick) * (np.int64(item(taken, pick >> 6)) >> (pick & 63) & 1)  # a branch would mispredict
        taken[pick >> 6] |= np.uint64(1 << (pick & 63))
        batches.picks[at + position * batches.lanes] = pick
    for position in range(batches.size):
        taken[item(batches.picks, at + position * batches.lanes) >> np.uint64(6)] = 0
