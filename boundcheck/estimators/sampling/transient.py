"""Chains from the problem's start, seen at the steps that claims ask about."""

import operator
from collections import defaultdict
from collections.abc import Collection, Hashable

from boundcheck.arithmetic.arrays import floats
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import EPSILON, Intervals
from boundcheck.arithmetic.vector import Vector
from boundcheck.engine import chains
from boundcheck.estimators.cache import ProblemCache
from boundcheck.estimators.instant import Instant, SecondStart
from boundcheck.estimators.observable import MEAN, OFFSET, SECOND, V_MINUS_W, Observable, OnChains
from boundcheck.estimators.sampling.experiment import FEWEST_CHAINS, Experiment, Observer, Snapshot
from boundcheck.estimators.sampling.stationary import Stationary

_PAUSE = 2e3  # a chain's share of stopping the engine at every step


class Transient(Experiment):
    name = "chains from the start"

    def __init__(self, cache: ProblemCache, v0: SecondStart) -> None:
        self.v0 = v0
        self.source = Stationary(cache) if v0 == "stationary" else None
        super().__init__(cache, 1 / len(cache.second_starts) if isinstance(v0, Vector) else 1)
        self.cut_short = False

    def enter_stage(self, stage: int) -> None:
        super().enter_stage(stage)
        if self.source:
            self.source.enter_stage(stage)

    def _schedule(self, wanted: Collection[Observer]) -> tuple[dict[int, list[Observer]], list[Observable], int]:
        """Who looks at which step, as far as the budget reaches; what is averaged on the way, and until when."""
        schedule, averaged, stops = defaultdict(list), dict[object, Observable](), 0
        for quantity in wanted:
            if self.reaches(quantity):
                k, inner = self._needs(quantity)
                schedule[k].append(quantity)
                averaged |= {each.key: each for each in inner}
                stops = max(stops, k if inner else 0)
        return schedule, list(averaged.values()), stops

    def _needs(self, quantity: Observer) -> tuple[int, list[Observable]]:
        """Its step, and what it averages on the way there."""
        k, observables = self.members[quantity]
        return k or 0, [inner for each in observables for inner in each.averaged]

    def reaches(self, quantity: Observer) -> bool:
        k, inner = self._needs(quantity)
        return k <= max(1, self.budget / (FEWEST_CHAINS * self._cost_per_step(inner)))

    def _cost_per_step(self, averaged: list[Observable]) -> float:
        moving = self.step_cost * (1 if self.v0 is None else 2)
        return moving + self.look_cost(averaged) + _PAUSE if averaged else moving

    def chain_cost(self, wanted: Collection[Observer]) -> float:
        schedule, averaged, stops = self._schedule(wanted)
        if not schedule:
            return self.budget * 2
        looks = sum(map(self.cost_of_showing, schedule.values()))
        burn_in = self.source.burn_in * self.step_cost if self.source else 0
        return (
            (max(schedule) - stops) * self._cost_per_step([]) + stops * self._cost_per_step(averaged) + looks + burn_in
        )

    def run_block(self, count: int, wanted: Collection[Observer]) -> Collection[Observer]:
        schedule, averaged, stops = self._schedule(wanted)
        second, bias = floats(self.v0.array) if isinstance(self.v0, Vector) else None, 0.0
        if self.source:
            second, bias = self.source.draw(self.chains, count)
            self.spent += count * self.source.burn_in * self.step_cost
        average = any(MEAN in seen.needs for quantity in wanted for seen in self.members[quantity][1])
        state = self.begin(self.chains, count, v0=second, average=average)
        totals: dict[Hashable, list[OnChains]] = {}
        for k in sorted({*range(stops), *schedule}):
            state = self.advance(state, k - state.step)
            certified, rounding_only = self._states(state, bias)
            means = {key: [total * (Enclosure.of(1) / k) for total in pair] for key, pair in totals.items()}
            snapshot = Snapshot(self.cache, certified, rounding_only, averages=means)
            self.show(snapshot, schedule.get(k, []), count)
            for each in averaged if k < stops else []:
                now = snapshot.values(each)
                totals[each.key] = list(map(operator.add, totals[each.key], now)) if k else list(now)
                self.spent += count * (self.look_cost([each]) + _PAUSE)
        self.count_diverged(state.w)
        served = [quantity for due in schedule.values() for quantity in due]
        self.cut_short |= len(served) < len(wanted)
        return served

    def _states(self, state: chains.ChainState, bias: float) -> tuple[dict[str, Vector], dict[str, Vector]]:
        """The chains as they are meant, and as they were computed.

        Each step rounds by at most ε, and later steps multiply that by at most L each. So a computed chain is within
        ε·(1 + L + … + L^k) of the true one. A second chain that began `bias` away from its start adds L^k·bias.
        """
        k, spans = state.step, self.cache.ranges.as_computed(Instant(state.step, self.v0), True)
        farthest = max(spans[name].length.floats[1] for name in (OFFSET, SECOND) if name in spans)
        error = self.stability.step_rounding(farthest) * self.stability.amplification(k)
        if bias:
            error += (self.stability.largest_lipschitz**k * bias).floats[1]

        def within(radius: float) -> dict[str, Vector]:
            found = {OFFSET: self.offsets(state.w, radius)}
            if state.v is not None:
                found[SECOND] = self.offsets(state.v, radius)
                found[V_MINUS_W] = Vector(Intervals.around(state.v, 2 * radius) - state.w)
            if state.total is not None and k:
                summing = (k + 2) * EPSILON * (self.stability.anchor_size + farthest)
                found[MEAN] = self.offsets(state.total / k, radius + (summing if radius == error else 0))
            return found

        certified = within(error)
        return certified, certified if self.stability.largest_lipschitz.high < 1 and not bias else within(
            self.plain_rounding(state.w, 4)
        )

    @property
    def notes(self) -> list[str]:
        if not self.cut_short:
            return super().notes
        return [*super().notes, "The work budget did not reach the last steps; raise it with --budget."]
