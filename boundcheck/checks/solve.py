"""The calculator run backwards: which values of one name meet the hypotheses and bring the bound to a target."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np

from boundcheck.checks.calc import Calculation, calculation_in, scopes_for
from boundcheck.checks.verify import ClaimLike, ProblemLike
from boundcheck.claims.bare import claim_or_formula
from boundcheck.errors import BoundcheckError, Unknown, suggestion
from boundcheck.formula.notation.translate import plain_name
from boundcheck.formula.sorts import NUMBER
from boundcheck.problems import values
from boundcheck.problems.files import as_problem

_WHOLE = ("k", "batch", "n_data", "n_maps", "d")
_DIGITS = 10

Number = Decimal | int


@dataclass(frozen=True)
class Solution:
    """`solution` is the largest value that does, or the least where there is no largest, as for k. None if none does.

    `least` and `greatest` are the ends of the last run of such values. None means that it runs to 0 or without end.
    """

    name: str
    solution: float | int | None
    least: float | int | None
    greatest: float | int | None
    at: Calculation | None  # at the solution, or else where the bound was least

    def as_dict(self) -> dict[str, Any]:
        return {**(asdict(self.at) if self.at else {}), **{k: v for k, v in asdict(self).items() if k != "at"}}


def solve(claim: ClaimLike, name: str, target: Any, problem: ProblemLike | None = None, /, **given: Any) -> Solution:
    """Search the positive values of `name` for those at which the bound is shown to be at most `target`.

    Example:
        solve("stationary-error-convex", "eta", 0.01, alpha_i=[1, 3], beta_i=[1, 3], sigma=0.75).solution
    """
    claim, _ = claim_or_formula(claim, {name: 1, **given})
    given = claim_or_formula(claim, given)[1]
    name, goal = plain_name(name, claim.vocabulary), values.constant(target, "target")
    numbers = [each for each in (*claim.names, *claim.let) if claim.sort_of(each) == NUMBER]
    numbers = [
        each
        for each in numbers
        if each in claim.used_with_let or (problem is not None and each in ("eta", "batch", "l2"))
    ]
    if name not in numbers or name in given:
        why = "it is given" if name in given else f"it is no single number in {claim.id}"
        raise BoundcheckError(f"cannot solve for {name!r}: {why}." + suggestion(name, numbers) * (name not in given))
    loaded = None if problem is None else as_problem(problem, **{"eta": 1} if name == "eta" else {})
    whole = name in _WHOLE and name not in claim.let
    most = loaded.n_data if loaded and name == "batch" else 10**18
    grid: list[Number] = (
        sorted({round(x) for x in np.geomspace(1, most, 73).tolist()})
        if whole
        else [*map(_short, np.geomspace(1e-40, 1e40, 241))]
    )
    errors: list[BoundcheckError] = []

    @cache
    def at(value: Number) -> tuple[bool, Calculation | None]:
        try:
            scopes = scopes_for(claim, loaded, {**given, name: value})
            found = [calculation_in(scope, _DIGITS) for scope in scopes]
        except BoundcheckError as error:  # such as a batch larger than the data
            errors.append(error)
            return False, None
        usable = [each for each in found if not isinstance(each, Unknown) and not each.unmet and each.high is not None]
        if len(usable) < len(found):
            return False, None
        meets = all(scope.value(claim.comparison.tree.rhs).high <= goal.low for scope in scopes)
        return meets, max(usable, key=lambda each: each.high or 0)

    def meets(value: Number) -> bool:
        return at(value)[0]

    for _ in range(8):  # a narrow dip may lie between the grid's points, next to the lowest
        if any(map(meets, reversed(grid))) or not (valued := [x for x in grid if at(x)[1]]):
            break
        place = grid.index(min(valued, key=lambda x: _height(at(x)[1])))
        near = np.linspace(float(grid[max(place - 1, 0)]), float(grid[min(place + 1, len(grid) - 1)]), 9).tolist()
        grid = sorted({*grid, *(round(x) if whole else _short(x) for x in near)})
    if len(errors) == len(grid):
        raise errors[0]
    first = last = next((place for place in reversed(range(len(grid))) if meets(grid[place])), -1)
    if last < 0:
        return Solution(name, None, None, None, min((at(x)[1] for x in grid), key=_height))
    while first and meets(grid[first - 1]):
        first -= 1
    least = _edge(meets, grid[first], grid[first - 1]) if first else grid[0] if whole else None
    greatest = (
        _edge(meets, grid[last], grid[last + 1]) if grid[last + 1 :] else most if most < 10**18 and whole else None
    )
    best = greatest or least or grid[last]
    plain = [x if x is None or whole else float(x) for x in (best, least, greatest)]
    return Solution(name, *plain, at(best)[1])  # type: ignore[arg-type, call-arg]


def _height(found: Calculation | None) -> float:
    return np.inf if found is None or found.high is None else found.high


def _short(number: float) -> Decimal:
    return Decimal(f"{number:.{_DIGITS}g}")


def _edge(meets: Callable[[Number], bool], inside: Number, outside: Number) -> Number:
    """Bisection, down to whole numbers or to the last digit."""
    while True:
        middle = (inside + outside) // 2 if isinstance(inside, int) else _short(float(inside + outside) / 2)
        if middle in (inside, outside):
            return inside
        inside, outside = (middle, outside) if meets(middle) else (inside, middle)
