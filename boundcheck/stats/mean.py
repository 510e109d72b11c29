"""Limits and an estimate for a mean, from independent samples that are each known only to within an interval."""

import math

import numpy as np

from boundcheck.arithmetic.enclosure import ANY, Enclosure
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.stats.limits import MeanLimits
from boundcheck.stats.running import RunningMean


class MeanEstimator:
    """A block of sources may be recorded several times. Each source gives one sample, the mean of its records."""

    def __init__(self, support: Enclosure) -> None:
        self._limits = MeanLimits(*support.floats)
        self._values, self._blur, self._lows, self._highs = (RunningMean() for _ in range(4))
        self._records: list[tuple[Intervals, Intervals]] = []
        self._latest: dict[float, Enclosure] = {}

    def record(self, certified: Intervals, rounding_only: Intervals) -> None:
        """`certified` holds the true values, bias and all, and gives the limits. The other gives the estimate."""
        self._records.append((certified.clip(self._limits.floor, self._limits.top), rounding_only))

    def close_block(self) -> None:
        if self._records:
            certified, rounding_only = (_mean(records) for records in zip(*self._records, strict=True))
            self._limits.add(certified.low, certified.high)
            self._values.add(rounding_only.middle)
            self._blur.add(rounding_only.radius)
            self._lows.add(certified.low)
            self._highs.add(certified.high)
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
