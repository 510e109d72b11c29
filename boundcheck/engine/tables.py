"""Numbers per sample, for kernels with a chain in each lane: every lane reads those of the sample that it drew."""

from typing import NamedTuple

from boundcheck.engine.compiler import inlined
from boundcheck.engine.kernel import aligned_zeros, round_up
from boundcheck.engine.simd import (
    LANES,
    SMALL_TABLE,
    Vector,
    gather,
    gather_four,
    items,
    join,
    load,
    lookup,
    lookup_is_fast,
)
from boundcheck.engine.streams import Words
from boundcheck.problems.gradients import Floats

TILE = 4 * LANES  # chains; enough independent work to hide latencies and the cost of short loops


class Table(NamedTuple):
    """Few samples lie side by side, if one shuffle can pick from them. Otherwise each sample has a row."""

    numbers: Floats
    stride: int  # between rows, or 0 where the samples lie side by side


def tabulate(rows: Floats) -> Table:
    """The table whose sample j has the entries rows[j], and then zeros up to a multiple of four."""
    n_data, count = rows.shape
    width, few = round_up(count, 4), n_data <= SMALL_TABLE and lookup_is_fast()
    numbers = aligned_zeros(width, SMALL_TABLE) if few else aligned_zeros(n_data, width)
    (numbers.T if few else numbers)[:n_data, :count] = rows
    return Table(numbers, 0 if few else width)


@inlined
def entry(table: Table, index: int, picks: Words, at: int) -> Vector:
    """One entry of each of the samples picks[at : at + TILE]."""
    if table.stride:
        return gather(table.numbers, index, table.stride, items(picks, at, TILE))
    return lookup(table.numbers, index * SMALL_TABLE, load(picks, at, TILE))


@inlined
def four_entries(table: Table, index: int, picks: Words, at: int) -> Vector:
    """Four entries from `index` on, end to end. From rows, they cost little more than one."""
    if table.stride:
        return gather_four(table.numbers, index, table.stride, items(picks, at, TILE))
    samples, start = load(picks, at, TILE), index * SMALL_TABLE
    first, second = lookup(table.numbers, start, samples), lookup(table.numbers, start + SMALL_TABLE, samples)
    start += 2 * SMALL_TABLE
    third, fourth = lookup(table.numbers, start, samples), lookup(table.numbers, start + SMALL_TABLE, samples)
    return join((first, second, third, fourth))
