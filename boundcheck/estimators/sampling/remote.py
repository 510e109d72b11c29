"""A block of chains, advanced in parts by other workers. No chain depends on another, so no number changes."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boundcheck.cluster import Workers
from boundcheck.engine.chains import ChainState, advance
from boundcheck.engine.simulate import stepping
from boundcheck.problems.gradients import Gradients
from boundcheck.problems.problem import Problem
from boundcheck.problems.schedules import Steps


def carry_on_with(
    workers: Workers, problem: Problem, gradients: Gradients, state: ChainState, steps: int, seed: int
) -> ChainState:
    def tabulated(schedule: Any) -> Any:
        """A worker gets the values of a setting that varies, and not its formula."""
        first = state.step + 1
        return partial(_looked_up, schedule(np.arange(first, first + steps)), first) if callable(schedule) else schedule

    settings = {key: tabulated(value) for key, value in stepping(problem).items()}
    arrays = [name for name, value in vars(state).items() if isinstance(value, np.ndarray)]
    cuts = np.linspace(0, len(state.w), min(workers.count, len(state.w)) + 1).astype(int).tolist()
    parts = (
        replace(state, first=state.first + low, **{name: getattr(state, name)[low:high] for name in arrays})
        for low, high in pairwise(cuts)
    )
    shared = workers.share(gradients)
    done = dict(workers.results(partial(advance, seed=seed, **settings), ((shared, part, steps) for part in parts)))
    arrays = [name for name, value in vars(done[0]).items() if isinstance(value, np.ndarray)]
    joined: dict[str, Any] = {name: np.concatenate([getattr(done[j], name) for j in sorted(done)]) for name in arrays}
    return replace(done[0], **joined)


def _looked_up(values: NDArray[np.number], first: int, ks: Steps) -> NDArray[np.number]:
    return values[ks - first]
