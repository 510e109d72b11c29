"""The commands that compute."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from boundcheck.cli.options import (
    Changes,
    ClaimArgument,
    Json,
    ProblemFile,
    ProblemOption,
    Risk,
    Seed,
    Status,
    assignments,
)
from boundcheck.errors import BoundcheckError

if TYPE_CHECKING:
    from boundcheck.problems.problem import Problem


def load(file: Path, changes: list[str] | None) -> "Problem":
    from boundcheck.problems.files import load_problem

    settings = assignments(changes)
    if "data" in settings:  # a path typed at the shell is relative to the shell's folder, not to the file's
        settings["data"] = Path(settings["data"]).absolute()
    return load_problem(file, **settings)


def calc(
    claim: ClaimArgument,
    given: Annotated[list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="Lists are alpha_i=1,3.")] = None,
    problem: Annotated[Path | None, ProblemOption] = None,
    changes: Changes = None,
    digits: Annotated[int, typer.Option(help="Significant digits to print.")] = 15,
    json: Json = False,
) -> None:
    """Evaluate a bound from numbers or from a problem's constants.

    Example: boundcheck calc stationary-error eta=1/4 alpha_i=1,3 beta_i=1,3 sigma=3/4
    """
    from boundcheck.checks.calc import calculate
    from boundcheck.report import results, terminal

    if changes and problem is None:
        raise BoundcheckError("--set changes a problem, so it needs --problem; give other values as name=value")
    found = calculate(claim, None if problem is None else lambda: load(problem, changes), assignments(given), digits)
    if json:
        terminal.show_json(found.as_dict())
    elif not found.unmet:
        terminal.show(results.calculation(found))
    if found.unmet:
        terminal.complain(f"{found.claim} is not applicable: {'; '.join(map(str, found.unmet))}")
        raise typer.Exit(Status.NOTHING_CHECKED)


def verify(
    problem: ProblemFile,
    claims: Annotated[
        list[str] | None, typer.Argument(metavar="[CLAIM]...", help="By default, every true theorem that applies.")
    ] = None,
    changes: Changes = None,
    method: Annotated[Literal["auto", "exact", "monte-carlo"], typer.Option(help="Auto prefers exact.")] = "auto",
    require: Annotated[Literal["holds"] | None, typer.Option(help="Exit with 1 unless every verdict is this.")] = None,
    seed: Seed = 0,
    risk: Risk = 1e-6,
    budget: Annotated[float, typer.Option(help="Work for each simulation, in multiples of the default.")] = 1.0,
    json: Json = False,
) -> None:
    """Check claims on a problem.

    Example: boundcheck verify --problem examples/iris.toml
    """
    from boundcheck.checks.verify import verify_all
    from boundcheck.report import results, terminal
    from boundcheck.report.progress import progress_bar

    loaded = load(problem, changes)
    with progress_bar() as progress:
        found = verify_all(
            claims or None, loaded, method=method, seed=seed, risk=risk, budget=budget, progress=progress
        )
    skipped = [] if claims else [result for result in found if result.verdict == "not-applicable"]
    found = [result for result in found if result not in skipped]
    if json:
        lists = {"results": [each.as_dict() for each in found], "skipped": [each.as_dict() for each in skipped]}
        terminal.show_json({**lists, "seed": seed, "risk": risk, "notes": loaded.notes})
    else:
        terminal.show(results.verdicts(loaded, found, skipped, detailed=bool(claims)))
    verdicts = {result.verdict for result in found}
    if "violated" in verdicts or (require and verdicts != {require}):
        raise typer.Exit(Status.VIOLATED)
    if verdicts <= {"not-applicable"}:
        raise typer.Exit(Status.NOTHING_CHECKED)


def analyze(
    problem: Annotated[Path, typer.Argument(metavar="PROBLEM", help="A problem file.")],
    changes: Changes = None,
    json: Json = False,
) -> None:
    """Show a problem's constants, its data and its absorbing sets.

    Example: boundcheck analyze examples/double-well.toml
    """
    from boundcheck.checks.analyze import analyze
    from boundcheck.report import results, terminal

    loaded = load(problem, changes)
    found = analyze(loaded)
    terminal.show_json(found.as_dict()) if json else terminal.show(results.analysis(loaded, found))
