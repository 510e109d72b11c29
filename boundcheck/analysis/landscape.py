"""What `analyze` says of separable losses: the absorbing sets, and each coordinate's wells."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import numpy as np

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.checks.result import Estimate
from boundcheck.errors import Unknown
from boundcheck.formula.calculus import LINE
from boundcheck.landscapes.absorbing import MOST_SETS, AbsorbingSet, Landscape
from boundcheck.landscapes.absorption import absorption_length
from boundcheck.landscapes.basins import Basins, basin_probabilities, likeliest
from boundcheck.landscapes.pullback import Image, Past, past_batches
from boundcheck.landscapes.splitting import splitting_length
from boundcheck.landscapes.transfer import lyapunov, square_growth, stationary_gap, transfer
from boundcheck.landscapes.wells import Well

T = TypeVar("T")

_RECENT = 16
_MINUS_INFINITY = Estimate(-math.inf)


@dataclass(frozen=True)
class Pullback:
    """Where the chain is now, if it has been in the set and on the seed's maps since the distant past."""

    point: list[float] | None  # None unless the box has closed on it
    box: list[list[float]]  # holds the point
    steps_back: int


@dataclass(frozen=True)
class SetSummary:
    number: int  # its place among all sets, from 1
    box: list[list[float]]
    w_star: list[float]
    H: float | None
    R: float
    error: Estimate  # the stationary mean of F − F(w_star)
    lyapunov: Estimate
    spectrum: list[Estimate]  # each coordinate's exponent
    second_moment_exponent: Estimate  # Λ(2), the growth rate of the logarithm of the derivative's mean square
    splitting_length: int | None
    probability: Estimate  # of ending here from w0
    holds_global_minimum: bool | None
    pullback: Pullback


@dataclass(frozen=True)
class WellSummary:
    """A set's error is the sum of its wells', and its exponents are theirs. Its probability is no product."""

    ends: list[float]
    bottom: float
    error: Estimate
    lyapunov: Estimate
    probability: Estimate
    holds_global_minimum: bool | None
    pullback: Pullback


@dataclass(frozen=True)
class LandscapeSummary:
    count: int  # of absorbing sets
    critical_box: list[list[float]]  # E
    absorption_length: int | None  # ℓ₀, from anywhere in E or at a start
    holds_global_minimum: bool | None  # whether some set does
    wells: list[list[WellSummary]]  # for each coordinate
    past_batches: list[list[int]]  # the last of those behind each `pullback`: the most recent first, samples from 1


