"""Verdicts for claims on a problem: exact methods first, then rounds of sampling within one allotment of risk."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from os import PathLike
from typing import Any

from boundcheck.checks.case import Case
from boundcheck.checks.hypotheses import unavailable
from boundcheck.checks.result import SEVERITY, Hypothesis, Result, Results
from boundcheck.checks.schedules import scheduled
from boundcheck.claims.catalogue import catalogue
from boundcheck.claims.claim import Claim, choice
from boundcheck.claims.files import load_claim
from boundcheck.errors import BoundcheckError, Interrupted, Unknown
from boundcheck.estimators.bench import Bench, Effort, Progress
from boundcheck.estimators.quantity import Quantity
from boundcheck.problems import values
from boundcheck.problems.absorbing import MOST_SETS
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


def severity(result: Result) -> tuple[int, float]:
    return SEVERITY.index(result.verdict), result.ratio or 0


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
    whole, groups = Bench(as_problem(problem), effort), list[list[Case | Result]]()
    loaded = [load_claim(claim) for claim in chosen]

    def begun() -> list[Case]:
        return [entry for group in groups for entry in group if isinstance(entry, Case)]

    def so_far() -> list[Result]:
        return Results(_worst([x.result() if isinstance(x, Case) else x for x in group]) for group in groups)

    try:
        for claim in loaded:
            cases = [_unasked(claim)] if claims is None and claim.schedule else cases_for(claim, whole)
            groups += [cases] if claim.schedule else [[each] for each in cases]
        settle([case for case in begun() if case.points], method, risk)
    except KeyboardInterrupt:
        for case in begun():
            case.update()
        raise Interrupted([_cut_short(result) for result in so_far()]) from None
    results = so_far()
    for result, group in zip(results, groups, strict=True):
        inspect(result, [entry for entry in group if isinstance(entry, Case)])
    return results


def _unasked(claim: Claim) -> Case | Result:
    reason = Hypothesis("the claim is about the problem's step size", "false", "it sets its own; name it to run it")
    return Result(claim.id, "not-applicable", hypotheses=(reason,))


def _cut_short(result: Result) -> Result:
    """What would settle an open verdict is not known yet."""
    if result.verdict != "not-refuted":
        return result
    return replace(result, notes=(*result.notes[:-1], "The check was interrupted."))


def _worst(results: list[Result]) -> Result:
    """Of one claim's schedules. One that misses a hypothesis lies outside the claim."""
    inside = [result for result in results if result.verdict != "not-applicable"] or results
    worst = max(inside, key=severity)
    tried = (f"Checked on {len(inside)} choices of the schedule's parameters.",) * (
        len(inside) > 1 and bool(worst.notes)
    )
    return replace(worst, notes=(*tried, *worst.notes))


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


def cases_for(claim: Claim, whole: Bench) -> list[Case | Result]:
    """A case for each absorbing set or schedule that the claim asks for, or a result where those cannot be had."""
    try:
        if claim.each:
            return _on_sets(claim, whole)
        problems = scheduled(claim, whole.problem)
    except Unknown as reason:
        return [Result(claim.id, "not-applicable", hypotheses=(unavailable(claim, reason),))]
    shared = replace(whole.effort, budget=whole.effort.budget / len(problems))
    return [Case(claim, whole if each is whole.problem else Bench(each, shared)) for each in problems]


def _on_sets(claim: Claim, whole: Bench) -> list[Case | Result]:
    if whole.landscape.count <= MOST_SETS:
        return [Case(claim, part) for part in whole.parts]
    case = Case(claim, whole.likeliest_part)
    note = f"Of {whole.landscape.count:,} absorbing sets only the likeliest was checked. Move w0 to check another."
    return [case, *[Result(claim.id, "not-refuted", notes=(note,))] * bool(case.points)]


def settle(cases: list[Case], method: str, risk: float) -> None:
    for case in cases:
        case.update() if method == "monte-carlo" else case.solve(last_resort=method == "exact")
    if method == "exact":
        return
    sampled = {case: case.quantities if method == "monte-carlo" else case.unsolved for case in cases}
    sampled = {case: quantities for case, quantities in sampled.items() if quantities}
    for quantities in sampled.values():
        for quantity in quantities:
            quantity.enlist(risk / len(sampled) / len(quantities))
    wanted = [q for case in sampled for q in (case.quantities if method == "monte-carlo" else case.first_wanted())]
    while _run_round(wanted):
        for case in sampled:
            case.update()
        wanted = [quantity for case in sampled for quantity in case.wanted()]


def _run_round(wanted: list[Quantity]) -> bool:
    by_experiment = defaultdict(list)
    for quantity in dict.fromkeys(wanted):
        if quantity.experiment is not None and not quantity.experiment.exhausted:
            by_experiment[quantity.experiment].append(quantity)
    for experiment, quantities in by_experiment.items():
        experiment.run_round(quantities)
    return bool(by_experiment)
