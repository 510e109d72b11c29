"""The order in which a case goes beyond its first points, and what it has shown in the end."""

import math
from collections.abc import Iterable
from dataclasses import replace

from boundcheck.algorithms.variants import BUILT_IN, Variant
from boundcheck.checks import ranges
from boundcheck.checks.case import ROUNDING, Case
from boundcheck.checks.coverage import parameters, second_starts
from boundcheck.checks.coverage.cells import EARLY_WORK, LATE_WORK, Cell, Cover
from boundcheck.checks.coverage.homogeneity import is_scale_free
from boundcheck.checks.coverage.long_run import LongRun
from boundcheck.checks.coverage.trend import Crossing
from boundcheck.checks.first_points import whole_box
from boundcheck.checks.point import Point
from boundcheck.checks.result import Coverage
from boundcheck.estimators.instant import SecondStart
from boundcheck.problems.affine import AffineLosses

Glances = dict[Point, float]  # points that chains should look at, each with the share of the work that it may take

_ROUTINE, _SUSPECT, _URGENT = 0.05, 0.3, 1.0


class Exploration:
    """Call `advance` after each spell of sampling. It does all that exact methods can, and says what to sample next."""

    def __init__(self, case: Case) -> None:
        self.case, self.domain, self.grid = case, case.domain, case.grid
        self.horizon = self.grid.steps[-1] if case.points else None
        self._cover: Cover | None = None
        self._covers_all_starts = False
        self._long_run: LongRun | None = None
        self._undecided = 0

    def advance(self) -> Glances:
        case = self.case
        if not case.points:
            return {}
        case.adopt_telling_probes()
        if case.verdict == "violated":
            return {}
        is_first = self._cover is None
        glances = self._begin() if is_first else self._go_on()
        if self.domain.open_ranges and not case.is_violated:
            wanted = parameters.fill_in(case) if is_first and not self._covers_the_grid else []
            unmeasured = [probe for probe in _open(wanted) if None in probe.values]
            glances |= dict.fromkeys(unmeasured or parameters.climb(case), _ROUTINE)
        case.adopt_telling_probes()
        self._undecided = len(case.undecided())
        if case.is_violated:
            _find_first_failure(case)
        return {} if case.is_violated else glances

    def _begin(self) -> Glances:
        case, domain, wanted = self.case, self.domain, list[Point]()
        if self.horizon and domain.has_open_steps and not self._ends_at(self.horizon):
            self._long_run = LongRun(case, self.horizon)
        varies = bool(domain.problem.method.varying)
        if self._long_run and varies:  # how far the steps can be shown depends on how far they were followed
            self._long_run.follow(is_shown=False)
        self._show()
        is_shown = self.coverage.last_step is None
        if self._long_run and not varies:
            self._long_run.follow(is_shown)
        if self._long_run and not is_shown:
            wanted += self._long_run.first_sampled() or self._long_run.next_sampled()
        if domain.has_open_start and not case.is_violated:
            is_affine = self._can_rescale and isinstance(domain.problem.losses, AffineLosses)
            probes = second_starts.search(case, self._covers_all_starts, is_affine or self._covers_all_starts)
            wanted += _open(probes)
        return dict.fromkeys(wanted, _ROUTINE)

    def _go_on(self) -> Glances:
        """Narrower limits may now show the cells that they could not before."""
        if self.domain.open_ranges and self._undecided and self.case.verdict == "holds":
            self._show()
        is_hopeless = any(point.seems_violated and not point.can_be_settled for point in self.case.undecided())
        if self._long_run is None or self.coverage.last_step is None or is_hopeless:
            return {}
        points = self._long_run.next_sampled()
        if self.crossing:
            return dict.fromkeys(points, _URGENT)
        return dict.fromkeys(points, _SUSPECT if self._long_run.seems_to_rise else _ROUTINE)

    @property
    def _can_rescale(self) -> bool:
        problem = self.domain.problem
        starts_at_w0 = problem.variants <= BUILT_IN - {Variant.RANDOM_START}
        return problem.region is None and starts_at_w0 and is_scale_free(self.case.claim)

    def _show(self) -> None:
        """For every start at once if that can be done, and otherwise from each start of the grid."""
        if self.domain.has_open_start and self._can_rescale:
            self._show_from(["anywhere"])
            self._covers_all_starts = self._covers_the_grid
        if not self._covers_all_starts:
            self._show_from(self.grid.starts)

    def _show_from(self, starts: Iterable[SecondStart]) -> None:
        case, domain, horizon = self.case, self.domain, self.horizon
        cells = [Cell(horizon and 1, horizon or 0, v0, whole_box(domain, self.grid)) for v0 in starts]
        self._cover = cover = Cover(case, self._probes)
        share = min(1, max(0.1, case.cache.effort.budget))
        is_listed = len(self.grid.steps) == (horizon or 1) and not domain.open_ranges
        cover.show_early((cell for cell in cells if not is_listed or cell.v0 == "anywhere"), EARLY_WORK * share)
        if not horizon or self._ends_at(horizon):
            return
        late = [replace(cell, first=horizon + 1, last=math.inf) for cell in cells]
        if self._long_run is None:  # the user gave the last step
            cover.unshown += late
        elif domain.problem.method.varying:
            last = self._long_run.solved_until
            cover.show_late([replace(cell, last=last) for cell in late if last > horizon], LATE_WORK * share)
            cover.unshown += [] if self._ends_at(last) else [replace(cell, first=last + 1) for cell in late]
        else:
            cover.show_late(late, LATE_WORK * share)

    def _ends_at(self, k: int) -> bool:
        """Whether the hypotheses rule out every later step."""
        return self.domain.is_ruled_out(k + 1, math.inf, whole_box(self.domain, self.grid))

    def _probes(self, k: int | None, v0: SecondStart, choice: ranges.Choice) -> list[Point]:
        if v0 == "anywhere":
            return second_starts.at_extremal_directions(self.case, k, choice)
        return list(filter(None, [self.case.probe(k, v0, choice)]))

    @property
    def _covers_the_grid(self) -> bool:
        """Whether every cell that was given up lies between or beyond the grid's steps."""
        if self._cover is None:
            return False
        return not any(
            cell.first is None or k is None or cell.first <= k <= cell.last
            for cell in self._cover.unshown
            for k in self.grid.steps
        )

    @property
    def crossing(self) -> Crossing | None:
        """Where the claim looks set to fail, beyond the steps that were shown."""
        if self._long_run is None or self.coverage.last_step is None:
            return None
        return self._long_run.crossing()

    @property
    def coverage(self) -> Coverage:
        """If the verdict on the case's points is `holds`, this is how far that is shown."""
        domain, grid, horizon = self.domain, self.grid, self.horizon
        values = {}
        if not self._covers_the_grid:
            choices = [point.scope.parameters for point in self.case.first_points]
            values = {name: len({choice[name].floats for choice in choices}) for name in domain.open_ranges}
        starts = None
        if domain.has_open_start and not self._covers_all_starts:
            starts = len({point.scope.instant.v0 for point in self.case.first_points})
        if horizon is None:
            return Coverage(None, None, values, starts)
        last = self._shown_until if self._cover and not values else 0
        while last < horizon and last + 1 in grid.steps:
            last += 1
        if last >= horizon:
            is_endless = last == math.inf or self._ends_at(int(last))
            return Coverage(None if is_endless else max(horizon, _rounded_down(int(last))), None, values, starts)
        steps = {point.scope.instant.k or 0 for point in self.case.first_points}
        return Coverage(max(steps), len(steps), values, starts)

    @property
    def _shown_until(self) -> float:
        assert self._cover is not None
        return min(((cell.first or 1) - 1 for cell in (*self._cover.gaps, *self._cover.unshown)), default=math.inf)


def _find_first_failure(case: Case) -> None:
    """By bisection between a step that fails and the last before it that holds, as far as exact methods go."""
    scope = case.worst.scope
    fails, v0 = scope.instant
    holding = (each.scope for each in case.all_points if each.verdict == "holds" and each.scope.instant.v0 is v0)
    steps = (
        each.instant.k or 0 for each in holding if ranges.key_of(each.parameters) == ranges.key_of(scope.parameters)
    )
    holds = max((k for k in steps if k < (fails or 0)), default=0)
    while fails and holds and fails - holds > 1:
        probe = case.probe(middle := (holds + fails) // 2, v0, scope.parameters)
        if probe is None or probe.verdict == "not-refuted":
            return
        holds, fails = (middle, fails) if probe.verdict == "holds" else (holds, middle)


def _rounded_down(k: int) -> int:
    """To two digits: where exactly the work ended means nothing."""
    digits = str(k)
    return int(digits[:2].ljust(len(digits), "0"))


def _open(probes: Iterable[Point]) -> list[Point]:
    """Those that exact limits leave room to fail."""
    return [probe for probe in probes if probe.verdict == "not-refuted" and probe.largest_excess > ROUNDING]
