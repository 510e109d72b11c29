"""Verdicts at every point of a grid, within one allotment of risk."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from boundcheck.checks.result import Result
from boundcheck.checks.verify import ClaimLike, ProblemLike, check_options, verify_all
from boundcheck.claims.claim import Claim
from boundcheck.claims.files import load_claim
from boundcheck.cluster import Workers, mapped
from boundcheck.errors import BoundcheckError, Interrupted
from boundcheck.estimators.cache import Progress
from boundcheck.problems.files import as_problem
from boundcheck.problems.problem import Problem
from boundcheck.sweeps.checkpoint import SweepCheckpoint, name_of
from boundcheck.sweeps.grid import Point, labels, points_of
from boundcheck.sweeps.table import Row
from boundcheck.writing import check_writable, reserved


@dataclass(frozen=True)
class Sweep:
    keys: list[str]
    rows: list[Row]  # in the grid's order
    points: int
    resumed: int  # points that the table already had

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def sweep(
    claims: Iterable[ClaimLike] | None,
    problem: ProblemLike,
    over: Mapping[str, Any],
    *,
    out: str | PathLike[str] | None = None,
    method: str = "auto",
    seed: int = 0,
    risk: float = 1e-6,
    budget: float = 1.0,
    executor: Any = None,
    progress: Progress = lambda what, share: None,
) -> Sweep:
    """Run `verify_all` for every combination of the values in `over`.

    Args:
        over: for each setting, a list of values or a range "LOW:HIGH:COUNT" in equal ratios.
        out: a CSV file, kept up to date as points finish. If it exists, the sweep resumes from it.
            A point whose rows are missing or have been changed is run again.
        executor: a `concurrent.futures.Executor` or a Dask client. Each point is one task.

    Example:
        sweep(["stationary-error"], "examples/diabetes.toml", {"eta": "1e-4:1e-2:5", "batch": [1, 8]}).rows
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
        tasks = ((loaded, sent, points[place], options | {"risk": share, "workers": threads}) for place in pending)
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


def _at_point(claims: list[Claim] | None, problem: Problem, point: Point, options: dict[str, Any]) -> list[Result]:
    return verify_all(claims, problem.replace(**point), **options)
