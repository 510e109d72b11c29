"""Claims as assertions in a test suite."""

from boundcheck.checks.options import Approach
from boundcheck.checks.result import Result
from boundcheck.checks.verify import ClaimLike, ProblemLike, verify
from boundcheck.cluster import ExecutorLike
from boundcheck.estimators.cache import Progress
from boundcheck.report.results import described


def assert_holds(
    claim: ClaimLike,
    problem: ProblemLike,
    *,
    allow_not_refuted: bool = False,
    method: Approach = "auto",
    seed: int = 0,
    risk: float = 1e-6,
    budget: float = 1.0,
    workers: int | None = None,
    executor: ExecutorLike | None = None,
    progress: Progress = lambda what, share: None,
) -> Result:
    """Fail a test, with the full result, unless the claim is shown to hold on the problem.

    Args:
        claim: a `Claim`, a catalogue id, or a claim file.
        problem: a `Problem`, or a problem file.
        allow_not_refuted: also pass when neither verdict is shown, as on a tie in floating point.
        method: "exact" never samples; "monte-carlo" samples even where an exact method applies; "auto" prefers exact.
        seed: the same seed gives the same numbers.
        risk: the probability, at most, that any statistical limit is wrong.
        budget: the work allowed to each simulation, in multiples of the default.
        workers: threads for the chains; by default one for each CPU.
        executor: a `concurrent.futures.Executor` or a Dask client, to run the chains on.
        progress: called now and then with what is being done, and the share of it that is finished.

    Returns:
        The `Result`, as `verify` gives it. Its `coverage` says if the claim was shown only for a range.

    Raises:
        AssertionError: on any other verdict, "not-applicable" included.
        BoundcheckError: on bad input.

    Example:
        >>> assert_holds("stationary-error", Quadratic([1, 3], [0, 1], eta="1/4")).evidence
        'exact'
    """
    __tracebackhide__ = True
    result = verify(
        claim,
        problem,
        method=method,
        seed=seed,
        risk=risk,
        budget=budget,
        workers=workers,
        executor=executor,
        progress=progress,
    )
    if result.verdict != "holds" and not (allow_not_refuted and result.verdict == "not-refuted"):
        raise AssertionError(f"{described(result)}\nProblem: {problem}")
    return result
