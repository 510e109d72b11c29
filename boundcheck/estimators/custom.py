"""A quantity that the user's own function samples."""

from __future__ import annotations

from typing import TYPE_CHECKING

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.claims.estimator import Estimator
from boundcheck.errors import BoundcheckError
from boundcheck.estimators.cache import ProblemCache
from boundcheck.estimators.mean import SampledMean

if TYPE_CHECKING:
    from boundcheck.estimators.sampling.experiment import Snapshot


class Custom(SampledMean):
    def __init__(self, cache: ProblemCache, name: str, estimator: Estimator, k: int | None) -> None:
        super().__init__(cache, Enclosure.between(estimator.low, estimator.high))
        self.name, self.estimator, self.k = name, estimator, k

    def enlist(self, risk: float) -> None:
        from boundcheck.estimators.sampling.drawn import Drawn

        self.risk = risk
        self.experiment = self.cache.kept(self.estimator, lambda: Drawn(self.cache, self.estimator))
        self.experiment.admit(self, self.k, [])

    def observe(self, snapshot: Snapshot) -> None:
        samples = snapshot.samples
        if not (inside := (self.estimator.low <= samples) & (samples <= self.estimator.high)).all():
            raise BoundcheckError(
                f"the estimator {self.name} drew {samples[~inside][0]}, outside its range {self.support}"
            )
        self.mean_estimator.record(Intervals.of(samples), Intervals.of(samples))
