"""The probability of each basin as a function of the start, by simulation."""

from dataclasses import replace

import numpy as np

from boundcheck.arithmetic.intervals import Floats
from boundcheck.engine.chains import step_cost
from boundcheck.engine.simulate import begin, carry_on
from boundcheck.estimators.dynamics.minima import descended
from boundcheck.problems.problem import Problem

_WORK = 5e8  # nanoseconds, by step_cost
_FEWEST_STEPS = 64


def ends_from(problem: Problem, starts: Floats, chains: int, steps: int, seed: int) -> Floats:
    """Where so many chains from each start are after these steps, or as many as are quick: (starts, chains, d)."""
    count = len(starts) * chains
    affordable = _WORK / (count * (1 + step_cost(problem.losses.gradients, problem.largest_batch)))
    state = replace(begin(problem, count, seed=seed), w=np.repeat(starts, chains, axis=0))
    state = carry_on(problem, state, int(min(steps, max(_FEWEST_STEPS, affordable))), seed=seed)
    return state.w.reshape(len(starts), chains, -1)


def shares_in_boxes(ends: Floats, boxes: Floats) -> Floats:
    """A row for each start and a column for each box, of the shape (d, 2)."""
    return np.column_stack([((box[:, 0] <= ends) & (ends <= box[:, 1])).all(axis=2).mean(axis=1) for box in boxes])


@np.errstate(all="ignore")
def shares_by_descent(problem: Problem, ends: Floats, minima: Floats) -> Floats:
    """Of the chains that gradient descent takes near each minimum."""
    bottoms = descended(problem.losses, ends.reshape(-1, problem.d), float(problem.eta)).reshape(ends.shape)
    gaps = np.abs(minima[:, None] - minima).max(axis=2)
    reach = gaps[gaps > 0].min(initial=1 + np.abs(minima).max()) / 4
    return shares_in_boxes(bottoms, minima[:, :, None] + np.array([-reach, reach]))
