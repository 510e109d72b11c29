"""Verdicts for claims on a problem: exact methods first, then rounds of sampling within one allotment of risk."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from os import PathLike
from typing import Any

from boundcheck.checks.case import Case
from boundcheck.checks.check import Check, checks_of
from boundcheck.checks.result import Hypothesis, Result, Results, severity
from boundcheck.checks.rounds import settle
from boundcheck.claims.catalogue import catalogue
from boundcheck.claims.claim import Claim, choice
from boundcheck.claims.constancy import check_constancy
from boundcheck.claims.files import load_claim
from boundcheck.errors import BoundcheckError, Interrupted
from boundcheck.estimators.cache import Effort, ProblemCache, Progress
from boundcheck.problems import values
from boundcheck.problems.files import as_problem
from boundcheck.problems.problem import Problem

METHODS = ("auto", "exact", "monte-carlo")

ClaimLike = Claim | str | PathLike[str]
ProblemLike = Problem | str | PathLike[str]


def verify(claim: ClaimLike, problem: ProblemLike, **options: Any) -> Result:
    """Check one claim. Of several absorbing sets the worst is returned. The options are those of `verify_all`.

    Example:
        verify("stationary-error", Quadratic([1, 3], [0, 1], eta="1/4")).verdict
    """
    results = verify_all([claim], problem, **options)
    return max(results, key=severity)


def verify_all(
    claims: Iterable[ClaimLike] | None,
    problem: ProblemLike,
    *,
    method: str = "auto",
    seed: int = 0,
    risk: float = 1e-6,
    budget: float = 1.0,
    workers: int | None = None,
    executor: Any = None,
    progress: Progress = lambda what, share: None,
    inspect: Callable[[Result, list[Case]], None] = lambda result, cases: None,
) -> list[Result]:
    """One result for each claim and absorbing set.

    Args:
        claims: claims, catalogue ids or files. None is every true theorem in the catalogue.
        method: "exact" never samples; "monte-carlo" samples even where an exact method applies.
        risk: the probability, at most, that any statistical limit among the results is wrong.
        budget: the work allowed to each simulation, in multiples of the default.
        workers: threads for the chains; by default one for each CPU.
        executor: a `concurrent.futures.Executor` or a Dask client, to run the chains on. No number depends on it.
        inspect: called with each result and the cases behind it, once every result is made.

    Ctrl-C raises `Interrupted`, with the results so far.
    """
    check_options(method, seed, risk, budget)
    workers = None if workers is None else values.count(workers, "workers")
    if executor is not None:
        from boundcheck.cluster import Workers

        executor = Workers.of(executor, workers)
    effort = Effort(values.count(seed, "seed", least=0), budget, workers, progress, executor)
    chosen = [entry.id for entry in catalogue() if entry.expect == "holds"] if claims is None else claims
    whole, checks = ProblemCache(as_problem(problem), effort), list[Check]()
    loaded = [load_claim(claim) for claim in chosen]
    for claim in loaded:
        check_constancy(claim)
    try:
        for claim in loaded:
            checks += [_unasked(claim)] if claims is None and claim.schedule else checks_of(claim, whole)
        settle(checks, method, risk)
    except KeyboardInterrupt:
        for case in (case for check in checks for case in check.cases):
            case.update()
        raise Interrupted([_cut_short(check.result()) for check in checks]) from None
    results = Results(check.result() for check in checks)
    for result, check in zip(results, checks, strict=True):
        inspect(result, check.cases)
    return results


def _unasked(claim: Claim) -> Check:
    why = "it sets its own step size, so it runs only when it is named"
    reason = Hypothesis("the claim is about the problem's step size", "false", why, in_words=True)
    return Check(Result(claim.id, "not-applicable", hypotheses=(reason,)))


def _cut_short(result: Result) -> Result:
    """What would settle an open verdict is not known yet."""
    if result.verdict != "not-refuted":
        return result
    return replace(result, notes=(*result.notes[:-1], "The check was interrupted."))


def check_options(method: str = "auto", seed: int = 0, risk: float = 1e-6, budget: float = 1.0) -> None:
    choice(method, "method", METHODS)
    values.count(seed, "seed", least=0)
    check_risk(risk)
    if not 0 < budget < math.inf:
        raise BoundcheckError(f"budget must be a positive number, not {budget}")


def check_risk(risk: float) -> float:
    if not 1e-100 <= risk < 1:
        raise BoundcheckError(f"risk must be a probability from 1e-100 to below 1, not {risk}")
    return risk
