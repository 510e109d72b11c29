"""The search for a second start that breaks a claim."""

import numpy as np

from boundcheck.arithmetic.arrays import floats
from boundcheck.arithmetic.intervals import Floats
from boundcheck.arithmetic.vector import Vector
from boundcheck.checks import starts
from boundcheck.checks.case import Case
from boundcheck.checks.point import Point
from boundcheck.checks.ranges import Choice

_CLIMBED_DIMENSIONS = 4
_MOST_MOVES = 120


def at_extremal_directions(case: Case, k: int | None, choice: Choice, is_scale_free: bool = True) -> list[Point]:
    """Where the maps are affine, the starts that make the measured terms greatest and least at this step."""
    usual = case.probe(k, case.grid.starts[0], choice)
    found = [usual]
    for direction in starts.extremal_directions(case.cache, usual.quantities if usual else [], k or 1):
        line = [starts.displaced(case.cache, direction)] if is_scale_free else starts.along(case.cache, direction)
        found += [case.probe(k, v0, choice) for v0 in line]
    return [point for point in found if point is not None]


def search(case: Case, is_shown: bool, is_scale_free: bool) -> list[Point]:
    """Probes at the worst choice of the parameters. If all starts are shown, only the worst ratio is left to find."""
    worst = case.worst.scope
    applying = {point.scope.instant.k for point in case.points}
    on_grid = [k for k in case.grid.steps if k in applying or case.domain.restricts_start]
    steps = [*dict.fromkeys([worst.instant.k, *on_grid[:2], on_grid[len(on_grid) // 2], on_grid[-1]])]
    found = [point for k in steps for point in at_extremal_directions(case, k, worst.parameters, is_scale_free)]
    if is_shown:
        return found
    for v0 in starts.far_and_near(case.cache):
        found += filter(None, (case.probe(k, v0, worst.parameters) for k in steps if not case.is_violated))
    if found and case.cache.problem.d <= _CLIMBED_DIMENSIONS and not case.is_violated:
        _climb(case, max(found, key=lambda point: point.relative_excess))
    return found


def _climb(case: Case, best: Point) -> None:
    """Where exact methods give the values: try each axis both ways, and halve the stride if none helps."""
    k, v0 = best.scope.instant
    if not isinstance(v0, Vector) or None in best.values or any(quantity.chains for quantity in best.quantities):
        return
    place: Floats = floats((v0 - case.cache.problem.w0).array)
    stride, axes = np.abs(place).max() / 2, np.eye(len(place))
    for _ in range(_MOST_MOVES // (2 * len(place))):
        moves = [move for move in place + stride * np.concatenate([axes, -axes]) if np.abs(move).max() > stride / 4]
        probes = [(case.probe(k, starts.displaced(case.cache, move), best.scope.parameters), move) for move in moves]
        better = [
            (probe, move) for probe, move in probes if probe and probe.relative_excess > best.relative_excess + 1e-9
        ]
        if better:
            best, place = max(better, key=lambda pair: pair[0].relative_excess)
        else:
            stride /= 2
        if case.is_violated or stride < 1e-4 * np.abs(place).max() or not 1e-9 < np.abs(place).max() < 1e9:
            return
