"""A claim that sets the step size itself: the problems that it makes of the one given."""

from typing import Any

import numpy as np

from boundcheck.checks.instants import parameter_choices
from boundcheck.claims.claim import Claim
from boundcheck.errors import BoundcheckError, Unknown
from boundcheck.estimators.bench import Bench
from boundcheck.estimators.scope import Scope
from boundcheck.problems.problem import Problem
from boundcheck.problems.schedules import Schedule

_CHECKED = 1 << 16  # steps that are seen to be positive numbers before any work


def scheduled(claim: Claim, problem: Problem, given: dict[str, Any] | None = None) -> list[Problem]:
    """One for each choice of the parameters in the schedule. Raises `Unknown` if its constants cannot be had."""
    if claim.schedule is None:
        return [problem]
    # With a tiny step, constants that need a region are taken on one that every shorter step keeps too.
    slow = problem.replace(eta="1e-30", parameters=problem.parameters | _numbers(claim, given or {}))
    root, tree = Scope(claim, Bench(slow), slow.parameters | (given or {})), claim.schedule.tree
    needed = claim.uses(tree, stop=frozenset(root.given))
    if lacking := needed & (slow.method.varying | claim.inputs.keys()):
        raise Unknown(f"it needs one value for {min(lacking)}")
    made = []
    for choice in parameter_choices(root, needed, few=True):
        scope = root.with_parameters(choice)
        schedule = Schedule("eta", claim.schedule.text, claim.written_out(tree, only_with="k"), scope.value)
        try:
            schedule.at(1)
            each = slow.replace(eta=schedule, parameters=slow.parameters | choice, steps=problem.settings.get("steps"))
            schedule.floats(np.arange(1, min(each.steps, _CHECKED) + 1))
        except BoundcheckError as error:
            raise Unknown(str(error)) from None
        if _ends(each) != _ends(slow):
            raise Unknown("its steps are too long to stay in the region on which its constants are taken")
        made.append(each)
    return made


def _numbers(claim: Claim, given: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name in claim.parameters}


def _ends(problem: Problem) -> list[tuple[float, float]] | None:
    return problem.box and [low.hull(high).floats for low, high in problem.box]  # type: ignore[return-value]
