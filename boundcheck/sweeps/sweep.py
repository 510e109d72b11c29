"""Verdicts at every point of a grid, within one allotment of risk."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from functools import partial
from os import PathLike
from pathlib import Path

from boundcheck.checks.options import Approach
from boundcheck.checks.result import Result
from boundcheck.checks.verify import ClaimLike, ProblemLike, check_options, verify_all
from boundcheck.claims.files import load_claim
from boundcheck.cluster import ExecutorLike, Workers, mapped
from boundcheck.errors import BoundcheckError, Interrupted
from boundcheck.estimators.cache import Progress
from boundcheck.problems.files import as_problem
from boundcheck.problems.problem import Problem
from boundcheck.sweeps.checkpoint import SweepCheckpoint, name_of
from boundcheck.sweeps.grid import Axis, Point, labels, points_of
from boundcheck.sweeps.table import Row
from boundcheck.writing import check_writable, reserved


@dataclass(frozen=True)
class Sweep:
    """What `sweep` found.

    Attributes:
        keys: the settings that were varied.
        rows: a `Row` for each point, claim and absorbing set, in the grid's order.
        points: how many points the grid has.
        resumed: how many of them were taken from the table in `out`.
    """

    keys: list[str]
    rows: list[Row]
    points: int
    resumed: int

    def as_dict(self) -> dict[str, object]:
        return asdict(self)


def sweep(
    claims: Iterable[ClaimLike] | None,
    problem: ProblemLike,
    over: Mapping[str, Axis],
    *,
    out: str | PathLike[str] | None = None,
    method: Approach = "auto",
    seed: int = 0,
    risk: float = 1e-6,
    budget: float = 1.0,
    executor: ExecutorLike | None = None,
    progress: Progress = lambda what, share: None,
) -> Sweep:
    """Check claims at every combination of some settings' values.

    Args:
        claims: claims, catalogue ids or files. None is every true theorem in the catalogue.
        problem: a `Problem`, or a problem file.
        over: for each setting, a list of values or a range "LOW:HIGH:COUNT" in equal ratios.
        out: a CSV file, kept up to date as points finish. If it exists, the sweep resumes from it.
            A point whose rows are missing or have been changed is run again.
        method: "exact" never samples; "monte-carlo" samples even where an exact method applies; "auto" prefers exact.
        seed: the same seed gives the same numbers.
        risk: the probability, at most, that any statistical limit in the whole sweep is wrong.
        budget: the work allowed to each simulation, in multiples of the default.
        executor: a `concurrent.futures.Executor` or a Dask client. Each point is one task.
        progress: called now and then with what is being done, and the share of it that is finished.

    Returns:
        A `Sweep`, with a row for each point, claim and absorbing set.

    Raises:
        BoundcheckError: on bad input, and if `out` belongs to another sweep or is being written by one.
        Interrupted: on Ctrl-C, with the points that are finished.

    Example:
        >>> found = sweep(["stationary-error"], Quadratic([1, 3], [0, 1], eta=1), {"eta": [0.25, 1]})
        >>> [row.verdict for row in found.rows]
        ['holds', 'not-applicable']
    """
    check_options(method, seed, risk, budget)
    loaded = None if claims is None else [load_claim(claim) for claim in claims]
    problem = as_problem(problem, **{"eta": 1} if "eta" in over else {})
    points, keys = points_of(over, problem), list(over)
    options = {"method": method, "seed": seed, "budget": budget}
    share = risk / len(points)

    file = None if out is None else Path(out)
    if file and any(claim.estimators for claim in loaded or ()):
        raise BoundcheckError("a table cannot record your own estimator, and so could not be resumed; leave out `out`")
    if file:
        check_writable(file, problem.files)
    with reserved(file) if file else nullcontext():
        table = SweepCheckpoint(file, problem, loaded, keys, options) if file else None
        done = table.resume(points, share) if table else {}
        pending = [place for place in range(len(points)) if place not in done]

        def so_far() -> Sweep:
            rows = [row for place in sorted(done) for row in done[place]]
            return Sweep(keys, rows, len(points), len(points) - len(pending))

        workers = Workers.of(executor) if executor and pending else None
        sent, threads = workers.share(problem) if workers else problem, 1 if workers else None
        check = partial(verify_all, loaded, method=method, seed=seed, risk=share, budget=budget, workers=threads)
        tasks = ((check, sent, points[place]) for place in pending)
        try:
            for task, results in mapped(_at_point, tasks, workers):
                place = pending[task]
                point = points[place]
                done[place] = [Row.of(result, labels(point), share, name_of(point)) for result in results]
                if table:
                    table.add(name_of(point), done[place])
                progress("sweep", len(done) / len(points))
        except KeyboardInterrupt:
            raise Interrupted(so_far()) from None
        finally:
            if table:
                table.save()
        return so_far()


def _at_point(check: Callable[[Problem], list[Result]], problem: Problem, point: Point) -> list[Result]:
    return check(problem.replace(**point))
