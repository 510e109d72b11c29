"""Quadratics: a block holds LANES coordinates of LANES chains, and each chain reads the Hessian that it drew."""

from typing import NamedTuple

import numpy as np

from boundcheck.engine.compiler import compiled, inlined
from boundcheck.engine.draws import Batches
from boundcheck.engine.kernel import Kernel, Scratch, Tile, aligned_zeros, round_up
from boundcheck.engine.simd import BLOCK, LANES, Vector, fma, item, load, load_rows, splat, splat_column, store
from boundcheck.problems.gradients import AffineGradients, Floats

TILE = 4 * LANES


class Affine(NamedTuple):
    table: (
        Floats  # each sample's matrix [hessian | −offset], cut into strips of LANES rows: [sample, strip, column, row]
    )


def prepare(gradients: AffineGradients) -> Kernel:
    n_data, d = gradients.offsets.shape
    width = round_up(d)
    table = aligned_zeros(n_data, width // LANES, d + 1, LANES)
    for strip, low in enumerate(range(0, d, LANES)):
        rows = min(LANES, d - low)
        table[:, strip, :d, :rows] = gradients.hessians[:, low : low + rows].transpose(0, 2, 1)
        table[:, strip, d, :rows] = -gradients.offsets[:, low : low + rows]
    strips, rows_in_strip = np.divmod(np.arange(d), LANES)
    tile = Tile(TILE, LANES, strips * TILE * LANES + rows_in_strip, TILE * width, scratch=LANES * width)
    return Kernel(descend, Affine(table), lambda _: tile)


@inlined
def _starts(batches: Batches, at: int, stride: int) -> tuple[int, ...]:
    def start(lane: int) -> int:
        return int(np.int64(item(batches.picks, at + lane))) * stride

    return start(0), start(1), start(2), start(3), start(4), start(5), start(6), start(7)


@inlined
def _gradient(data: Affine, batches: Batches, picks_at: int, strip: int, x: Floats, at: int, offsets: bool) -> Vector:
    """One strip of the gradients of LANES chains, summed over their batches."""
    _, strips, columns, _ = data.table.shape
    d, total = columns - 1, splat(0.0, BLOCK)
    for position in range(batches.size):
        starts = _starts(batches, picks_at + position * TILE, strips * columns * LANES)
        if offsets:
            total = total + load_rows(data.table, starts, (strip * columns + d) * LANES)
        for c in range(d):
            coordinate = splat_column(x, at + (c >> 3) * TILE * LANES + (c & 7))
            total = fma(load_rows(data.table, starts, (strip * columns + c) * LANES), coordinate, total)
    return total


@compiled
def _descend(data: Affine, batches: Batches, etas: Floats, x: Floats, offsets: bool, moved: Floats) -> None:
    last = data.table.shape[1] - 1
    for step in range(batches.steps):
        rate = -item(etas, step) / batches.size
        for lane in range(0, batches.chains, LANES):
            for strip in range(last + 1):
                at = (strip * TILE + lane) * LANES
                total = _gradient(data, batches, step * batches.size * TILE + lane, strip, x, lane * LANES, offsets)
                after = fma(rate, total, load(x, at, BLOCK))
                if strip == last:
                    store(x, at, after)
                else:  # the later strips still need the old values
                    store(moved, strip * BLOCK, after)
            for strip in range(last):
                store(x, (strip * TILE + lane) * LANES, load(moved, strip * BLOCK, BLOCK))


@compiled
def descend(data: Affine, batches: Batches, etas: Floats, w: Floats, tangent: Floats, scratch: Scratch) -> None:
    for x in (w, tangent):
        if len(x):
            _descend(data, batches, etas, x, x is w, scratch.floats)
