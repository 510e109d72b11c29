"""An average over independent chains."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from boundcheck.arithmetic.intervals import Floats


@dataclass(frozen=True)
class Sampled:
    """The standard error says nothing of bias. A rate of −∞ is None."""

    value: float | None
    standard_error: float | None

    @staticmethod
    def of(totals: Floats, weights: Floats | None = None) -> Sampled:
        """The sum of the totals over that of the weights, with an entry for each chain."""
        count, weights = len(totals), np.ones(len(totals)) if weights is None else weights
        if not count or not np.isfinite(totals).all():
            return Sampled(None, None)
        mean = float(totals.sum() / weights.sum())
        if count == 1:
            return Sampled(mean, None)
        scatter = float(((totals - mean * weights) ** 2).sum())
        return Sampled(mean, math.sqrt(scatter * count / (count - 1)) / float(weights.sum()))
