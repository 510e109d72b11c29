"""Every path of a few steps, each as likely as the next, with its rounding error carried along."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from boundcheck.algorithms.draws import Batch
from boundcheck.algorithms.rule import Oracle
from boundcheck.algorithms.variants import PLAIN_SGD, Variant, require
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.arithmetic.vector import Vector
from boundcheck.problems.problem import Problem
from boundcheck.problems.stability import Stability

OnPaths = Vector | Intervals | Enclosure  # a vector or a number for each path, or one number for all

_MOST_MAPS = 256
_MOST_STEPS = 512
_ACCEPTED = PLAIN_SGD | {Variant.VARYING_STEP, Variant.OTHER_RULE}


def can_be_listed(problem: Problem) -> bool:
    """Whether the batches are all the chance that there is, and are equally likely."""
    return problem.variants <= _ACCEPTED and problem.batches is not None and not problem.method.rule.adds_noise


def follow(problem: Problem, start: Vector, batches: Sequence[Batch]) -> Vector:
    """Where the path on these batches ends: in rationals, as long as every number on it is one."""
    require(problem.variants, _ACCEPTED, "enumeration")
    rule = problem.method.rule
    state = rule.start(Vector(start.array[None]), _oracle(problem, (), 1))
    for k, batch in enumerate(batches, start=1):
        state = rule.step(state, _oracle(problem, batch, k))
    return Vector(_vector(state["w"]).array[0])


class Paths:
    """The rule, run on intervals with a row for each path.

    Row r at step k + 1 comes from row r mod (rows at step k), so paths from two starts pair up row by row.

    A box of intervals grows faster than the distances in it. So where w is the whole state and every map has a
    Lipschitz constant of at most L, the box's middle is stepped instead, and the error is kept as the radius of a
    ball: r_(k+1) = L·(r_k + the box's half diagonal), by the triangle inequality.
    """

    def __init__(self, stability: Stability, start: Vector) -> None:
        problem = self._problem = stability.problem
        self._rule, self._history = problem.method.rule, [Intervals.of(start.array)[None]]
        self._state = self._rule.start(Vector(self._history[0]), _oracle(problem, (), 1))
        self._lipschitz = stability.largest_lipschitz.floats[1] if self._rule.state == ("w",) else np.inf
        self._radius = np.zeros((1, 1))

    def depth(self, entries: int) -> int:
        """The most steps whose paths fit in an array of this size. It is −1 if not even the start is certain."""
        problem, maps = self._problem, len(self._problem.batches or ())
        if Variant.RANDOM_START in problem.variants:
            return -1
        if not can_be_listed(problem) or maps > _MOST_MAPS:
            return 0
        rows = entries // max(problem.d, int(problem.losses.loss_cost // 500))
        return next((k for k in range(_MOST_STEPS) if maps ** (k + 1) > rows), _MOST_STEPS)

    def at(self, k: int) -> Intervals:
        """w_k, with a row for each path."""
        while len(self._history) <= k:
            self._advance()
        return self._history[k]

    def earlier(self, step: int, k: int) -> Intervals:
        """Where each path of k steps was at an earlier step."""
        return self.at(step)[np.arange(len(self.at(k))) % len(self.at(step))]

    @np.errstate(all="ignore")
    def _advance(self) -> None:
        problem, state, batches = self._problem, self._state, self._problem.batches or []
        require(problem.variants, _ACCEPTED, "enumeration")
        if self._lipschitz < np.inf:
            points = _vector(state["w"]).array
            lost = np.linalg.norm(points.radius, axis=1, keepdims=True)
            self._radius = np.fmin((self._radius + lost) * (self._lipschitz * (1 + 1e-9)), np.inf)
            state = {"w": Vector(Intervals.of(points.middle))}
        branches = [self._rule.step(state, _oracle(problem, batch, len(self._history))) for batch in batches]
        self._state = {name: _stacked([branch[name] for branch in branches]) for name in state}
        self._radius = np.tile(self._radius, (len(batches), 1))
        self._history.append(_vector(self._state["w"]).array + Intervals(-self._radius, self._radius))


def _oracle(problem: Problem, batch: Batch, k: int) -> Oracle[OnPaths]:
    def gradient(points: OnPaths) -> Vector:
        return Vector(problem.losses.gradient(_vector(points).array, batch))

    return Oracle[OnPaths](partial(problem.method.value, k=k), gradient)


def _vector(value: OnPaths) -> Vector:
    assert isinstance(value, Vector)  # the parser has checked the sorts
    return value


def _stacked(values: list[OnPaths]) -> OnPaths:
    """The rows of all branches. An enclosure depends on no gradient, so it is the same in each."""
    if isinstance(values[0], Enclosure):
        return values[0]
    if isinstance(values[0], Vector):
        return Vector(Intervals.concatenate([_vector(value).array for value in values]))
    return Intervals.concatenate([value for value in values if isinstance(value, Intervals)])
