"""The products of a linear model with few features: a chain in each lane, and a few samples of the batch at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from boundcheck.engine.compiler import compiled_as, inlined
from boundcheck.engine.draws import Batches
from boundcheck.engine.families.linear import Residuals, scores_in
from boundcheck.engine.kernel import Kernel, Scratch, Tile, round_up
from boundcheck.engine.simd import fma, item, load, store
from boundcheck.engine.tables import TILE, Table, entry, four_entries, tabulate
from boundcheck.problems.gradients import Floats

CHUNK = 4  # samples at a time: their features stay in the first-level cache, and their residuals in registers
PAIRS = CHUNK * TILE


class Narrow(NamedTuple):
    table: Table  # the features, and then the target
    features: int
    outputs: int
    l2: float


def prepare(descend: Callable[..., None], features: Floats, targets: Floats, outputs: int, l2: float) -> Kernel:
    count = features.shape[1]
    size = outputs * count * TILE
    scratch = 2 * size + (round_up(count, 4) + 2 * outputs + 1) * PAIRS
    tile = Tile(TILE, 1, np.arange(0, size, TILE), size, scratch)
    data = Narrow(tabulate(np.column_stack([features, targets])), count, int(outputs), float(l2))
    return Kernel(descend, data, lambda _: tile)


def descent(residuals: Residuals) -> Callable[..., None]:
    @compiled_as(residuals.__module__, "descend_narrow")
    def descend(data: Narrow, batches: Batches, etas: Floats, w: Floats, tangent: Floats, scratch: Scratch) -> None:
        size, row = len(w), (data.features + 3) // 4 * 4 * TILE
        x = scratch.floats[2 * size :]  # indexed [sample, feature, lane]
        scores = scores_in(x[CHUNK * row :], data.outputs, PAIRS, len(tangent) > 0)
        for step in range(batches.steps):
            rate, decay = -item(etas, step) / batches.size, 1 - item(etas, step) * data.l2
            for first in range(0, batches.size, CHUNK):
                count = min(CHUNK, batches.size - first)
                for i in range(count):
                    at = (step * batches.size + first + i) * TILE
                    for f in range(0, data.features, 4):
                        store(x, i * row + f * TILE, four_entries(data.table, f, batches.picks, at))
                    store(scores.targets, i * TILE, entry(data.table, data.features, batches.picks, at))
                for turn in range(2 if len(tangent) else 1):
                    _score(data, x, row, count, tangent if turn else w, scores.of_tangent if turn else scores.of_w)
                for i in range(count):
                    residuals(scores, i * TILE)
                for turn in range(2 if len(tangent) else 1):
                    # Every chunk must see the old weights, so the new ones wait in `pending` until the last.
                    weights, pending = tangent if turn else w, scratch.floats[turn * size :]
                    source, keep = (weights, decay) if first == 0 else (pending, 1.0)
                    target = weights if first + count == batches.size else pending
                    _update(data, x, row, count, scores.of_tangent if turn else scores.of_w, rate, keep, source, target)

    return descend


@inlined
def _score(data: Narrow, x: Floats, row: int, count: int, weights: Floats, scores: Floats) -> None:
    for output in range(data.outputs):
        at = output * data.features * TILE
        for i in range(count):
            score = load(weights, at, TILE) * load(x, i * row, TILE)
            for f in range(1, data.features):
                score = fma(load(weights, at + f * TILE, TILE), load(x, i * row + f * TILE, TILE), score)
            store(scores, output * PAIRS + i * TILE, score)


@inlined
def _update(
    data: Narrow, x: Floats, row: int, count: int, residuals: Floats, rate: float, keep: float, old: Floats, new: Floats
) -> None:
    """new = keep·old + rate·Σ residual ⊗ x."""
    for output in range(data.outputs):
        at = output * PAIRS
        first, second = rate * load(residuals, at, TILE), rate * load(residuals, at + TILE, TILE)
        third, fourth = rate * load(residuals, at + 2 * TILE, TILE), rate * load(residuals, at + 3 * TILE, TILE)
        for f in range(data.features):
            place = (output * data.features + f) * TILE
            weight = fma(first, load(x, f * TILE, TILE), keep * load(old, place, TILE))
            if count > 1:
                weight = fma(second, load(x, row + f * TILE, TILE), weight)
            if count > 2:
                weight = fma(third, load(x, 2 * row + f * TILE, TILE), weight)
            if count > 3:
                weight = fma(fourth, load(x, 3 * row + f * TILE, TILE), weight)
            store(new, place, weight)
