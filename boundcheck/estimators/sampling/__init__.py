"""The simulations behind the Monte Carlo estimators. Only this package loads the compiled engine."""

from boundcheck.estimators.bench import Bench, Instant
from boundcheck.estimators.sampling.experiment import Experiment
from boundcheck.estimators.sampling.stationary import Stationary
from boundcheck.estimators.sampling.transient import Transient


def experiment_for(bench: Bench, instant: Instant) -> Experiment:
    """The simulation that reaches this instant. All claims on a problem share it."""
    key = "settled" if instant.k is None else instant.v0
    if key not in bench.experiments:
        bench.experiments[key] = Stationary(bench) if instant.k is None else Transient(bench, instant.v0)
    return bench.experiments[key]  # type: ignore[no-any-return]
