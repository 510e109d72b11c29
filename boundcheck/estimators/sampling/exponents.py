"""Chains that carry a tangent vector, for the Lyapunov exponent."""

from collections.abc import Collection

import numpy as np

from boundcheck.estimators.sampling.experiment import FEWEST_CHAINS, Experiment, Observer, Snapshot


class Tangents(Experiment):
    name = "Lyapunov exponent"

    @property
    def _steps(self) -> int:
        """Long, since the tangent's first direction biases the exponent by about 1/steps."""
        return max(2, min(max(4096, 20 * self.problem.steps), int(self.budget / (4 * FEWEST_CHAINS * self.step_cost))))

    def chain_cost(self, wanted: Collection[Observer]) -> float:
        return 2 * self._steps * self.step_cost

    @np.errstate(all="ignore")
    def run_block(self, count: int, wanted: Collection[Observer]) -> Collection[Observer]:
        state = self.begin(self.chains, count, lyapunov=True)
        early = self.advance(state, self._steps // 2)
        late = self.advance(early, early.step)
        self.count_diverged(late.w)
        exponents = 2 * late.lyapunov - early.lyapunov  # over the second half alone
        self.show(Snapshot(self.cache, {}, {}, samples=exponents), wanted, count)
        return wanted
