"""Claims as assertions in a test suite."""

from typing import Any

from boundcheck.checks.result import Result
from boundcheck.checks.verify import ClaimLike, ProblemLike, verify
from boundcheck.report.results import described


def assert_holds(claim: ClaimLike, problem: ProblemLike, *, allow_not_refuted: bool = False, **options: Any) -> Result:
    """Fail, with the full result, unless the claim is shown to hold. The options are those of `verify_all`.

    Args:
        allow_not_refuted: also pass when neither verdict is shown, as on a tie in floating point.
    """
    __tracebackhide__ = True
    result = verify(claim, problem, **options)
    if result.verdict != "holds" and not (allow_not_refuted and result.verdict == "not-refuted"):
        raise AssertionError(f"{described(result)}\nProblem: {problem}")
    return result
