"""Rounds of calls to a user's estimator."""

from collections.abc import Collection

import numpy as np

from boundcheck.claims.estimator import Estimator
from boundcheck.errors import BoundcheckError
from boundcheck.estimators.cache import ProblemCache
from boundcheck.estimators.sampling.experiment import Experiment, Observer, Snapshot

_OWN_COST = 200  # a guess, for one sample


class Drawn(Experiment):
    name = "your estimator"

    def __init__(self, cache: ProblemCache, estimator: Estimator) -> None:
        super().__init__(cache)
        self.estimator = estimator

    def chain_cost(self, wanted: Collection[Observer]) -> float:
        return sum(
            (self.members[quantity][0] or self.problem.steps) * self.step_cost + _OWN_COST for quantity in wanted
        )

    def run_block(self, count: int, wanted: Collection[Observer]) -> Collection[Observer]:
        seed = int(np.random.SeedSequence([self.seed, self.chains]).generate_state(1, np.uint64)[0])
        for quantity in wanted:
            samples = np.asarray(self.estimator.draw(self.problem, self.members[quantity][0], count, seed), dtype=float)
            if samples.shape != (count,):
                raise BoundcheckError(
                    f"an estimator must return one number for each of {count} chains, not {samples.shape}"
                )
            quantity.observe(Snapshot(self.cache, {}, {}, samples=samples))
        self.spent += count * self.chain_cost(wanted)
        self.cache.effort.progress(self.name, self.spent / self.budget)
        return wanted
