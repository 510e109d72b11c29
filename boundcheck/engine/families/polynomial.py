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
    table: Table  # indexed [coordinate, power]
    first: Floats  # the same for sample 0
    varying: Integers  # for each coordinate, how many of the low powers differ between samples; at least one


def prepare(coefficients: Floats) -> Kernel:
    n_data, d, count = coefficients.shape
    terms = max(count, 2)
    padded = np.zeros((n_data, d, terms))
    padded[..., :count] = coefficients
    varying = np.where((padded != padded[0]).any(axis=0), np.arange(1, terms + 1), 1).max(axis=1)
    data = Polynomials(tabulate(padded.reshape(n_data, -1)), padded[0].copy(), varying)
    tile = Tile(TILE, 1, np.arange(d) * TILE, d * TILE, scratch=terms)
    return Kernel(descend, data, lambda _: tile, separable=True)


@inlined
def _batch_sum(data: Polynomials, index: int, batches: Batches, step: int, size: int) -> Vector:
    total = entry(data.table, index, batches.picks, step * size * TILE)
    for position in range(1, size):
        total = total + entry(data.table, index, batches.picks, (step * size + position) * TILE)
    return total


@inlined
def _descend(
    data: Polynomials, batches: Batches, size: int, etas: Floats, w: Floats, tangent: Floats, shared: Floats
) -> None:
    """Horner's rule for the whole map w ↦ w − η·gradient and its slope.

    `shared` receives the coefficients of that map which are the same for every sample.
    """
    (d, terms), lyapunov = data.first.shape, len(tangent) > 0
    for c in range(d):
        x, varying = load(w, c * TILE, TILE), item(data.varying, c)
        growth = load(tangent, c * TILE, TILE) if lyapunov else x
        eta = rate = np.nan
        for step in range(batches.steps):
            if item(etas, step) != eta:
                eta = item(etas, step)
                rate = -eta / size
                for power in range(varying, terms):
                    shared[power] = (power == 1) - eta * data.first[c, power]
            if varying < terms:
                value = splat(item(shared, terms - 1), TILE)
            else:
                value = fma(rate, _batch_sum(data, c * terms + terms - 1, batches, step, size), terms == 2)
            slope = value
            for power in range(terms - 2, varying - 1, -1):
                value = fma(value, x, item(shared, power))
                if lyapunov:
                    slope = fma(slope, x, value)
            for power in range(min(varying - 1, terms - 2), 0, -1):
                value = fma(value, x, fma(rate, _batch_sum(data, c * terms + power, batches, step, size), power == 1))
                if lyapunov:
                    slope = fma(slope, x, value)
            x = fma(value, x, rate * _batch_sum(data, c * terms, batches, step, size))
            if lyapunov:
                growth = growth * slope
        store(w, c * TILE, x)
        if lyapunov:
            store(tangent, c * TILE, growth)


@compiled
def descend(data: Polynomials, batches: Batches, etas: Floats, w: Floats, tangent: Floats, scratch: Scratch) -> None:
    if batches.size == 1 and data.table.stride == 0:  # a second copy, which the compiler rids of most branches
        _descend(data, batches, 1, etas, w, tangent, scratch.floats)
    else:
        _descend(data, batches, batches.size, etas, w, tangent, scratch.floats)
