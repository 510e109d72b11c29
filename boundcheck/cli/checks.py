"""The commands that compute."""

import sys
from pathlib import Path
from typing import Any

import click

from boundcheck.cli.options import FILE, Status, assignments, json_option, load, risk_option, seed_option, set_option
from boundcheck.errors import BoundcheckError


@click.command
@click.argument("claim")
@click.argument("given", nargs=-1, metavar="[NAME=VALUE]...")
@click.option("--problem", "-p", type=FILE, help="Take the names that are not given from this problem file.")
@set_option
@click.option("--digits", default=15, help="Significant digits to print.")
@click.option("--solve", metavar="NAME", help="Find the largest admissible value of this name that meets the target.")
@click.option("--target", metavar="X", help="The most that the bound may be.")
@json_option
def calc(
    claim: str,
    given: tuple[str, ...],
    problem: Path | None,
    changes: tuple[str, ...],
    digits: int,
    solve: str | None,
    target: str | None,
    json: bool,
) -> None:
    """Evaluate a bound from numbers or from a problem's constants.

    Example: boundcheck calc stationary-error eta=1/4 alpha_i=1,3 beta_i=1,3 sigma=3/4
    """
    from boundcheck.checks.calc import calculate
    from boundcheck.report import results, terminal

    if changes and problem is None:
        raise BoundcheckError("--set changes a problem, so it needs --problem; give other values as name=value")
    if (solve is None) != (target is None):
        raise BoundcheckError("--solve NAME and --target X go together")
    if solve is not None:
        loaded = problem and load(problem, changes, **{"eta": 1} if solve == "eta" else {})
        return _solve(claim, solve, target, loaded, assignments(given), json)
    found = calculate(claim, None if problem is None else lambda: load(problem, changes), assignments(given), digits)
    if json:
        terminal.show_json(found.as_dict())
    elif not found.unmet:
        terminal.show(results.calculation(found))
    if found.unmet:
        terminal.complain(f"{found.claim} is not applicable: {'; '.join(map(str, found.unmet))}")
        sys.exit(Status.NOTHING_CHECKED)
    return None


def _solve(claim: str, name: str, target: str | None, problem: Any, given: dict[str, Any], json: bool) -> None:
    from boundcheck.checks.solve import solve
    from boundcheck.report import results, terminal

    found = solve(claim, name, target, problem, **given)
    if json:
        terminal.show_json(found.as_dict())
    elif found.solution is not None:
        terminal.show(results.solution(found))
    if found.solution is None:
        least = f" The least bound found is {found.at.digits}." if found.at else " None meets the hypotheses."
        terminal.complain(f"No value of {name} brings the bound of {claim} to {target}.{least}")
        sys.exit(Status.NOTHING_CHECKED)


@click.command
@click.argument("claims", nargs=-1)
@click.option("--problem", "-p", type=FILE, required=True, help="A problem file.")
@set_option
@click.option(
    "--method", type=click.Choice(["auto", "exact", "monte-carlo"]), default="auto", help="Auto prefers exact."
)
@click.option("--require", type=click.Choice(["holds"]), help="Exit with 1 unless every verdict is this.")
@seed_option
@risk_option
@click.option("--budget", default=1.0, help="Work for each simulation, in multiples of the default.")
@json_option
def verify(
    claims: tuple[str, ...],
    problem: Path,
    changes: tuple[str, ...],
    method: str,
    require: str | None,
    seed: int,
    risk: float,
    budget: float,
    json: bool,
) -> None:
    """Check claims on a problem: by default, every true theorem that applies.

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
        sys.exit(Status.VIOLATED)
    if verdicts <= {"not-applicable"}:
        sys.exit(Status.NOTHING_CHECKED)
