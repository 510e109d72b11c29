"""The absorbing sets of separable losses, found from exact critical points and never by simulation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise, product

from boundcheck.arithmetic.arrays import pack
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.vector import Vector
from boundcheck.errors import Nonexistent, Unknown
from boundcheck.formula.polynomial import Polynomial, real_roots
from boundcheck.problems.losses import Region
from boundcheck.problems.problem import RUN_KEYS, Problem
from boundcheck.problems.regions import is_coercive

MOST_SETS = 256


@dataclass(frozen=True, eq=False)
class Well:
    """An interval of one coordinate: at `low` no map moves left, and at `high` none moves right."""

    losses: tuple[Polynomial, ...]  # one for each map
    low: Enclosure
    high: Enclosure

    @cached_property
    def mean(self) -> Polynomial:
        return Polynomial.mean(self.losses)

    @cached_property
    def bottom(self) -> Enclosure:
        return self.mean.lowest_points(self.low, self.high)[-1]

    @cached_property
    def depth(self) -> Enclosure:
        """The largest gap."""
        lowest, highest = self.mean.extremes(self.low, self.high)
        return highest - lowest

    @cached_property
    def hessian_lipschitz(self) -> Enclosure:
        third = {loss.derivative.derivative.derivative for loss in self.losses}
        return reduce(Enclosure.maximum, (abs(end) for each in third for end in each.extremes(self.low, self.high)))


class AbsorbingSet(Problem):
    """A problem confined to a product of wells, with that box's own constants. `w` and `v` start at its corners."""

    def __init__(self, whole: Problem, wells: tuple[Well, ...], number: int) -> None:
        corners = {"w0": [well.low for well in wells], "v0": [well.high for well in wells]}
        super().__init__(
            whole.losses, {}, {key: whole.settings[key] for key in RUN_KEYS if key in whole.settings} | corners
        )
        self.whole, self.wells, self.number, self.kind = whole, wells, number, whole.kind
        self.method = whole.method

    @cached_property
    def by_sample(self) -> Problem:
        return AbsorbingSet(self.whole.by_sample, self.wells, self.number)

    @cached_property
    def region(self) -> Region:
        box = [(well.low, well.high) for well in self.wells]
        return Region(box, box)

    @cached_property
    def w_star(self) -> Vector:
        return Vector(pack([well.bottom for well in self.wells]))

    @property
    def H(self) -> Enclosure:
        return reduce(Enclosure.maximum, (well.hessian_lipschitz for well in self.wells))

    @property
    def R(self) -> Enclosure:
        return reduce(Enclosure.__add__, ((well.high - well.low) ** 2 for well in self.wells)).sqrt()

    @property
    def largest_gap(self) -> Enclosure:
        return reduce(Enclosure.__add__, (well.depth for well in self.wells))

    @property
    def ends(self) -> list[list[float]]:
        return [[float(well.low), float(well.high)] for well in self.wells]

    def require_invariant(self) -> None:
        """The ends hold the chain in only if every map is increasing between them."""
        if not (self.eta * self.alpha_i.max()).high <= 1:
            raise Unknown("the step is too large for every map to be increasing on the set")


def absorbing_sets(problem: Problem) -> list[AbsorbingSet]:
    """Every absorbing set, left to right, with the first coordinate changing slowest."""
    by_coordinate = problem.losses.polynomials()
    if problem.batches is None:
        raise Unknown(f"absorbing sets need the maps listed, and there are more than {problem.losses.most_listed}")
    wells = [
        _wells(tuple(Polynomial.mean(losses[sample] for sample in batch) for batch in problem.batches))
        for losses in by_coordinate
    ]
    if (count := math.prod(map(len, wells))) > MOST_SETS:
        raise Unknown(f"there are {count:,} absorbing sets, and at most {MOST_SETS} are listed")
    return [AbsorbingSet(problem, choice, number) for number, choice in enumerate(product(*wells), start=1)]


def _wells(losses: tuple[Polynomial, ...]) -> list[Well]:
    if not all(map(is_coercive, losses)) or not any(loss.degree for loss in losses):
        raise Nonexistent("the losses do not grow without limit along every coordinate")
    slopes = tuple({loss.derivative for loss in losses})
    walls = []  # critical points at which all maps push one way: +1 to the right, −1 to the left
    for root in real_roots(slopes):
        pushes = {-slope.sign_at(root) for slope in slopes} - {0}
        if not pushes:
            raise Nonexistent(f"all maps share the critical point {float(root.place):.6g}")
        if len(pushes) == 1:
            walls.append((root.place, pushes.pop()))
    return [Well(losses, low, high) for (low, left), (high, right) in pairwise(walls) if (left, right) == (1, -1)]
