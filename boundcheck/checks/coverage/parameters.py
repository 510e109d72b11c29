"""The search for the worst values of the free parameters, at the step and the start of the worst point."""

import math

from boundcheck.checks import ranges
from boundcheck.checks.case import ROUNDING, Case
from boundcheck.checks.point import Point

_MOST_MOVES = 30


def fill_in(case: Case) -> list[Point]:
    """A finer grid along each parameter, for where its range could not be shown as a whole."""
    scope = case.worst.scope
    tried = case.choices_tried(scope.instant)
    choices = [choice for name in case.domain.open_ranges for choice in ranges.fill(scope.parameters, tried, name)]
    return list(filter(None, (case.probe(*scope.instant, choice) for choice in choices if not case.is_violated)))


def climb(case: Case) -> list[Point]:
    """Close in on a local worst, for as long as exact methods give the values. Returns the points that need chains."""
    before = -math.inf
    for _ in range(_MOST_MOVES):
        worst = max(case.all_points, key=lambda point: point.relative_excess if point.is_certain else -math.inf)
        if worst.relative_excess == -math.inf or case.is_violated:
            break
        instant = worst.scope.instant
        nearby = ranges.neighbours(worst.scope.parameters, case.choices_tried(instant), case.domain.open_ranges)
        probes = list(filter(None, (case.probe(*instant, choice) for choice in nearby)))
        case.require([probe for probe in (worst, *probes) if probe.is_certain])
        if unmeasured := [probe for probe in probes if None in probe.values]:
            return unmeasured
        spread = max((abs(probe.relative_excess - worst.relative_excess) for probe in probes), default=math.inf)
        if max(spread, worst.relative_excess - before) < 1e-6 * abs(worst.relative_excess) + ROUNDING:
            break
        before = worst.relative_excess
    return []
