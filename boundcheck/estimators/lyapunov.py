"""The top Lyapunov exponent."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.listing import Listing
from boundcheck.errors import Unknown
from boundcheck.estimators.bench import Bench
from boundcheck.estimators.quantity import Quantity
from boundcheck.exact.transfer import lyapunov
from boundcheck.problems.absorbing import AbsorbingSet
from boundcheck.stats.running import RunningMean

if TYPE_CHECKING:
    from boundcheck.estimators.sampling.experiment import Snapshot


class Lyapunov(Quantity):
    """Enclosed by the maps' own rates, and on an absorbing set by the grid. Simulation only estimates it."""

    def __init__(self, bench: Bench) -> None:
        rates = (bench.reach.least_stretches, bench.reach.stretches)
        super().__init__(
            bench, Enclosure.between(*(bench.problem.expected(Listing.map(Enclosure.log, each)) for each in rates))
        )
        self._exponents = RunningMean()
        if isinstance(bench.problem, AbsorbingSet):  # whatever the method: epsilon and c0 rest on this enclosure
            with suppress(Unknown):
                self.narrow(lyapunov(bench.problem), "the transfer operator")

    def enlist(self, risk: float) -> None:
        from boundcheck.estimators.sampling.tangents import Tangents

        self.experiment = self.bench.experiments.setdefault("tangents", Tangents(self.bench))
        self.experiment.admit(self, None, [])

    def observe(self, snapshot: Snapshot) -> None:
        self._exponents.add(snapshot.rough["exponent"])

    @property
    def sampled(self) -> tuple[float, float] | None:
        mean, error = self._exponents.mean, self._exponents.standard_error
        return (mean, error) if abs(mean) + error < float("inf") else None
