"""What a result says in words: where it was checked, and what would settle it."""

import math

from boundcheck.checks.point import Point
from boundcheck.checks.result import brief
from boundcheck.estimators.scope import Scope


def coverage(scopes: list[Scope]) -> list[str]:
    steps = sorted({scope.instant.k for scope in scopes if scope.instant.k is not None})
    if not steps:
        return []
    text = f"Checked at k = {steps[0]}" if len(steps) == 1 else f"Checked for k from {steps[0]} to {steps[-1]}"
    text += f", on a grid of {len(steps)} steps" if len(steps) <= steps[-1] - steps[0] else ""
    starts = len({scope.instant.v0 for scope in scopes})
    return [text + (f", from {starts} starts of the second chain." if starts > 1 else ".")]


def _difficulty(point: Point) -> float:
    return point.chains_factor if point.can_be_settled else math.inf


def remedy(undecided: list[Point]) -> str:
    """What would settle the hardest of these points."""
    point = max(undecided, key=_difficulty)
    sides, (measured, bound) = (point.estimate(0), point.estimate(1)), point.values
    if not point.is_certain and point.is_broken:
        return "The comparison fails where a hypothesis can be shown neither true nor false."
    if point.is_tied:
        if all(
            side.low is not None and side.high is not None and side.high - side.low <= 1e-4 * abs(side.low) + 1e-9
            for side in sides
        ):
            return "The two sides agree to within their exact limits. Only rational arithmetic can settle a tie."
        return "The limits on the bound's own constants are too wide to settle it."
    if not any(quantity.experiment for quantity in point.quantities):
        return "No exact method settles it. Sampling may: use --method auto."
    if not point.can_be_settled and all(
        side.value and (side.high or math.inf) - (side.low or -math.inf) <= 0.01 * abs(side.value) for side in sides
    ):
        return "The two sides agree to within their limits, and sampling cannot settle a tie."
    if measured is None or bound is None or not point.can_be_settled:
        return "More chains would not settle it: that needs an exact method or a narrower known range."
    factor = point.chains_factor
    if factor > 1e4 and abs(measured - bound) < 0.02 * abs(bound):
        return "The two sides agree to within the limits, and sampling cannot settle a tie; an exact method might."
    return f"About {brief(float(f'{factor:.1g}'))} times as many chains would settle it; raise the work with --budget."
