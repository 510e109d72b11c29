"""The products of a linear model with many features: a feature in each lane, and several pairs at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from boundcheck.engine.compiler import compiled, compiled_as, inlined
from boundcheck.engine.draws import SMALL_BATCH, Batches
from boundcheck.engine.families.linear import Residuals, scores_in
from boundcheck.engine.kernel import Integers, Kernel, Scratch, Tile, aligned_zeros, round_up
from boundcheck.engine.simd import (
    BLOCK,
    LANES,
    Vector,
    fma,
    item,
    items,
    load,
    load_rows,
    repeat_row,
    row_sums,
    splat,
    store,
)
from boundcheck.engine.tables import TILE
from boundcheck.problems.gradients import Floats

_LARGE = 2**22  # numbers; such a matrix is not in cache, so an aligned copy would gain little


class Wide(NamedTuple):
    features: Floats  # with rows padded to whole vectors
    targets: Floats
    outputs: int
    l2: float


def prepare(descend: Callable[..., None], features: Floats, targets: Floats, outputs: int, l2: float) -> Kernel:
    n_data, count = features.shape
    width = round_up(count)
    if width == count and features.size >= _LARGE:
        padded = np.ascontiguousarray(features, np.float64)
    else:
        padded = aligned_zeros(n_data, width)
        padded[:, :count] = features
    columns = (np.arange(outputs)[:, None] * width + np.arange(count)).ravel()

    def tile(batch: int) -> Tile:
        lanes = 1 if batch > SMALL_BATCH else TILE if batch < LANES else LANES
        pairs = round_up(lanes * batch, TILE)
        return Tile(lanes, outputs * width, columns, lanes * outputs * width, (2 * outputs + 1) * pairs, 2 * pairs)

    return Kernel(descend, Wide(padded, np.array(targets, np.float64), int(outputs), float(l2)), tile)


def descent(residuals: Residuals) -> Callable[..., None]:
    @compiled_as(residuals.__module__, "descend_wide")
    def descend(data: Wide, batches: Batches, etas: Floats, w: Floats, tangent: Floats, scratch: Scratch) -> None:
        pairs, stride = batches.chains * batches.size, len(scratch.integers) // 2
        rows, owners = scratch.integers[:stride], scratch.integers[stride:]
        scores = scores_in(scratch.floats, data.outputs, stride, len(tangent) > 0)
        for step in range(batches.steps):
            _list_pairs(data, batches, step, rows, owners, scores.targets)
            _score(data, pairs, rows, owners, w, scores.of_w)
            if len(tangent):
                _score(data, pairs, rows, owners, tangent, scores.of_tangent)
            for at in range(0, pairs, TILE):
                residuals(scores, at)
            _update(data, batches, rows, etas[step], w, scores.of_w)
            if len(tangent):
                _update(data, batches, rows, etas[step], tangent, scores.of_tangent)

    return descend


@compiled
def _list_pairs(data: Wide, batches: Batches, step: int, rows: Integers, owners: Integers, targets: Floats) -> None:
    """For each pair: where its features begin, where its chain's weights begin, and its target."""
    width = data.features.shape[1]
    for position in range(batches.size):
        for lane in range(batches.chains):
            sample = np.int64(item(batches.picks, (step * batches.size + position) * batches.lanes + lane))
            pair = np.uint64(lane * batches.size + position)
            rows[pair], owners[pair] = sample * width, lane * data.outputs * width
            targets[pair] = item(data.targets, sample)


@compiled
def _score(data: Wide, pairs: int, rows: Integers, owners: Integers, weights: Floats, scores: Floats) -> None:
    width = data.features.shape[1]
    for pair in range(0, pairs, LANES):
        samples, chains = items(rows, pair, LANES), items(owners, pair, LANES)
        one_chain = chains[0] == chains[-1] and pair + LANES <= pairs  # then one load of weights serves all rows
        for output in range(0, data.outputs, 2):  # two at a time share the loads of the features
            at, both = output * width, output + 1 < data.outputs
            first = second = splat(0.0, BLOCK)
            for f in range(0, width, LANES):
                x = load_rows(data.features, samples, f)
                first = fma(x, _weight_rows(weights, chains, one_chain, at + f), first)
                if both:
                    second = fma(x, _weight_rows(weights, chains, one_chain, at + width + f), second)
            store(scores, output * len(rows) + pair, row_sums(first))
            if both:
                store(scores, (output + 1) * len(rows) + pair, row_sums(second))


@inlined
def _weight_rows(weights: Floats, chains: tuple[int, ...], one_chain: bool, at: int) -> Vector:
    return repeat_row(load(weights, chains[0] + at, LANES)) if one_chain else load_rows(weights, chains, at)


def _adder(count: int) -> Callable[..., None]:
    """Sets a chain's weights to keep·weights + rate·Σ residual ⊗ features, over `count` pairs held in registers."""

    @inlined
    def add(
        data: Wide, rows: Integers, pair: int, keep: float, rate: float, weights: Floats, at: int, residuals: Floats
    ) -> None:
        width, samples = data.features.shape[1], items(rows, pair, count)
        for output in range(0, data.outputs, 2):
            both = output + 1 < data.outputs
            factors = items(residuals, output * len(rows) + pair, count)
            next_factors = items(residuals, (output + both) * len(rows) + pair, count)
            for f in range(0, width, LANES):
                x = load(data.features, samples[0] + f, LANES)
                first, second = factors[0] * x, next_factors[0] * x
                for i in range(1, count):
                    x = load(data.features, samples[i] + f, LANES)
                    first, second = fma(factors[i], x, first), fma(next_factors[i], x, second)
                place = at + output * width + f
                store(weights, place, fma(rate, first, keep * load(weights, place, LANES)))
                if both:
                    store(weights, place + width, fma(rate, second, keep * load(weights, place + width, LANES)))

    return add


_add_eight, _add_four, _add_one = _adder(8), _adder(4), _adder(1)


@compiled
def _update(data: Wide, batches: Batches, rows: Integers, eta: float, weights: Floats, residuals: Floats) -> None:
    rate, decay = -eta / batches.size, 1 - eta * data.l2
    for lane in range(batches.chains):
        pair, stop, keep = lane * batches.size, (lane + 1) * batches.size, decay
        at = lane * data.outputs * data.features.shape[1]
        while pair < stop:
            if pair + 8 <= stop:
                _add_eight(data, rows, pair, keep, rate, weights, at, residuals)
                pair += 8
            elif pair + 4 <= stop:
                _add_four(data, rows, pair, keep, rate, weights, at, residuals)
                pair += 4
            else:
                _add_one(data, rows, pair, keep, rate, weights, at, residuals)
                pair += 1
            keep = 1.0
