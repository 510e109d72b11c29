"""W1(x, y): at most the cost of any coupling, and at least the difference in any 1-Lipschitz function's means.

The distance between two samples is never used. It is biased upward, and far so in more than one dimension.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from boundcheck.arithmetic.enclosure import NON_NEGATIVE, Enclosure
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.arithmetic.vector import Vector
from boundcheck.errors import Unknown
from boundcheck.estimators import solved
from boundcheck.estimators.bench import Bench, Instant
from boundcheck.estimators.mean import Mean
from boundcheck.estimators.observable import Observable, difference, length
from boundcheck.estimators.quantity import Quantity
from boundcheck.stats.tally import Tally

if TYPE_CHECKING:
    from boundcheck.estimators.sampling.experiment import Snapshot

TestFunction = Callable[[Vector], Intervals]


class Wasserstein(Quantity):
    def __init__(self, bench: Bench, first: Observable, second: Observable, instant: Instant) -> None:
        self.pair = first, second
        self.apart = Observable(difference(second.tree, first.tree), first.constant)
        self.coupling = Mean(bench, Observable(length(self.apart.tree), first.constant), instant)
        super().__init__(bench, NON_NEGATIVE, self.coupling.trivial.hull(Enclosure.of(0)))
        self.instant = self.coupling.instant
        self._contrast = Tally(Enclosure.between(-self.coupling.support, self.coupling.support))
        self._test: TestFunction | None = None
        self._take_coupling()

    def _take_coupling(self) -> None:
        self.certain = self.certain.within(Enclosure.between(0, self.coupling.certain))
        self.methods += [method for method in self.coupling.methods if method not in self.methods]

    def solve(self, entries: int) -> None:
        self.coupling.solve(entries)
        self._take_coupling()
        with suppress(Unknown):
            means = solved.by_moments(self.bench, self.apart, self.instant).mean.norm()
            self.narrow(Enclosure.between(means, np.inf), "moment equations")
        with suppress(Unknown):
            x, y = (solved.by_enumeration(self.bench, each, self.instant, entries) for each in self.pair)
            self.narrow(_between_atoms(x, y), "enumeration")

    def enlist(self, risk: float) -> None:
        from boundcheck.estimators.sampling import experiment_for

        self.risk = self.coupling.risk = risk / 2
        self.experiment = experiment_for(self.bench, self.instant)
        self.experiment.admit(self, self.instant.k, [self.coupling.observable, *self.pair])

    def observe(self, snapshot: Snapshot) -> None:
        self.coupling.observe(snapshot)
        (x, rough_x), (y, rough_y) = map(snapshot.values, self.pair)
        if self._test is None:
            self._pilot = rough_x, rough_y
        elif not snapshot.floor_only:
            self._contrast.record(self._test(y) - self._test(x), self._test(rough_y) - self._test(rough_x))

    def close_block(self) -> None:
        """The first block only chooses the test function, which is then fixed for all later ones."""
        self.coupling.close_block()
        self._contrast.close_block()
        if self._test is None:
            x, y = self._pilot
            with np.errstate(all="ignore"):
                self._test = max(_test_functions(x, y), key=lambda test: np.mean((test(y) - test(x)).middle))
            del self._pilot

    @property
    def enclosure(self) -> Enclosure:
        return self.narrowed(Enclosure.between(self._contrast.limits(self.risk), self.coupling.enclosure))

    @property
    def best_case(self) -> Enclosure:
        hoped = self._contrast.best_case if self._contrast.has_limits else self.coupling.best_case
        return self.narrowed(
            Enclosure.between(hoped if self.coupling.support.is_bounded else 0, self.coupling.best_case)
        )

    @property
    def wants_more(self) -> bool:
        """So far only the test function has been chosen."""
        return self.coupling.tally.has_limits and self.coupling.support.is_bounded and not self._contrast.has_limits

    @property
    def sampled(self) -> tuple[float, float] | None:
        return self.coupling.sampled

    @property
    def value(self) -> float | None:
        """Where W1 itself is not pinned down, the cost of running both chains on the same batches."""
        if self.certain.estimate is not None or (cost := self.coupling.value) is None:
            return self.certain.estimate
        low, high = self.enclosure.floats
        return min(max(cost, low), high)

    @property
    def evidence(self) -> str:
        return self.coupling.evidence

    @property
    def notes(self) -> list[str]:
        if self.enclosure.estimate is not None:
            return []
        return [
            "W1 is at least what a Lipschitz test function shows and at most a coupling's cost, which is the value."
        ]


@np.errstate(all="ignore")
def _test_functions(x: Vector, y: Vector) -> list[TestFunction]:
    """1-Lipschitz functions that are likely to be larger on y than on x."""
    centres = [np.nan_to_num(cloud.array.middle.mean(axis=0), posinf=0, neginf=0) for cloud in (x, y)]
    gaps = np.nan_to_num((y - x).array.middle, posinf=0, neginf=0)
    directions = [centres[1] - centres[0], gaps[np.abs(gaps).sum(axis=1).argmax()]]
    units = [u / size for u in directions if 1e-140 < (size := np.linalg.norm(u) * (1 + 1e-9)) < np.inf]
    home, away = (Vector(Intervals.of(centre)) for centre in centres)
    return [
        *(Vector(Intervals.of(unit)).dot for unit in units),
        lambda point: (point - home).norm(),
        lambda point: -(point - away).norm(),
    ]


def _between_atoms(x: Vector, y: Vector) -> Enclosure:
    """For two lists of equally likely points. On a line, matching them in order is the best coupling."""
    low, high = Enclosure.of(0), Enclosure.of(np.inf)
    for test in _test_functions(x, y):
        xs, ys = test(x), test(y)
        low = low.maximum(abs(xs.rearranged(np.sort) - ys.rearranged(np.sort)).mean().enclosure())
        matched = Vector(x.array[np.argsort(xs.middle)] - y.array[np.argsort(ys.middle)])
        high = high.minimum(matched.norm().mean().enclosure())
    return Enclosure.between(low, high)
