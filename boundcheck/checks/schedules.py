"""A claim that sets the step size itself: the problems that it makes of the one given."""

from collections.abc import Mapping

import numpy as np

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.checks import ranges
from boundcheck.checks.instants import FEW_SHARES, open_ranges
from boundcheck.claims.claim import Claim
from boundcheck.errors import BoundcheckError, Nonexistent, Unknown
from boundcheck.estimators.cache import ProblemCache
from boundcheck.estimators.scope import Scope
from boundcheck.problems.problem import Problem
from boundcheck.problems.schedules import Schedule

_CHECKED = 1 << 16  # steps that are seen to be positive numbers before any work


class OwnSchedule:
    """Raises `Unknown` if the schedule's constants cannot be had. `given` has values for some of the claim's names.

    Attributes:
        ranges: the ends of each parameter that the step size depends on, and that has no value yet.
    """

    def __init__(self, claim: Claim, problem: Problem, given: Mapping[str, Enclosure] | None = None) -> None:
        assert claim.schedule is not None
        self._formula, self._claim, self._steps, given = claim.schedule, claim, problem.given_steps, dict(given or {})
        numbers = {name: value for name, value in given.items() if name in claim.parameters}
        # With a tiny step, constants that need a region are taken on one that every shorter step keeps too.
        self._slow = slow = problem.replace(eta="1e-30", parameters=problem.parameters | numbers)
        self._root = Scope(claim, ProblemCache(slow), slow.parameters | given)
        needed = claim.uses(claim.schedule.tree, stop=frozenset(self._root.given))
        if lacking := needed & (slow.method.varying | claim.inputs.keys()):
            raise Unknown(f"it needs one value for {min(lacking)}")
        self.ranges = open_ranges(self._root, needed)

    def problem(self, choice: ranges.Choice) -> Problem:
        """Raises `Nonexistent` if the first step is not positive, and `Unknown` if the steps cannot be used."""
        slow, tree = self._slow, self._claim.written_out(self._formula.tree, only_with="k")
        schedule = Schedule("eta", self._formula.text, tree, self._root.with_parameters(choice).value)
        if schedule.at(1).high <= 0:
            raise Nonexistent("its first step is not positive")
        try:
            each = slow.replace(eta=schedule, parameters=slow.parameters | dict(choice), steps=self._steps)
            schedule.floats(np.arange(1, min(each.steps, _CHECKED) + 1))
        except BoundcheckError as error:
            raise Unknown(str(error)) from None
        if region_ends(each) != region_ends(slow):
            raise Unknown("its steps are too long to stay in the region on which its constants are taken")
        return each


def scheduled(claim: Claim, problem: Problem, given: Mapping[str, Enclosure] | None = None) -> list[Problem]:
    """One for each of a few choices of the parameters in the schedule."""
    if claim.schedule is None:
        return [problem]
    schedule = OwnSchedule(claim, problem, given)
    choices = ranges.grid({name: ranges.spread(*ends, FEW_SHARES) for name, ends in schedule.ranges.items()})
    return [schedule.problem(choice) for choice in choices]


def region_ends(problem: Problem) -> list[tuple[float, float]] | None:
    return None if problem.box is None else [low.hull(high).floats for low, high in problem.box]
