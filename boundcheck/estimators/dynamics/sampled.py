"""An average over independent chains."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from boundcheck.arithmetic.intervals import Floats


@dataclass(frozen=True)
class Sampled:
    """The standard error says nothing of bias. The value is None where it is infinite or was not measured."""

    value: float | None
    standard_error: float | None
    infinite: str | None = None  # "inf" or "-inf", where the value is that

    @staticmethod
    def of(totals: Floats, weights: Floats | None = None) -> Sampled:
        """The sum of the totals over that of the weights, with an entry for each chain."""
        count, weights = len(totals), np.ones(len(totals)) if weights is None else weights
        if not count or not np.isfinite(totals).all():
            kinds = {str(float(total)) for total in totals[~np.isfinite(totals)]}
            return Sampled(None, None, kinds.pop() if kinds in ({"inf"}, {"-inf"}) else None)
        mean = float(totals.sum() / weights.sum())
        if count == 1:
            return Sampled(mean, None)
        scatter = float(((totals - mean * weights) ** 2).sum())
        return Sampled(mean, math.sqrt(scatter * count / (count - 1)) / float(weights.sum()))
