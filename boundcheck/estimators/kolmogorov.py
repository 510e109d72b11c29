"""KS(x, y): the largest difference between two laws' distribution functions, in any one coordinate."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import Floats, Intervals
from boundcheck.errors import Unknown
from boundcheck.estimators import gridded
from boundcheck.estimators.cache import ProblemCache
from boundcheck.estimators.instant import Instant
from boundcheck.estimators.observable import W_INF, Observable, chain_of, vectors
from boundcheck.estimators.quantity import Quantity

if TYPE_CHECKING:
    from boundcheck.estimators.sampling.experiment import Snapshot

_THRESHOLDS = 256
_GRID, _RESOLVED = "the transfer operator", 1e-3  # the grid shows no smaller distance
_UNIT = Enclosure.between(0, 1)


def between_tails(first: Intervals, second: Intervals) -> Enclosure:
    """From the probabilities of lying at or above each of some thresholds, along the last axis."""

    def after(tails: Intervals) -> Floats:
        return np.concatenate([tails.low[..., 1:], 0 * tails.low[..., :1]], axis=-1)

    highest = max(float((x - after(y)).high.max()) for x, y in ((first, second), (second, first)))
    return Enclosure.between(float(abs(first - second).low.max()), min(1, highest))


class Kolmogorov(Quantity):
    """The first block of chains chooses the thresholds, and the later ones are counted against them.

    From n samples, a distribution function is off by more than t somewhere with probability at most 2·exp(−2nt²). That
    is the inequality of Dvoretzky, Kiefer and Wolfowitz, with Massart's constant.
    """

    def __init__(self, cache: ProblemCache, first: Observable, second: Observable, instant: Instant) -> None:
        super().__init__(cache, _UNIT, _UNIT)
        self.pair, self.instant = (first, second), Instant() if W_INF in first.needs | second.needs else instant
        self._thresholds: Floats | None = None
        self._counts = np.zeros((2, 3, cache.problem.d, _THRESHOLDS + 1))  # by law; surely, possibly, seemingly above
        self._samples, self._is_solved = 0, False

    def _solve(self, entries: int) -> None:
        names = [chain_of(each.tree) for each in self.pair]
        on_grid = self.instant.v0 in (None, "stationary", self.cache.problem.v0)
        if None in names or not on_grid or self._is_solved:
            return
        self._is_solved = True
        with suppress(Unknown):
            self.narrow(reduce(Enclosure.maximum, gridded.straddle(self.cache, self.instant.k or 0)), _GRID)
            if self.certain.floats[1] > _RESOLVED:
                both = (gridded.tails(self.cache, str(name), self.instant) for name in names)
                self.narrow(reduce(Enclosure.maximum, map(between_tails, *both)), _GRID)

    def enlist(self, risk: float) -> None:
        from boundcheck.estimators.sampling import experiment_for

        self.risk, self.experiment = risk, experiment_for(self.cache, self.instant)
        self.experiment.admit(self, self.instant.k, self.pair)

    def observe(self, snapshot: Snapshot) -> None:
        """Of several looks at one block, only the last counts: the samples must be independent."""
        self._latest = [[vectors(side).array for side in snapshot.values(each)] for each in self.pair]
        if snapshot.floor_only:
            self._latest = [
                [rounding_only + Intervals(-np.inf, np.inf), rounding_only] for _, rounding_only in self._latest
            ]

    def close_block(self) -> None:
        clouds, self._latest = self._latest, []
        if self._thresholds is None:
            points = np.nan_to_num(np.concatenate([rounding_only.middle for _, rounding_only in clouds])).clip(
                -1e100, 1e100
            )
            ordered = np.sort(points, axis=0)
            places = np.linspace(0, len(points) - 2, _THRESHOLDS).astype(int)
            self._thresholds = np.insert((ordered[places] + ordered[places + 1]).T / 2, 0, -np.inf, axis=1)
            return
        for counts, (certified, rounding_only) in zip(self._counts, clouds, strict=True):
            for count, ends in zip(
                counts, (certified.low, certified.high, np.nan_to_num(rounding_only.middle)), strict=True
            ):
                columns = zip(np.sort(ends, axis=0).T, self._thresholds, strict=True)
                count += [len(ends) - np.searchsorted(column, thresholds) for column, thresholds in columns]
        self._samples += len(clouds[0][0])

    def _limits(self, margin: float) -> Enclosure:
        if not self._samples:
            return self.certain
        shares = self._counts / self._samples
        return self.narrowed(between_tails(*(Intervals(x[0] - margin, x[1] + margin).clip(0, 1) for x in shares)))

    @property
    def enclosure(self) -> Enclosure:
        """The limits from n samples get risk/(n·(n + 1)), shared among two laws, two tails and the coordinates."""
        ways = 4 * self.cache.problem.d * max(1, self._samples) * (self._samples + 1)
        return self._limits(math.sqrt(math.log(ways / (self.risk or 1)) / (2 * max(1, self._samples))) + 1e-12)

    @property
    def best_case(self) -> Enclosure:
        return Enclosure.of(float(self.certain)) if self.wants_more else self._limits(0)

    @property
    def wants_more(self) -> bool:
        return self._thresholds is not None and not self._samples

    @property
    def sampled(self) -> tuple[float, float] | None:
        if not self._samples:
            return None
        first, second = self._counts[:, 2] / self._samples
        return float(np.abs(first - second).max()), 0.5 / math.sqrt(self._samples)

    @property
    def evidence(self) -> str:
        return "statistical" if self._samples else "exact"
