"""The simulations behind the Monte Carlo estimators. Only this package loads the compiled engine."""

from boundcheck.estimators.bench import Bench, Instant
from boundcheck.estimators.observable import OFFSET, Observable
from boundcheck.estimators.sampling.experiment import Experiment
from boundcheck.estimators.sampling.stationary import Stationary
from boundcheck.estimators.sampling.transient import Transient


def experiment_for(bench: Bench, instant: Instant, observable: Observable | None = None) -> Experiment:
    """The simulation that reaches this instant. All claims on a problem share it.

    Long after the chain has forgotten its start, stationary chains stand for it in an observable of w alone.
    """
    if instant.k is None or (observable and _is_as_if_stationary(bench, instant.k, observable)):
        return _stationary(bench)
    if instant.v0 not in bench.experiments:
        bench.experiments[instant.v0] = Transient(bench, instant.v0)
    return bench.experiments[instant.v0]  # type: ignore[no-any-return]


def _stationary(bench: Bench) -> Stationary:
    if "settled" not in bench.experiments:
        bench.experiments["settled"] = Stationary(bench)
    return bench.experiments["settled"]  # type: ignore[no-any-return]


def _is_as_if_stationary(bench: Bench, k: int, observable: Observable) -> bool:
    if observable.needs != {OFFSET} or observable.averaged or not bench.reach.forgets_its_start:
        return False
    merged_by = _stationary(bench).merged_by
    return merged_by is not None and k >= merged_by
