"""The probability that the chain from w0 ends in each absorbing set."""

from functools import cache, reduce

import numpy as np

from boundcheck.arithmetic.arrays import entries
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.exact.transfer import Transfer
from boundcheck.problems.absorbing import AbsorbingSet, Well
from boundcheck.problems.problem import Problem

_CHAINS = 1 << 16
_MOST_STEPS = 1 << 12
_UNKNOWN = Enclosure.between(0, 1)


def basin_probabilities(problem: Problem, sets: list[AbsorbingSet]) -> list[tuple[Enclosure, float | None]]:
    """Exact limits for each set, and an estimate where they are wide.

    The coordinates share their batches, so a set's probability is no product. Each coordinate's own is enclosed on a
    grid, and those bound the set's.
    """
    limits = [_UNKNOWN] * len(sets)
    whole_box = problem.region is None or problem.region.inner is problem.region.outer
    if whole_box and (problem.eta * problem.alpha_i.max()).high <= 1:
        chances = [_along(problem, c, list(dict.fromkeys(each.wells[c] for each in sets))) for c in range(problem.d)]
        limits = [_jointly([chance[well] for chance, well in zip(chances, each.wells, strict=True)]) for each in sets]
    shares = cache(lambda: _shares(problem, sets))
    return [(each, shares()[place] if each.estimate is None else None) for place, each in enumerate(limits)]


def _along(problem: Problem, coordinate: int, wells: list[Well]) -> dict[Well, Enclosure]:
    """Increasing maps bring a coordinate into one of its wells almost surely."""
    if problem.box is None or len(wells) == 1:
        return dict.fromkeys(wells, Enclosure.of(1) if len(wells) == 1 else _UNKNOWN)
    grid = Transfer(Well(wells[0].losses, *problem.box[coordinate]), problem.eta)
    start = entries(problem.w0.array)[coordinate]
    least = [Enclosure.of(grid.least_chance(start, well)) for well in wells]
    unclaimed = 1 - reduce(Enclosure.__add__, least)
    return {well: Enclosure.between(low, low + unclaimed) for well, low in zip(wells, least, strict=True)}


def _jointly(chances: list[Enclosure]) -> Enclosure:
    floor = (reduce(Enclosure.__add__, chances) - (len(chances) - 1)).maximum(Enclosure.of(0))
    return Enclosure.between(floor, reduce(Enclosure.minimum, chances))


def _shares(problem: Problem, sets: list[AbsorbingSet]) -> list[float | None]:
    """Of simulated chains, unless many are still on their way."""
    from boundcheck.engine.simulate import simulate

    for steps in (64, 512, _MOST_STEPS):
        points = simulate(problem.replace(v0=None), chains=_CHAINS, steps=steps).w
        boxes = (np.transpose(each.ends) for each in sets)
        shares = [float(((low <= points) & (points <= high)).all(axis=1).mean()) for low, high in boxes]
        if sum(shares) > 0.999:
            return [*shares]
    return [None] * len(sets)
