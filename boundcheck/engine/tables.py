"""Numbers per sample. With a chain in each lane, every lane reads an `entry` of the sample that it drew."""

from typing import NamedTuple

import numpy as np

from boundcheck.arithmetic.intervals import Floats
from boundcheck.engine.compiler import inlined
from boundcheck.engine.kernel import aligned_zeros, round_up
from boundcheck.engine.simd import (
    SMALL_TABLE,
    Simd,
    Words,
    gather,
    gather_four,
    gather_two,
    item,
    items,
    load,
    lookup,
    lookup_is_fast,
)


class SampleTable(NamedTuple):
    """Few samples lie side by side, if one shuffle can pick from them. Otherwise each sample has a row."""

    numbers: Floats
    stride: int  # between rows, or 0 where the samples lie side by side


def side_by_side(n_data: int) -> bool:
    return n_data <= SMALL_TABLE and lookup_is_fast()


def entry_cost(n_data: int) -> float:
    """The rough nanoseconds that reading one entry takes, for one lane."""
    return 0.1 if n_data <= SMALL_TABLE else 0.3


def tabulate(entries: Floats, rows: bool = False) -> SampleTable:
    """The table whose sample j has entries[j], and then zeros up to a multiple of four. `rows` insists on rows."""
    n_data, count = entries.shape
    width, few = round_up(count, 4), side_by_side(n_data) and not rows
    numbers = aligned_zeros(width, SMALL_TABLE) if few else aligned_zeros(n_data, width)
    (numbers.T if few else numbers)[:n_data, :count] = entries
    return SampleTable(numbers, 0 if few else width)


@inlined
def load_row(table: SampleTable, index: int, picks: Words, at: int, like: Simd) -> Simd:
    """The entries from `index` on of the one sample picks[at]."""
    return load(table.numbers, np.int64(item(picks, at)) * table.stride + index, like)


@inlined
def entry(table: SampleTable, index: int, picks: Words, at: int, like: Simd) -> Simd:
    """One entry of each of the samples picks[at : at + len(like)]."""
    if table.stride:
        return gather(table.numbers, index, table.stride, items(picks, at, like))
    return lookup(table.numbers, index * SMALL_TABLE, load(picks, at, like))


@inlined
def two_entries(table: SampleTable, index: int, picks: Words, at: int, like: Simd) -> Simd:
    """A tuple of two vectors. From rows, neighbouring entries cost little more than one."""
    if table.stride:
        return gather_two(table.numbers, index, table.stride, items(picks, at, like))
    samples, start = load(picks, at, like), index * SMALL_TABLE
    return lookup(table.numbers, start, samples), lookup(table.numbers, start + SMALL_TABLE, samples)


@inlined
def four_entries(table: SampleTable, index: int, picks: Words, at: int, like: Simd) -> Simd:
    if table.stride:
        return gather_four(table.numbers, index, table.stride, items(picks, at, like))
    return two_entries(table, index, picks, at, like) + two_entries(table, index + 2, picks, at, like)
