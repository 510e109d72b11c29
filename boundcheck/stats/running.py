"""The mean of samples that arrive in blocks, and its standard error."""

import math

import numpy as np

from boundcheck.arithmetic.intervals import Floats


class RunningMean:
    def __init__(self) -> None:
        self.count, self.mean, self._scatter = 0, 0.0, 0.0

    @np.errstate(all="ignore")
    def add(self, samples: Floats) -> None:
        count, mean = len(samples), float(samples.mean())
        shift, share = mean - self.mean, count / (self.count + count)
        self._scatter += float(((samples - mean) ** 2).sum()) + shift * shift * self.count * share
        self.count, self.mean = self.count + count, self.mean + shift * share

    @property
    def standard_error(self) -> float:
        return math.sqrt(self._scatter / (self.count * (self.count - 1))) if self.count > 1 else math.inf