def summarise(landscape: Landscape, seed: int, notes: list[str]) -> tuple[LandscapeSummary, list[SetSummary]]:
    """What cannot be established is left empty, and a note says why."""
    problem, missing = landscape.problem, dict[str, dict[str, None]]()
    parts = landscape.sets if landscape.count <= MOST_SETS else [likeliest(landscape)]
    for part in parts:
        part.require_invariant()
    if len(parts) < landscape.count:
        notes.append(
            f"Beyond {MOST_SETS} sets only one is listed. It has the likeliest well of each coordinate, "
            "or the nearest to w0 where the probabilities are not known."
        )

    def known(name: str, find: Callable[[], T]) -> T | None:
        try:
            return find()
        except Unknown as reason:
            missing.setdefault(str(reason), {})[name] = None
            return None

    def estimate(name: str, find: Callable[[], Enclosure]) -> Estimate:
        return Estimate() if (found := known(name, find)) is None else Estimate.of(found)

    pasts = [Past(landscape, c, seed) for c in range(problem.d)]
    among = sum(map(len, landscape.wells))
    images = [{well: past.image(well, among) for well in row} for past, row in zip(pasts, landscape.wells, strict=True)]
    chances = known("probabilities for the wells", lambda: Basins(landscape).of_wells)
    of_sets = [Estimate.of(*chance) for chance in basin_probabilities(problem, parts)]

    def probability(c: int, well: Well) -> Estimate:
        """Where its own limits are wide, the value is the sum of its sets'."""
        limits = chances[c][well] if chances else Enclosure.between(0, 1)
        if float(limits.high - limits.low) < 0.02:
            return Estimate.of(limits, float(limits))
        shares = [chance.value for part, chance in zip(parts, of_sets, strict=True) if part.wells[c] is well]
        is_summed = len(parts) == landscape.count and None not in shares
        return Estimate.of(limits, sum(filter(None, shares), 0.0) if is_summed else None)

    constant = cache(lambda well: _constant_maps(well, problem.eta))

    def exponent(name: str, is_infinite: bool, find: Callable[[], Enclosure]) -> Estimate:
        """The grid only shows that an exponent is very low; a derivative of exactly 0 shows that it is −∞."""
        return _MINUS_INFINITY if is_infinite else estimate(name, find)

    def of_well(c: int, well: Well) -> WellSummary:
        return WellSummary(
            ends=[float(well.low), float(well.high)],
            bottom=float(well.bottom),
            error=estimate("error", lambda: transfer(well, problem.eta).gap),
            lyapunov=exponent("lyapunov", any(constant(well)), lambda: transfer(well, problem.eta).lyapunov),
            probability=probability(c, well),
            holds_global_minimum=known("holds_global_minimum", lambda: _is_lowest(well)),
            pullback=_pullback([images[c][well]]),
        )

    wells = [{well: of_well(c, well) for well in row} for c, row in enumerate(landscape.wells)]

    def of_set(part: AbsorbingSet, chance: Estimate) -> SetSummary:
        mine = [row[well] for row, well in zip(wells, part.wells, strict=True)]
        flags = list(map(constant, part.wells))
        return SetSummary(
            number=part.number,
            box=part.ends,
            w_star=part.w_star.tolist(),
            H=known("H", lambda: float(part.H)),
            R=float(part.R),
            error=estimate("error", lambda: stationary_gap(part)),
            lyapunov=exponent("lyapunov", all(map(any, flags)), lambda: lyapunov(part)),
            spectrum=[well.lyapunov for well in mine],
            second_moment_exponent=exponent(
                "second_moment_exponent", all(map(all, flags)), lambda: square_growth(part).at_least(0).log()
            ),
            splitting_length=known("splitting_length", lambda: splitting_length(part)),
            probability=chance,
            holds_global_minimum=_settled(False, [well.holds_global_minimum for well in mine]),
            pullback=_pullback([row[well] for row, well in zip(images, part.wells, strict=True)]),
        )

    sets = list(map(of_set, parts, of_sets))
    each_holds = [_settled(True, [well.holds_global_minimum for well in row.values()]) for row in wells]
    whole = LandscapeSummary(
        count=landscape.count,
        critical_box=[[float(low), float(high)] for low, high in landscape.critical_box],
        absorption_length=known("absorption_length", lambda: absorption_length(landscape)),
        holds_global_minimum=_settled(False, each_holds),
        wells=[list(row.values()) for row in wells],
        past_batches=(np.sort(past_batches(problem, seed, _RECENT)) + 1).tolist(),
    )
    notes += [f"No {', '.join(names)}: {reason}." for reason, names in missing.items()]
    return whole, sets


def _constant_maps(well: Well, eta: Enclosure) -> list[bool]:
    """For each map, whether it is shown to be constant on the well: whether eta·f'' = 1 throughout."""

    def is_constant(taken: list[int]) -> bool:
        with suppress(Unknown):
            curvature = well.coordinate.mixed(taken).derivative.derivative
            return all((eta * end).exact == 1 for end in curvature.extremes(well.low, well.high))
        return False

    with suppress(Unknown):
        rows = zip(transfer(well, eta).axis.slopes.low, well.coordinate.mixtures[0].tolist(), strict=True)
        return [not (slopes > 0).any() and is_constant(taken) for slopes, taken in rows]  # the grid rules most out
    return [False]


def _is_lowest(well: Well) -> bool:
    return any(x.meets(well.bottom) for x in well.mean.lowest_points(*LINE))


def _settled(by: bool, truths: list[bool | None]) -> bool | None:
    """`any` if one True settles it and `all` if one False does, for truths that may be unknown."""
    return by if by in truths else None if None in truths else not by


def _pullback(images: list[Image]) -> Pullback:
    point = [(each.low + each.high) / 2 for each in images] if all(each.is_narrow for each in images) else None
    return Pullback(point, [[each.low, each.high] for each in images], max(each.steps_back for each in images))
