"""Separable polynomials: a chain in each lane, and one coordinate at a time, which stays in registers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boundcheck.engine.compiler import compiled, inlined
from boundcheck.engine.draws import Batches
from boundcheck.engine.kernel import Kernel, Scratch, Tile, aligned_zeros
from boundcheck.engine.simd import LANES, SMALL_TABLE, Vector, fma, gather, item, load, lookup, splat, store
from boundcheck.problems.gradients import Floats

TILE = 4 * LANES  # enough independent work to hide the latency of Horner's rule


class Polynomials(NamedTuple):
    table: Floats  # indexed [coordinate, power, sample]
    varies: NDArray[np.int64]  # indexed [coordinate, power]: whether the samples differ there


def prepare(coefficients: Floats) -> Kernel:
    n_data, d, terms = coefficients.shape
    table = aligned_zeros(d, max(terms, 2), max(n_data, SMALL_TABLE))
    table[:, :terms, :n_data] = coefficients.transpose(1, 2, 0)
    varies = (table[..., :n_data] != table[..., :1]).any(axis=2).astype(np.int64)
    tile = Tile(TILE, 1, np.arange(d) * TILE, d * TILE)
    return Kernel(descend, Polynomials(table, varies), lambda _: tile, separable=True)


@inlined
def _column(data: Polynomials, row: int, batches: Batches, at: int) -> Vector:
    samples = data.table.shape[2]
    if samples == SMALL_TABLE:
        return lookup(data.table, row * samples, load(batches.picks, at, TILE))
    return gather(data.table, row * samples, batches.picks, at, TILE)


@inlined
def _coefficient(data: Polynomials, c: int, power: int, batches: Batches, step: int, eta: float) -> Vector:
    """Of the whole map w ↦ w − η·gradient."""
    row, identity = c * data.table.shape[1] + power, 1.0 if power == 1 else 0.0
    if not item(data.varies, row):
        return splat(identity - eta * item(data.table, row * data.table.shape[2]), TILE)
    at = step * batches.size * TILE
    total = _column(data, row, batches, at)
    for position in range(1, batches.size):
        total = total + _column(data, row, batches, at + position * TILE)
    return fma(-eta / batches.size, total, identity)


@compiled
def descend(data: Polynomials, batches: Batches, etas: Floats, w: Floats, tangent: Floats, _: Scratch) -> None:
    d, terms = data.varies.shape
    for c in range(d):
        x = load(w, c * TILE, TILE)
        growth = load(tangent, c * TILE, TILE) if len(tangent) else x
        for step in range(batches.steps):
            eta = item(etas, step)
            value = slope = _coefficient(data, c, terms - 1, batches, step, eta)
            for power in range(terms - 2, 0, -1):
                value = fma(value, x, _coefficient(data, c, power, batches, step, eta))
                if len(tangent):
                    slope = fma(slope, x, value)
            x = fma(value, x, _coefficient(data, c, 0, batches, step, eta))
            if len(tangent):
                growth = growth * slope
        store(w, c * TILE, x)
        if len(tangent):
            store(tangent, c * TILE, growth)
