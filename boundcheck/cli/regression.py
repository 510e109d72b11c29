"""The command that runs claim files as tests."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from boundcheck.cli.inputs import recorded
from boundcheck.cli.options import FILE, Status, json_option, risk_option, seed_option
from boundcheck.cli.workers import executor_for, workers_options
from boundcheck.errors import BoundcheckError, Interrupted

if TYPE_CHECKING:
    from boundcheck.cluster import Workers
    from boundcheck.regression.suite import Outcome

_CHECKS_A_PROCESS = 8  # fewer would not repay its start


@click.command("test")
@click.argument("paths", nargs=-1)
@click.option("--baseline", type=FILE, help="Also fail where a verdict or a number has moved from this record.")
@click.option("--update-baseline", is_flag=True, help="Record this run in the baseline, if every check passes.")
@click.option("--junit", type=FILE, help="Write JUnit XML here.")
@click.option("--rounds", default=6, type=click.IntRange(min=0), help="Rounds of climbing in each claim's search.")
@seed_option
@risk_option
@workers_options(
    "Run this many checks at once, each in a process. By default one for each CPU, if the checks are many."
)
@json_option
def run_tests(
    paths: tuple[str, ...],
    baseline: Path | None,
    update_baseline: bool,
    junit: Path | None,
    rounds: int,
    seed: int,
    risk: float,
    workers: int | None,
    scheduler: str | None,
    json: bool,
) -> None:
    """Run each claim's examples and a seeded search. PATHS are claim files or folders; by default, the catalogue.

    Example: boundcheck test claims/ --baseline baseline.json
    """
    from boundcheck.executor import available_workers
    from boundcheck.regression.junit import junit_xml
    from boundcheck.regression.run import run_claims
    from boundcheck.regression.suite import claim_files
    from boundcheck.report import regression, terminal
    from boundcheck.report.progress import progress_bar
    from boundcheck.writing import write_text

    if update_baseline and not baseline:
        raise BoundcheckError("--update-baseline needs --baseline FILE")

    def executor(checks: int) -> "Workers | None":
        return executor_for(workers, scheduler, usual=max(1, min(available_workers(), checks // _CHECKS_A_PROCESS)))

    def show(outcomes: "list[Outcome]") -> None:
        if not json:
            return terminal.show(regression.table_of(outcomes))
        results = [each.as_dict() for each in outcomes]
        return terminal.show_json({"results": results, "seed": seed, "risk": risk, **recorded(claim_files(paths))})

    reports = [junit] if junit else []
    try:
        with progress_bar() as progress:
            outcomes = run_claims(paths, baseline, update_baseline, reports, rounds, seed, risk, progress, executor)
    except Interrupted as interruption:
        show(interruption.finished)
        terminal.complain("Interrupted: these are the checks that had finished, and no file was written.")
        sys.exit(Status.INTERRUPTED)
    if junit:
        write_text(junit, junit_xml(outcomes, regression.details))
    show(outcomes)
    failed = any(outcome.failures for outcome in outcomes)
    if update_baseline:
        terminal.complain(f"Left {baseline} as it was, since a check failed." if failed else f"Wrote {baseline}.")
    sys.exit(Status.VIOLATED if failed else Status.FINE)
