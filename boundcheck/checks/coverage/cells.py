"""Branch and bound over steps and parameters. A cell is shown as a whole, or is cut in two, or is given up."""

import heapq
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import count

from boundcheck.arithmetic.envelope import StepRange
from boundcheck.checks import ranges
from boundcheck.checks.case import Case
from boundcheck.checks.coverage.margin import excess
from boundcheck.checks.point import Point
from boundcheck.estimators.envelopes import Enveloped
from boundcheck.estimators.instant import SecondStart
from boundcheck.estimators.quantity import Quantity
from boundcheck.exact.trajectory import MOST_LISTED

# Work is counted in cells, and never timed. A measured term that must be worked out anew counts for several.
EARLY_WORK, LATE_WORK = 2000, 400
_ENVELOPE, _EXACT_METHODS = 2, 8
_LISTED_STEPS = 1 << 13  # that cost as much as a cell
_ONE_BY_ONE = 512  # steps, where only methods for a single step show the claim


@dataclass(frozen=True)
class Cell:
    """Every step from `first` to `last`, with every choice of the parameters in `box`, from one second start."""

    first: int | None
    last: float
    v0: SecondStart
    box: ranges.Choice

    @property
    def is_one_step(self) -> bool:
        return self.first is None or self.first == self.last

    @property
    def middle(self) -> int | None:
        """The last step of the earlier half, on a log scale."""
        if self.first is None or self.last == math.inf:
            return self.first and 4 * self.first
        first, last = self.first, int(self.last)
        return math.isqrt(first * last) if last > 4 * first else (first + last) // 2

    def at(self, k: int | None) -> "Cell":
        return replace(self, first=k, last=k or 0)


Probe = Callable[[int | None, SecondStart, ranges.Choice], list[Point]]


class Cover:
    """`probe` checks the claim where a cell could not be shown, and so finds the violations.

    Attributes:
        gaps: cells that were given up, except at the steps of the case's grid.
        unshown: cells that were given up as a whole.
    """

    def __init__(self, case: Case, probe: Probe) -> None:
        self.case, self._probe = case, probe
        self.gaps: list[Cell] = []
        self.unshown: list[Cell] = []
        self._seen: set[Quantity] = set(case.quantities)
        self._work = 0.0

    def show_early(self, cells: Iterable[Cell], work: float) -> None:
        """The cell that could fail by the most comes first, so that a narrow violation is found soon."""
        self._work, order = work, count()
        waiting = list[tuple[float, int, Cell]]()

        def push(parts: Iterable[Cell]) -> None:
            for cell in parts:
                if (found := self._excess(cell) if self._goes_on else math.inf) is not None:
                    heapq.heappush(waiting, (-found, -next(order), cell))

        push(cells)
        while waiting and self._goes_on:
            push(self._parts(heapq.heappop(waiting)[2], is_early=True))
        self.unshown += [cell for *_, cell in waiting]

    def show_late(self, cells: Iterable[Cell], work: float) -> None:
        """In the order of the steps, as far as the first that cannot be shown."""
        self._work, order, before = work, count(), len(self.unshown)
        waiting = [(cell.first, -next(order), cell) for cell in cells]
        heapq.heapify(waiting)
        while waiting and self._goes_on and len(self.unshown) == before:
            if self._excess(cell := heapq.heappop(waiting)[2]) is not None:
                for part in self._parts(cell, is_early=False):
                    heapq.heappush(waiting, (part.first, -next(order), part))
        self.unshown += [cell for *_, cell in waiting]

    @property
    def _goes_on(self) -> bool:
        return self._work > 0 and not self.case.is_violated

    def _excess(self, cell: Cell, as_range: bool = False) -> float | None:
        """None if the claim holds on the cell, or does not apply there.

        With `as_range`, a single step gets only the methods that serve a range of steps.
        """
        domain = self.case.domain
        length = cell.last - (cell.first or 0)
        self._work -= 1 + (length / _LISTED_STEPS if length < MOST_LISTED else 0)
        if cell.first is not None and domain.is_ruled_out(cell.first, cell.last, cell.box):
            return None
        if (scope := domain.scope(cell.first, cell.v0, cell.box, cell.last)) is None:
            return math.inf
        if cell.v0 != "anywhere" and domain.status(scope) == "false":
            return None
        if as_range and cell.first is not None:
            scope = scope.at(scope.instant, StepRange(cell.first, cell.last))
        quantities = scope.quantities(scope.claim.comparison.tree)
        self._charge(quantities)
        self.case.solve_quantities(quantities)
        return excess(scope)

    def _charge(self, quantities: list[Quantity]) -> None:
        fresh = set(quantities) - self._seen
        self._work -= sum(_ENVELOPE if isinstance(quantity, Enveloped) else _EXACT_METHODS for quantity in fresh)
        self._seen |= fresh

    def _parts(self, cell: Cell, is_early: bool) -> list[Cell]:
        """Cut across whatever keeps the cell from being shown. That is seen by making the cell thin in each way."""
        thin, centre = cell.at(cell.middle), self._centre(cell)
        if (cell.middle or 0) > self.case.domain.last_step:
            return self._give_up(cell)
        if not cell.is_one_step and self._excess(thin, as_range=True) is None:
            return _by_steps(cell)
        probes = self._probe(cell.middle, cell.v0, centre)
        self._charge([quantity for probe in probes for quantity in probe.quantities])
        halves = [replace(cell, box=half) for half in ranges.halves(cell.box, self.case.domain.open_ranges)]
        if cell.is_one_step:
            return self._parts_of_one_step(cell, probes, halves)
        if halves and self._excess(replace(thin, box=centre), as_range=True) is None:
            return halves
        if not is_early:
            return self._give_up(cell)
        assert cell.first is not None
        is_solved = all(probe.verdict == "holds" and probe.is_exact for probe in probes) and cell.v0 != "anywhere"
        if is_solved and cell.last - cell.first < _ONE_BY_ONE and not halves:
            return [cell.at(k) for k in range(cell.first, int(cell.last) + 1)]
        if is_solved and not halves:
            return _by_steps(cell)
        self.gaps.append(cell)
        return [cell.at(k) for k in self.case.grid.steps if k is not None and cell.first <= k <= cell.last]

    def _parts_of_one_step(self, cell: Cell, probes: list[Point], halves: list[Cell]) -> list[Cell]:
        if cell.v0 == "anywhere":
            is_hopeful = self._excess(replace(cell, box=self._centre(cell))) is None
            if not (halves and is_hopeful):  # not every start can be shown, so the rest is not worth the work
                self._work = 0
        else:
            is_hopeful = all(probe.verdict == "holds" or None not in probe.values for probe in probes)
        if halves:
            self.case.require(probes)
        return halves if halves and is_hopeful else self._give_up(cell)

    def _centre(self, cell: Cell) -> ranges.Choice:
        return ranges.centre(cell.box, self.case.domain.open_ranges)

    def _give_up(self, cell: Cell) -> list[Cell]:
        self.unshown.append(cell)
        return []


def _by_steps(cell: Cell) -> list[Cell]:
    assert cell.middle is not None
    return [replace(cell, last=cell.middle), replace(cell, first=cell.middle + 1)]
