"""The transfer operator, applied to an observable of separable losses. Raises `Unknown` where it does not apply."""

from functools import reduce

import numpy as np

from boundcheck.arithmetic.arrays import entries
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.arithmetic.listing import Listing
from boundcheck.arithmetic.vector import Vector
from boundcheck.errors import Unknown
from boundcheck.estimators.cache import ProblemCache
from boundcheck.estimators.instant import Instant
from boundcheck.estimators.observable import GAP, OFFSET, SECOND, V_MINUS_W, W_INF, Observable, numbers
from boundcheck.landscapes.absorbing import AbsorbingSet
from boundcheck.landscapes.cells import Grid
from boundcheck.landscapes.transfer import Transfer, joint_grid, operators, stationary_gap, transfer, whole_operators


def by_transfer(cache: ProblemCache, observable: Observable, instant: Instant) -> Enclosure:
    problem = cache.problem
    if observable.needs == {W_INF}:
        return _on_set(cache, observable) if isinstance(problem, AbsorbingSet) else _on_all_sets(cache, observable)
    if observable.is_just("norm", V_MINUS_W):
        return _mean_distance(cache, instant)
    if problem.d > 1 or observable.averaged or observable.needs not in ({OFFSET}, {SECOND}):
        raise Unknown("at a step, the grid takes one chain in one dimension")
    ((name,), (grid,)) = observable.needs, _grids(cache)
    if (instant.k or 0) > grid.last_step and _has_own_start(cache, name, instant):
        # `mean_of` averages for fewer steps than these from every start, and further steps only narrow its range.
        return grid.mean_of(_on_cells(cache, observable, grid))
    return grid.mean_by(tails(cache, name, instant)[0], _on_cells(cache, observable, grid))


def _grids(cache: ProblemCache) -> list[Transfer]:
    return operators(cache.problem) if isinstance(cache.problem, AbsorbingSet) else whole_operators(cache.landscape)


def tails(cache: ProblemCache, name: str, instant: Instant) -> list[Intervals]:
    """For each coordinate of w, v or w_inf, the probability of lying in each cell or above."""
    problem, (k, v0) = cache.problem, instant
    if name == W_INF or (name == SECOND and v0 == "stationary"):
        if cache.landscape.count > 1 and not isinstance(problem, AbsorbingSet):
            raise Unknown("the stationary law is a mixture")
        return [grid.stationary_tails for grid in _grids(cache)]
    start = problem.w0 if name == OFFSET else v0
    if k is None or not isinstance(start, Vector) or not _has_own_start(cache, name, instant):
        raise Unknown("the grid holds only the problem's own starts")
    return [grid.tails(x, k) for grid, x in zip(_grids(cache), entries(start.array), strict=True)]


def _has_own_start(cache: ProblemCache, name: str, instant: Instant) -> bool:
    return name == OFFSET or instant.v0 is cache.problem.v0


def straddle(cache: ProblemCache, k: int) -> list[Enclosure]:
    """For each coordinate, the most probability that a point lies between any two chains on the same batches."""
    return [grid.straddle(k) for grid in _grids(cache)]


def _on_cells(cache: ProblemCache, observable: Observable, grid: Grid) -> Intervals:
    state = dict.fromkeys(observable.needs, cache.offsets(grid.cells))
    return numbers(observable.on_chains(state, cache.operations))


def _on_set(cache: ProblemCache, observable: Observable) -> Enclosure:
    problem = cache.problem
    assert isinstance(problem, AbsorbingSet)
    if observable.is_just(GAP, W_INF):
        return stationary_gap(problem)
    fine = operators(problem)
    grid = fine[0] if problem.d == 1 else joint_grid(problem.landscape, list(problem.wells))
    return grid.mean_of(_on_cells(cache, observable, grid))


def _on_all_sets(cache: ProblemCache, observable: Observable) -> Enclosure:
    """The law that the chain from w0 settles to is a mixture of the sets' own, and so is each coordinate's."""
    problem, is_gap = cache.problem, observable.is_just(GAP, W_INF)
    if problem.d > 1 and not is_gap:
        raise Unknown("over several sets, the grid takes the gap, or any observable in one dimension")

    def within(grid: Transfer, lowest: Enclosure) -> Enclosure:
        well = grid.well
        if not is_gap:
            return grid.mean_of(_on_cells(cache, observable, grid))
        height: Enclosure = well.mean(well.bottom) - well.mean(lowest)
        return grid.gap + height.at_least(0)

    total = Enclosure.of(0)
    for chances, lowest in zip(cache.basins.of_wells, entries(cache.stability.anchor.array), strict=True):
        means = Listing([within(transfer(well, problem.eta), lowest) for well in chances])
        total += means.weighted_mean(Listing(list(chances.values())))
    return total


def _mean_distance(cache: ProblemCache, instant: Instant) -> Enclosure:
    """In each coordinate the chains keep their order, so the mean gap is the difference of their means."""
    if instant.v0 == "stationary" and not isinstance(cache.problem, AbsorbingSet):
        raise Unknown("a stationary chain may start on either side of w0")
    gaps, both = [], (tails(cache, name, instant) for name in (OFFSET, SECOND))
    for grid, first, second, chance in zip(_grids(cache), *both, straddle(cache, instant.k or 0), strict=True):
        means = [grid.mean_by(each, grid.axis.cells) for each in (first, second)]
        widest = chance * (grid.well.high - grid.well.low)
        gaps.append(abs(means[1] - means[0]).within(Enclosure.between(-np.inf, widest)))
    return Enclosure.between(
        reduce(Enclosure.__add__, (gap**2 for gap in gaps)).sqrt(), reduce(Enclosure.__add__, gaps)
    )
