"""Quadratics: a chain in each lane, and a strip of four coordinates of the gradient at a time."""

from typing import NamedTuple

import numpy as np

from boundcheck.engine.compiler import compiled, inlined
from boundcheck.engine.draws import Batches
from boundcheck.engine.kernel import Kernel, Scratch, Tile, round_up
from boundcheck.engine.simd import Vector, fma, item, join, load, splat, store
from boundcheck.engine.tables import TILE, Table, four_entries, tabulate
from boundcheck.problems.gradients import AffineGradients, Floats

STRIP = 4 * TILE


class Affine(NamedTuple):
    table: Table  # each sample's matrix [hessian | −offset], indexed [strip, column, row in the strip]
    d: int


def prepare(gradients: AffineGradients) -> Kernel:
    n_data, d = gradients.offsets.shape
    matrices = np.zeros((n_data, round_up(d, 4), d + 1))
    matrices[:, :d, :d], matrices[:, :d, d] = gradients.hessians, -gradients.offsets
    table = tabulate(matrices.reshape(n_data, -1, 4, d + 1).swapaxes(2, 3).reshape(n_data, -1))
    size = round_up(d, 4) * TILE
    tile = Tile(TILE, 1, np.arange(d) * TILE, size, scratch=size)
    return Kernel(descend, Affine(table, d), lambda _: tile)


@inlined
def _gradient(data: Affine, batches: Batches, step: int, strip: int, x: Floats, offsets: bool) -> Vector:
    """Summed over the batch. Without the offsets, it is the gradient's change along x."""
    total = splat(0.0, STRIP)
    for position in range(step * batches.size, (step + 1) * batches.size):
        for c in range(data.d + offsets):
            factor = load(x, c * TILE, TILE) if c < data.d else splat(1.0, TILE)
            column = four_entries(data.table, 4 * (strip * (data.d + 1) + c), batches.picks, position * TILE)
            total = fma(column, join((factor, factor, factor, factor)), total)
    return total


@compiled
def descend(data: Affine, batches: Batches, etas: Floats, w: Floats, tangent: Floats, scratch: Scratch) -> None:
    last = len(w) // STRIP - 1
    for turn in range(2 if len(tangent) else 1):
        x = tangent if turn else w
        for step in range(batches.steps):
            rate = -item(etas, step) / batches.size
            for strip in range(last + 1):
                after = fma(rate, _gradient(data, batches, step, strip, x, turn == 0), load(x, strip * STRIP, STRIP))
                store(x if strip == last else scratch.floats, strip * STRIP, after)  # later strips need the old x
            for strip in range(last):
                store(x, strip * STRIP, load(scratch.floats, strip * STRIP, STRIP))
