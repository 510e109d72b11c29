"""E(x) and P(event)."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from boundcheck.arithmetic.enclosure import ANY, Enclosure
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.errors import Unknown
from boundcheck.estimators import gridded, solved
from boundcheck.estimators.bench import Bench, Instant
from boundcheck.estimators.observable import SETTLED, SPREAD, Observable
from boundcheck.estimators.quantity import Quantity
from boundcheck.problems.absorbing import AbsorbingSet
from boundcheck.stats.tally import Tally

if TYPE_CHECKING:
    from boundcheck.estimators.sampling.experiment import Snapshot


class Tallied(Quantity):
    """The mean of samples that lie in `support`. One chain gives one sample."""

    def __init__(self, bench: Bench, support: Enclosure, trivial: Enclosure = ANY) -> None:
        super().__init__(bench, support, trivial)
        self.support, self.tally = support, Tally(support)

    def close_block(self) -> None:
        self.tally.close_block()

    @property
    def enclosure(self) -> Enclosure:
        return self.narrowed(self.tally.limits(self.risk))

    @property
    def best_case(self) -> Enclosure:
        return self.narrowed(self.tally.best_case)

    @property
    def sampled(self) -> tuple[float, float] | None:
        return self.tally.estimate

    @property
    def evidence(self) -> str:
        return "statistical" if self.tally.has_limits else "exact"

    @property
    def notes(self) -> list[str]:
        if self.tally.count and not self.enclosure.is_bounded:
            side = "lower" if self.enclosure.floats[0] == -math.inf else "upper"
            return [f"No finite range is known for the measured quantity, so sampling gives it no {side} limit."]
        return []


class Mean(Tallied):
    def __init__(self, bench: Bench, observable: Observable, instant: Instant, trivial: Enclosure = ANY) -> None:
        self.observable, self.instant = observable, Instant() if SETTLED in observable.needs else instant
        support = bench.range_of(observable, self.instant).within(trivial)
        super().__init__(bench, support, support if isinstance(bench.problem, AbsorbingSet) else trivial)
        if observable.is_just("norm", SPREAD) and instant.k is not None:
            # Each step scales the distance by a factor within its map's own range, and the maps are independent.
            apart = bench.ranges(Instant(0, instant.v0))[SPREAD].length
            rates = Enclosure.between(bench.problem.expected(bench.reach.least_stretches), bench.reach.mean_stretch)
            self.narrow(rates**instant.k * apart, "the maps' Lipschitz constants")

    def _solve(self, entries: int) -> None:
        bench, observable, instant = self.bench, self.observable, self.instant
        methods: dict[str, Callable[[], Enclosure]] = {
            "moment equations": lambda: solved.by_moments(bench, observable, instant).mean,
            "enumeration": lambda: solved.by_enumeration(bench, observable, instant, entries).mean().enclosure(),
            "the transfer operator": lambda: self._on_grid,
            "moment equations from w_star": lambda: solved.stationary_floor_by_moments(bench, observable),
            "enumeration from w_star": lambda: solved.stationary_floor(bench, observable, entries),
        }
        for name, method in methods.items():
            if not self.is_known_to(1e-7) or (name == "moment equations" and self.certain.exact is None):
                with suppress(Unknown):
                    self.narrow(method(), name)

    @cached_property
    def _on_grid(self) -> Enclosure:
        return gridded.by_transfer(self.bench, self.observable, self.instant)

    def enlist(self, risk: float) -> None:
        from boundcheck.estimators.sampling import experiment_for

        self.risk, self.experiment = risk, experiment_for(self.bench, self.instant, self.observable)
        self.experiment.admit(self, self.instant.k, [self.observable])

    def observe(self, snapshot: Snapshot) -> None:
        sure, rough = snapshot.values(self.observable)
        if snapshot.floor_only:
            valid = solved.grows_to_stationary(self.bench, self.observable)
            sure = Intervals(sure.low if valid else np.full(len(sure), -np.inf), np.full(len(sure), np.inf))
        self.tally.record(sure, rough if snapshot.settled else rough * ANY)
