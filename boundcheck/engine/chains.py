"""Many SGD chains at once: `start` them, then `advance` them as often as needed."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boundcheck.engine.catalogue import kernel_for, sizes, step_cost
from boundcheck.engine.compiler import entry_point
from boundcheck.engine.draws import MAX_SAMPLES, Batches, Words, draw, key_chains
from boundcheck.engine.driver import FIELDS, VELOCITY, Fields, Plan, run
from boundcheck.engine.kernel import Integers, round_up
from boundcheck.engine.simd import LANES
from boundcheck.engine.state import State, start
from boundcheck.errors import BoundcheckError
from boundcheck.executor import available_workers
from boundcheck.problems.gradients import Floats, Gradients

__all__ = ["State", "advance", "batches", "start", "step_cost"]

Schedule = Callable[[Integers], ArrayLike]  # from the numbers of some steps to a value for each

_LONGEST_STRETCH = 8192  # steps whose schedule is held at once
_LONGEST_TASK = 1e7  # nanoseconds, by step_cost; Ctrl-C acts between tasks
_USUAL_TASK = 2e6  # short, so that a worker on a busy core does not keep the others waiting
_SHORTEST_TASK = 1e5  # less is not worth waking a thread for


def advance(
    gradients: Gradients,
    state: State,
    steps: int,
    *,
    eta: float | Schedule,
    batch: int | Schedule = 1,
    seed: int = 0,
    momentum: float = 0.0,
    workers: int | None = None,
) -> State:
    """The state after `steps` more steps; the old one is left intact.

    w_k = w_(k−1) − eta(k) · (mean gradient of batch k at w_(k−1)) + momentum · (w_(k−1) − w_(k−2)), for k from 1.
    The result does not depend on the workers, on the other chains, or on how a run is cut into calls.
    """
    n_data, d = sizes(gradients)
    workers = available_workers() if workers is None else workers
    if steps < 0 or workers < 1:
        raise BoundcheckError(f"Cannot take steps={steps} with workers={workers}.")
    kernel = kernel_for(gradients, state.tangent is not None)
    old = _fields(state, d, heavy=momentum != 0 or state.velocity is not None)
    new = tuple(np.empty_like(field) if steps else field.copy() for field in old)
    chains, seed_word = len(state.w), _seed_word(seed)
    taken, stop = int(state.step), int(state.step + steps)
    while taken < stop:
        numbers = np.arange(taken + 1, min(stop, taken + _LONGEST_STRETCH) + 1)
        batch_sizes = _batch_sizes(n_data, _values(batch, numbers))
        largest = int(batch_sizes.max())
        tile, cost = kernel.tile(largest), step_cost(gradients, largest)
        length = min(len(numbers), max(1, int(_LONGEST_TASK / (cost * tile.lanes))))
        etas = _values(eta, numbers[:length])
        plan = Plan(taken, etas, batch_sizes[:length], float(momentum), n_data, seed_word, int(state.first))
        blocks = _blocks(chains, tile.lanes, length * cost + d, workers)
        run(kernel, tile, plan, old, new, blocks, workers)
        old, taken = new, taken + length
    arrays: dict[str, Any] = {name: field for name, field in zip(FIELDS, new, strict=True) if len(field)}
    return replace(state, step=stop, separable=kernel.separable, **arrays)


def batches(n_data: int, batch: int, *, seed: int, chain: int, step: int) -> Integers:
    """The samples that a chain uses in the step from w_(step−1) to w_step."""
    _batch_sizes(n_data, np.array([batch], np.float64))
    picks = np.zeros(batch * LANES, np.uint64)
    keys, taken = np.zeros(LANES, np.uint64), np.zeros(n_data // 64 + 1, np.uint64)
    _draw_one()(
        Batches(picks, 1, int(batch), LANES, 1), keys, _seed_word(seed), int(chain), int(step), int(n_data), taken
    )
    return picks[::LANES].astype(np.int64)


@cache
def _draw_one() -> Callable[..., None]:
    def draw_one(drawn: Batches, keys: Words, seed: Words, chain: int, step: int, n_data: int, taken: Words) -> None:
        key_chains(keys, seed[0], chain)
        draw(drawn, keys, seed[0], step, n_data, taken)

    return entry_point(draw_one, "draw_one")


def _fields(state: State, d: int, heavy: bool) -> Fields:
    """The state's arrays as the driver takes them. It checks no index, so their shapes are checked here."""
    arrays = [getattr(state, name) for name in FIELDS]
    for moving in range(VELOCITY):
        if heavy and arrays[moving] is not None and arrays[VELOCITY + moving] is None:
            arrays[VELOCITY + moving] = np.zeros_like(arrays[moving])
    for name, array in zip(FIELDS, arrays, strict=True):
        if array is not None and array.shape != (len(state.w), d):
            raise BoundcheckError(f"{name} has the shape {array.shape}, but (chains, d) is {len(state.w), d}.")
    unused = np.empty((0, d))
    return tuple(unused if array is None else np.require(array, np.float64, ("C", "A", "W")) for array in arrays)


def _values(schedule: float | Schedule, numbers: Integers) -> Floats:
    return np.full(len(numbers), schedule(numbers) if callable(schedule) else schedule, np.float64)


def _seed_word(seed: int) -> Words:
    if not 0 <= seed < 2**64:
        raise BoundcheckError(f"A seed lies between 0 and 2^64 − 1, but seed={seed}.")
    return np.array([seed], np.uint64)


def _batch_sizes(n_data: int, values: Floats) -> Integers:
    if n_data > MAX_SAMPLES:
        raise BoundcheckError(f"At most {MAX_SAMPLES} samples can be drawn from, but n_data={n_data}.")
    wrong = values[values != np.rint(values).clip(1, n_data)]
    if len(wrong):
        raise BoundcheckError(f"A batch size is a whole number from 1 to n_data={n_data}, but batch={wrong[0]:.17g}.")
    return values.astype(np.int64)


def _blocks(chains: int, lanes: int, chain_cost: float, workers: int) -> list[range]:
    """Whole tiles of chains, in tasks that are short and give every worker as many."""
    work = chains * chain_cost
    tasks = min(round_up(int(work / _USUAL_TASK) + 1, workers), int(work / _SHORTEST_TASK) + 1)
    size = round_up(-(-chains // tasks), lanes)
    return [range(low, min(chains, low + size)) for low in range(0, chains, size)]
