"""Limits and an estimate for a mean, from independent samples that are each known only to within an interval."""

import math

import numpy as np

from boundcheck.arithmetic.enclosure import ANY, Enclosure
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.stats.limits import MeanLimits
from boundcheck.stats.running import RunningMean


class Tally:
    """A block of sources may be recorded several times. Each source gives one sample, the mean of its records."""

    def __init__(self, support: Enclosure) -> None:
        self._limits = MeanLimits(*support.floats)
        self._values, self._blur, self._lows, self._highs = (RunningMean() for _ in range(4))
        self._records: list[tuple[Intervals, Intervals]] = []
        self._latest: dict[float, Enclosure] = {}

    def record(self, sure: Intervals, rough: Intervals) -> None:
        """`sure` holds the true values, bias and all. `rough` allows for rounding only, and gives the estimate."""
        self._records.append((sure.clip(self._limits.floor, self._limits.top), rough))

    def close_block(self) -> None:
        if self._records:
            sure, rough = (_mean(records) for records in zip(*self._records, strict=True))
            self._limits.add(sure.low, sure.high)
            self._values.add(rough.middle)
            self._blur.add(rough.radius)
            self._lows.add(sure.low)
            self._highs.add(sure.high)
            self._records, self._latest = [], {}

    @property
    def count(self) -> int:
        return self._values.count

    @property
    def has_limits(self) -> bool:
        return self._values.count > 0 and (math.isfinite(self._limits.floor) or math.isfinite(self._limits.top))

    def limits(self, risk: float) -> Enclosure:
        if self.has_limits and risk not in self._latest:
            self._latest[risk] = Enclosure.between(*self._limits.at(risk))
        return self._latest.get(risk, ANY)

    @property
    def best_case(self) -> Enclosure:
        """Where the limits are heading. They never reach it on a side where the support has no end."""
        low, high = self._lows.mean, self._highs.mean
        return Enclosure.between(
            low if self.has_limits and math.isfinite(low + self._limits.floor) else -math.inf,
            high if self.has_limits and math.isfinite(high + self._limits.top) else math.inf,
        )

    @property
    def estimate(self) -> tuple[float, float] | None:
        """The mean and its standard error, unless it overflowed or is lost in rounding."""
        mean, error = self._values.mean, self._values.standard_error
        visible = self._values.count > 1 and self._blur.mean <= 0.05 * abs(mean) + error
        return (mean, error) if visible and math.isfinite(mean + error) else None


def _mean(records: tuple[Intervals, ...]) -> Intervals:
    if len(records) == 1:
        return records[0]
    return Intervals(np.array([r.low for r in records]), np.array([r.high for r in records])).mean()
