"""The points at which a claim is checked first: a grid of steps, second starts and values of the parameters."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product, takewhile

from boundcheck.arithmetic.vector import Vector
from boundcheck.checks import ranges
from boundcheck.checks.domain import Domain
from boundcheck.checks.instants import crossings, first_choices, first_steps
from boundcheck.checks.starts import far_and_near
from boundcheck.estimators.instant import SecondStart
from boundcheck.estimators.scope import Scope

_MOST_BOXES = 400


@dataclass(frozen=True)
class FirstGrid:
    steps: Sequence[int | None]
    starts: Sequence[SecondStart]
    choices: Sequence[ranges.Choice]

    def scopes(self, domain: Domain) -> list[Scope]:
        found = (domain.scope(*place) for place in product(self.steps, self.starts, self.choices))
        return [scope for scope in found if scope is not None]


def grids(domain: Domain, few_steps: bool) -> Iterator[FirstGrid]:
    """The usual grid. If it misses the hypotheses, the later ones go to where those may be met."""
    steps = first_steps(domain.root, domain.problem.steps, few_steps) if domain.has_steps else [None]
    yield (usual := FirstGrid(steps, _usual_starts(domain), first_choices(domain.root)))
    if domain.has_open_steps and (later := _first_later_step(domain, usual)):
        further = first_steps(domain.root, min(4 * later, domain.last_step), few_steps)
        usable = takewhile(lambda k: domain.scope(k, usual.starts[0], usual.choices[0]), further)  # a schedule may end
        yield (usual := replace(usual, steps=list(usable) or steps))
    if domain.open_ranges and (choice := _choice_that_applies(domain, usual)):
        yield replace(usual, choices=[choice])
    if domain.has_open_start and domain.restricts_start:
        yield replace(usual, starts=_usable(domain, far_and_near(domain.cache)))


def _usual_starts(domain: Domain) -> Sequence[SecondStart]:
    if not domain.has_open_start:
        return [domain.problem.v0 if domain.has_second_chain else None]
    return (
        _usable(domain, domain.cache.second_starts)
        or _usable(domain, far_and_near(domain.cache))[:2]
        or [domain.problem.w0]
    )


def _usable(domain: Domain, starts: list[Vector]) -> list[SecondStart]:
    return [v0 for v0 in starts if domain.can_start_at(v0)]


def _first_later_step(domain: Domain, grid: FirstGrid) -> int | None:
    """Such as k = 1001 for the hypothesis k > 1000."""
    steps, box = [domain.problem.steps], whole_box(domain, grid)
    while steps[-1] < domain.last_step:
        steps.append(min(2 * steps[-1], domain.last_step))
    for k in crossings(domain.root, steps):
        if any(domain.status(scope) != "false" for scope in FirstGrid([k], grid.starts, [box]).scopes(domain)):
            return k
    return None


def _choice_that_applies(domain: Domain, grid: FirstGrid) -> ranges.Choice | None:
    """By halving the parameters' ranges, and dropping the parts where a hypothesis is false."""
    box = whole_box(domain, grid)
    possible = [k for k in grid.steps if k is None or not domain.is_ruled_out(k, k, box)]
    steps = list(dict.fromkeys([*possible[:1], *possible[-1:]]))

    def statuses(choice: ranges.Choice) -> set[str]:
        return {domain.status(scope) for scope in FirstGrid(steps, grid.starts[:1], [choice]).scopes(domain)}

    boxes = deque([box] if steps else [])
    for _ in range(_MOST_BOXES):
        if not 0 < len(boxes) <= 8 * len(domain.open_ranges) ** 2:  # if none is ever dropped, halving is no help
            break
        if statuses(box := boxes.popleft()) != {"false"}:
            if "true" in statuses(choice := ranges.centre(box, domain.open_ranges)):
                return choice
            boxes += ranges.halves(box, domain.open_ranges)
    return None


def whole_box(domain: Domain, grid: FirstGrid) -> ranges.Choice:
    """The range of each open parameter, beside the values of the others."""
    return {**grid.choices[0], **{name: low.hull(high) for name, (low, high) in domain.open_ranges.items()}}
