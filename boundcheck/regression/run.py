"""One regression run over many claim files. Every input is read, and every output checked, before any work."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import call
from pathlib import Path

from boundcheck.checks.verify import check_risk
from boundcheck.claims.files import load_claim
from boundcheck.cluster import Workers, mapped
from boundcheck.errors import BoundcheckError, Interrupted
from boundcheck.estimators.bench import Progress
from boundcheck.formula.printing import plain
from boundcheck.regression.baseline import compared, read_baseline, write_baseline
from boundcheck.regression.suite import Outcome, checks_of, claim_files, example_files
from boundcheck.writing import check_writable


def run_claims(
    paths: Sequence[str],
    baseline: Path | None,
    update: bool,
    reports: Sequence[Path],
    rounds: int,
    seed: int,
    risk: float,
    progress: Progress,
    executor: Callable[[int], Workers | None] = lambda checks: None,
) -> list[Outcome]:
    """`executor` is asked for workers once the number of checks is known."""
    files = claim_files(paths)
    claims = [load_claim(file) for file in files]
    inputs = [*files, *(file for claim in claims for file in example_files(claim))]
    for report in reports:
        check_writable(report, [*inputs, *([baseline] if baseline else [])])
    if baseline and update:
        check_writable(baseline, inputs)
    elif baseline and not baseline.exists():
        raise BoundcheckError(f"there is no baseline {baseline}; write one with --update-baseline")
    recorded = read_baseline(baseline) if baseline and baseline.exists() else {}
    checks = [(claim, run) for claim in claims for _, run in checks_of(claim, seed, rounds)]
    tasks, done = [(run, check_risk(risk) / len(checks)) for _, run in checks], dict[int, Outcome]()
    try:
        for place, outcome in mapped(call, tasks, executor(len(checks))):
            claim = checks[place][0]
            done[place] = replace(outcome, statement=plain(claim.written_out(claim.comparison.tree)))
            progress(claim.id, len(done) / len(checks))
    except KeyboardInterrupt:
        raise Interrupted([done[place] for place in sorted(done)]) from None
    outcomes = [done[place] for place in range(len(checks))]
    if baseline and update and not any(outcome.failures for outcome in outcomes):
        write_baseline(baseline, outcomes, recorded)
    return compared(outcomes, recorded) if baseline and not update else outcomes
