"""Separable polynomials: a chain in each lane, and one coordinate at a time, which stays in registers."""

from typing import NamedTuple

import numpy as np

from boundcheck.engine.compiler import compiled, inlined
from boundcheck.engine.draws import Batches
from boundcheck.engine.kernel import Integers, Kernel, Scratch, Tile
from boundcheck.engine.simd import Vector, fma, item, load, splat, store
from boundcheck.engine.tables import TILE, Table, entry, tabulate
from boundcheck.problems.gradients import Floats


class Polynomials(NamedTuple):
    """All are indexed [coordinate, power]."""

    table: Table
    varies: Integers  # whether the samples differ there
    common: Floats  # the coefficient, where they do not


def prepare(coefficients: Floats) -> Kernel:
    n_data, d, terms = coefficients.shape
    padded = np.zeros((n_data, d, max(terms, 2)))
    padded[..., :terms] = coefficients
    varies = (padded != padded[0]).any(axis=0).astype(np.int64)
    data = Polynomials(tabulate(padded.reshape(n_data, -1)), varies, padded[0].copy())
    tile = Tile(TILE, 1, np.arange(d) * TILE, d * TILE)
    return Kernel(descend, data, lambda _: tile, separable=True)


@inlined
def _coefficient(data: Polynomials, c: int, power: int, batches: Batches, step: int, eta: float) -> Vector:
    """Of the whole map w ↦ w − η·gradient."""
    row, identity = c * data.varies.shape[1] + power, 1.0 if power == 1 else 0.0
    if not item(data.varies, row):
        return splat(identity - eta * item(data.common, row), TILE)
    at = step * batches.size * TILE
    total = entry(data.table, row, batches.picks, at)
    for position in range(1, batches.size):
        total = total + entry(data.table, row, batches.picks, at + position * TILE)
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
