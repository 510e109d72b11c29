"""The one loop over chains and steps. A family supplies plain SGD steps, and everything else is added here."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from boundcheck.engine.compiler import compiled, entry_point, inlined
from boundcheck.engine.draws import Batches, Sampling, draw, key_chains
from boundcheck.engine.elementary import as_float
from boundcheck.engine.kernel import Integers, Kernel, Scratch, Tile, aligned_zeros, round_up
from boundcheck.engine.noise import key_entries, perturb
from boundcheck.engine.simd import LANES, fma, item, load, reinterpret, store, where
from boundcheck.engine.streams import Words
from boundcheck.executor import for_each
from boundcheck.problems.gradients import Floats

# The arrays of a state. The first three move by SGD steps, and the next three are their velocities.
FIELDS = ("w", "v", "tangent", "velocity", "v_velocity", "tangent_velocity", "total", "doublings")
W, V, TANGENT, VELOCITY, _, TANGENT_VELOCITY, TOTAL, DOUBLINGS = range(len(FIELDS))
Fields = tuple[Floats, ...]  # each (chains, d), or without rows where it is not in use

RUN = 32  # the most steps between two rescalings of the tangent
_PICKS = 4096  # drawn ahead, unless one step needs more


class Plan(NamedTuple):
    """A stretch of steps."""

    taken: int  # the steps before it
    etas: Floats
    sizes: Integers
    momentum: float
    noises: Floats  # the factor of ξ in each step, or empty
    moments: float
    sampling: Sampling
    source: Words  # the seed's key for each purpose
    first: int  # the global index of the chain in row 0


class Workspace(NamedTuple):
    """The memory of one thread."""

    fields: Floats  # one row for each field of the tile, then one for each velocity to work in
    keys: Words
    noise_keys: Words
    picks: Words
    taken: Words
    scratch: Scratch


def run(kernel: Kernel, tile: Tile, plan: Plan, old: Fields, new: Fields, blocks: list[range], workers: int) -> None:
    """Take blocks of the chains in `old` through `plan`, and write them to `new`, which may be `old`."""
    run_block = partial(_run_block, kernel, tile, plan, old, new)
    if not _driver(kernel.descend).signatures:
        run_block(range(0))  # compile in this thread, where Ctrl-C can stop it
    for_each(run_block, blocks, workers)


def _run_block(kernel: Kernel, tile: Tile, plan: Plan, old: Fields, new: Fields, chains: range) -> None:
    lanes = round_up(tile.lanes)
    work = Workspace(
        aligned_zeros(len(FIELDS) + VELOCITY, tile.size),
        np.zeros(lanes, np.uint64),
        aligned_zeros(tile.size if len(plan.noises) else 0, dtype=np.uint64),
        aligned_zeros(max(_PICKS, lanes * int(plan.sizes.max())), dtype=np.uint64),
        np.zeros(plan.sampling.n_data // 64 + 1, np.uint64),
        Scratch(aligned_zeros(tile.scratch), np.zeros(tile.index_scratch, np.int64)),
    )
    _driver(kernel.descend)(kernel.data, tile, kernel.separable, plan, old, new, chains.start, chains.stop, work)


@cache
def _driver(descend: Callable[..., None]) -> Any:
    def drive(
        data: Any, tile: Tile, separable: bool, plan: Plan, old: Fields, new: Fields, low: int, high: int, work: Any
    ) -> None:
        fields, noisy = work.fields, len(plan.noises) > 0
        heavy, average, lyapunov = len(old[VELOCITY]) > 0, len(old[TOTAL]) > 0, len(old[TANGENT]) > 0
        for chain in range(low, high, tile.lanes):
            chains = min(tile.lanes, high - chain)
            _read(old, chain, chains, tile, fields)
            key_chains(work.keys, plan.source, plan.first + chain)
            if noisy:
                key_entries(work.noise_keys, plan.source, plan.first + chain, chains, tile)
            done = 0
            while done < len(plan.etas):
                steps = 1 if heavy or average or noisy else _run_length(plan, done, len(work.picks) // len(work.keys))
                batches = Batches(work.picks, steps, plan.sizes[done], len(work.keys), chains)
                draw(batches, work.keys, plan.source, plan.taken + done + 1, plan.sampling, work.taken)
                if average:
                    _accumulate(fields[TOTAL], fields[W])
                if heavy:
                    _remember(old, fields)
                for field in range(2 if len(old[V]) else 1):  # W, with the tangent, and then V
                    tangent = fields[TANGENT][: tile.size if lyapunov and field == W else 0]
                    descend(data, batches, plan.etas[done:], fields[field], tangent, work.scratch)
                if noisy:
                    v, step = fields[V][: tile.size if len(old[V]) else 0], plan.taken + done + 1
                    perturb(fields[W], v, work.noise_keys, plan.source, step, plan.noises[done], plan.moments)
                if heavy:
                    _coast(old, fields, plan.momentum)
                done += steps
                if lyapunov and (plan.taken + done) % RUN == 0:
                    _rescale(fields, tile, chains, separable)
            _write(new, chain, chains, tile, fields)

    return entry_point(drive, f"{descend.__module__.rpartition('.')[2]}_{descend.__qualname__}")


@inlined
def _run_length(plan: Plan, done: int, room: int) -> int:
    """How many steps can be drawn at once: they share a batch size, and end at the next rescaling."""
    size = plan.sizes[done]
    limit = min(RUN - (plan.taken + done) % RUN, len(plan.sizes) - done)
    steps = 1
    while steps < limit and item(plan.sizes, done + steps) == size and (steps + 1) * size <= room:
        steps += 1
    return steps


@compiled
def _read(state: Fields, chain: int, chains: int, tile: Tile, fields: Floats) -> None:
    for field in range(len(state)):
        source = state[field]
        if len(source):
            for at in range(tile.size):  # a diverged chain leaves NaN in the padding
                fields[field, at] = 0.0
            for c in range(len(tile.columns)):
                for lane in range(chains):
                    store(fields[field], lane * tile.lane_stride + tile.columns[c], load(source[chain + lane], c, 1))


@compiled
def _write(state: Fields, chain: int, chains: int, tile: Tile, fields: Floats) -> None:
    for field in range(len(state)):
        target = state[field]
        if len(target):
            for c in range(len(tile.columns)):
                for lane in range(chains):
                    store(target[chain + lane], c, load(fields[field], lane * tile.lane_stride + tile.columns[c], 1))


@inlined
def _accumulate(total: Floats, w: Floats) -> None:
    for at in range(0, len(w), LANES):
        store(total, at, load(total, at, LANES) + load(w, at, LANES))


@inlined
def _remember(state: Fields, fields: Floats) -> None:
    for field in range(VELOCITY):
        if len(state[field]):
            for at in range(0, fields.shape[1], LANES):
                store(fields[len(state) + field], at, load(fields[field], at, LANES))


@inlined
def _coast(state: Fields, fields: Floats, momentum: float) -> None:
    """Turn the plain step just taken into a heavy-ball step, by adding a share of the move before it."""
    for field in range(VELOCITY):
        if len(state[field]):
            position, velocity, before = fields[field], fields[VELOCITY + field], fields[len(state) + field]
            for at in range(0, len(position), LANES):
                after = fma(momentum, load(velocity, at, LANES), load(position, at, LANES))
                store(position, at, after)
                store(velocity, at, after - load(before, at, LANES))


@compiled
def _rescale(fields: Floats, tile: Tile, chains: int, separable: bool) -> None:
    """Bring each tangent back near 1 by a power of two, which is exact, and count the doublings."""
    tangent, velocity, doublings, peaks = fields[TANGENT], fields[TANGENT_VELOCITY], fields[DOUBLINGS], fields[-1]
    exponent_bits = 0x7FF << 52
    for at in range(0, tile.size, LANES):
        a = reinterpret(load(tangent, at, LANES)) & exponent_bits
        b = reinterpret(load(velocity, at, LANES)) & exponent_bits
        store(peaks, at, reinterpret(where(a < b, b, a)))
    if not separable:
        for lane in range(chains):
            peak = 0.0
            for column in tile.columns:
                peak = max(peak, item(peaks, lane * tile.lane_stride + column))
            for column in tile.columns:
                peaks[lane * tile.lane_stride + column] = peak
    for at in range(0, tile.size, LANES):
        exponent = reinterpret(load(peaks, at, LANES)) >> 52
        exponent = where(exponent < 2046, exponent, 2045)  # keeps the scale a normal number
        scale = reinterpret((2046 - exponent) << 52)
        store(tangent, at, load(tangent, at, LANES) * scale)
        store(velocity, at, load(velocity, at, LANES) * scale)
        store(doublings, at, load(doublings, at, LANES) + (as_float(exponent) - 1023.0))
