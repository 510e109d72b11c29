"""Verdicts at every point of a grid, within one allotment of risk."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from boundcheck.checks.result import Result
from boundcheck.checks.verify import ClaimLike, ProblemLike, check_options, verify_all
from boundcheck.claims.claim import Claim
from boundcheck.claims.files import load_claim
from boundcheck.cluster import Workers, mapped
from boundcheck.errors import BoundcheckError, Interrupted
from boundcheck.estimators.bench import Progress
from boundcheck.problems import values
from boundcheck.problems.files import as_problem
from boundcheck.problems.problem import Problem
from boundcheck.sweeps.grid import Point, label, points_of
from boundcheck.sweeps.table import Row, read_table, write_table
from boundcheck.writing import check_writable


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
        executor: a `concurrent.futures.Executor` or a Dask client. Each point is one task.

    Example:
        sweep(["stationary-error"], "examples/diabetes.toml", {"eta": "1e-4:1e-2:5", "batch": [1, 8]}).rows
    """
    check_options(method, seed, risk, budget)
    loaded = None if claims is None else [load_claim(claim) for claim in claims]
    problem = as_problem(problem, **{"eta": 1} if "eta" in over else {})
    points, keys = points_of(over, problem), list(over)
    options = {"method": method, "seed": seed, "budget": budget}
    fixed = {key: value for key, value in problem.settings.items() if key not in over}
    identity = _digest([problem.kind, fixed, loaded and [_stated(claim) for claim in loaded], sorted(keys), options])
    names, share = (
        [_digest(sorted((key, _exact(x)) for key, x in point.items())) for point in points],
        risk / len(points),
    )

    file, found = None if out is None else Path(out), dict[str, list[Row]]()
    if file and any(claim.estimators for claim in loaded or ()):
        raise BoundcheckError("a table cannot record your own estimator, and so could not be resumed; leave out `out`")
    if file:
        check_writable(file, problem.files)
    for row in read_table(file, keys, identity) if file and file.exists() else ():
        found.setdefault(row.point, []).append(row)
    # A grid that has grown leaves each point less risk, and limits that had more no longer count.
    done = {name for name, rows in found.items() if all(x.evidence != "statistical" or x.risk <= share for x in rows)}
    pending = [place for place, name in enumerate(names) if name not in done]

    def so_far() -> Sweep:
        rows = [row for name in names if name in done for row in found[name]]
        return Sweep(keys, rows, len(points), len(points) - len(pending))

    def save() -> float:
        if file and found:
            write_table(
                file, (row for name in dict.fromkeys([*names, *found]) for row in found.get(name, ())), keys, identity
            )
        return time.monotonic()

    workers = Workers.of(executor) if executor and pending else None
    sent, threads = workers.share(problem) if workers else problem, 1 if workers else None
    tasks = ((loaded, sent, points[place], options | {"risk": share, "workers": threads}) for place in pending)
    saved = -np.inf
    try:
        for task, results in mapped(_at_point, tasks, workers):
            place = pending[task]
            settings = {key: label(value) for key, value in points[place].items()}
            found[names[place]] = [Row.of(result, settings, share, names[place]) for result in results]
            done.add(names[place])
            saved = save() if time.monotonic() > saved + len(found) / 500 else saved  # a long table, less often
            progress("sweep", len(done) / len(points))
    except KeyboardInterrupt:
        raise Interrupted(so_far()) from None
    finally:
        save()
    return so_far()


def _at_point(claims: list[Claim] | None, problem: Problem, point: Point, options: dict[str, Any]) -> list[Result]:
    return verify_all(claims, problem.replace(**point), **options)


def _exact(value: Any) -> str:
    return shown if isinstance(shown := label(value), str) else repr(values.number(value, "a setting"))


def _stated(claim: Claim) -> list[Any]:
    formulas = [claim.comparison, *claim.assumptions, *claim.let.values(), *filter(None, [claim.schedule])]
    return [claim.id, claim.each, claim.allows, list(claim.let), [formula.text for formula in formulas]]


def _digest(value: Any) -> str:
    """It starts with a letter, so that no spreadsheet reads it as a number."""

    def spelt(part: Any) -> Any:
        if isinstance(part, Mapping):
            return sorted((key, spelt(entry)) for key, entry in part.items())
        if isinstance(part, list | tuple):
            return [spelt(entry) for entry in part]
        if not hasattr(part, "__array__"):
            return str(part)
        array = np.ascontiguousarray(part)
        return spelt(array.tolist()) if array.dtype == object else (array.shape, sha256(array.data).hexdigest())

    return "x" + sha256(repr(spelt(value)).encode()).hexdigest()[:11]
