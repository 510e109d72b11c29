"""The command that gives verdicts."""

import sys
from pathlib import Path

import click

from boundcheck.cli.options import FILE, Status, json_option, load, risk_option, seed_option, set_option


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
