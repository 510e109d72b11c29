"""Many SGD chains at once: `start` them, then `advance` them as often as needed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boundcheck.engine.catalogue import kernel_for, sizes, step_cost
from boundcheck.engine.draws import batch_sizes, batches, sampling_of
from boundcheck.engine.driver import FIELDS, VELOCITY, Fields, Plan, run
from boundcheck.engine.kernel import Integers, Kernel, round_up
from boundcheck.engine.noise import moment_count, noises
from boundcheck.engine.state import State, start
from boundcheck.engine.streams import sources
from boundcheck.errors import BoundcheckError
from boundcheck.executor import available_workers
from boundcheck.problems.gradients import Floats, Gradients

__all__ = ["State", "advance", "batches", "noises", "start", "step_cost"]

Schedule = Callable[[Integers], ArrayLike]  # from the numbers of some steps to a value for each

_LONGEST_STRETCH = 8192  # steps whose schedule is held at once
_LONGEST_TASK = 1e7  # nanoseconds, by step_cost; Ctrl-C acts between tasks
_USUAL_TASK = 2e6  # short, so that a worker on a busy core does not keep the others waiting
_SHORTEST_TASK = 1e5  # less is not worth waking a thread for
_NOISE_COST = 3  # nanoseconds for one coordinate


def advance(
    gradients: Gradients,
    state: State,
    steps: int,
    *,
    eta: float | Schedule,
    batch: int | Schedule = 1,
    seed: int = 0,
    momentum: float = 0.0,
    replacement: bool = False,
    probabilities: Floats | None = None,
    noise: float | Schedule = 0.0,
    noise_moments: float | None = None,
    workers: int | None = None,
) -> State:
    """The state after `steps` more steps; the old one is left intact.

    w_k = w_(k−1) − eta(k) · (mean gradient of batch k at w_(k−1) + noise(k) · ξ_k) + momentum · (w_(k−1) − w_(k−2)),
    for k from 1. `probabilities` implies `replacement`, and does not reweight the gradient. The coordinates of ξ are
    standard Gaussian, or have E|ξ|^p = 1 and no higher moment for p = `noise_moments`.
    The result does not depend on the workers, on the other chains, or on how a run is cut into calls.
    """
    n_data, d = sizes(gradients)
    workers = available_workers() if workers is None else workers
    if steps < 0 or workers < 1:
        raise BoundcheckError(f"Cannot take steps={steps} with workers={workers}.")
    kernel = kernel_for(gradients, state.tangent is not None)
    old = _fields(state, d, heavy=momentum != 0 or state.velocity is not None)
    new = tuple(np.empty_like(field) if steps else field.copy() for field in old)
    source, sampling = sources(seed), sampling_of(n_data, replacement, probabilities)
    moments, first = moment_count(noise_moments), int(state.first)
    taken, stop = int(state.step), int(state.step + steps)
    while taken < stop:
        numbers = np.arange(taken + 1, min(stop, taken + _LONGEST_STRETCH) + 1)
        counts = batch_sizes(sampling, _values(batch, numbers))
        length = _stretch(gradients, kernel, counts)
        numbers, counts = numbers[:length], counts[:length]
        etas = _values(eta, numbers)
        scales = -etas * _values(noise, numbers) if callable(noise) or noise else etas[:0]
        plan = Plan(taken, etas, counts, float(momentum), scales, moments, sampling, source, first)
        largest = int(counts.max())
        tile, cost = kernel.tile(largest), step_cost(gradients, largest) * counts.sum() / largest
        blocks = _blocks(len(state.w), tile.lanes, cost + d * (1 + _NOISE_COST * len(scales)), workers)
        run(kernel, tile, plan, old, new, blocks, workers)
        old, taken = new, taken + length
    arrays: dict[str, Any] = {name: field for name, field in zip(FIELDS, new, strict=True) if len(field)}
    return replace(state, step=stop, separable=kernel.separable, **arrays)


def _stretch(gradients: Gradients, kernel: Kernel, counts: Integers) -> int:
    """How many of the steps with these batch sizes one tile can take in one task."""
    largest = int(counts.max())
    per_sample = step_cost(gradients, largest) / largest * kernel.tile(largest).lanes
    return max(1, int(np.searchsorted(np.cumsum(counts), _LONGEST_TASK / per_sample)))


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


def _blocks(chains: int, lanes: int, chain_cost: float, workers: int) -> list[range]:
    """Whole tiles of chains, in tasks that are short and give every worker as many."""
    work = chains * chain_cost
    tasks = min(round_up(int(work / _USUAL_TASK) + 1, workers), int(work / _SHORTEST_TASK) + 1)
    size = round_up(-(-chains // tasks), lanes)
    return [range(low, min(chains, low + size)) for low in range(0, chains, size)]
