"""One regression run over many claim files. Every input is read, and every output checked, before any work."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from boundcheck.checks.verify import check_risk
from boundcheck.claims.files import load_claim
from boundcheck.errors import BoundcheckError
from boundcheck.estimators.bench import Progress
from boundcheck.formula.printing import plain
from boundcheck.regression.baseline import compared, read_baseline, write_baseline
from boundcheck.regression.suite import Outcome, checks_of, claim_files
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
) -> list[Outcome]:
    files = claim_files(paths)
    claims = [load_claim(file) for file in files]
    inputs = [*files, *(example.problem for claim in claims for example in claim.examples)]
    for report in reports:
        check_writable(report, [*inputs, *([baseline] if baseline else [])])
    if baseline and update:
        check_writable(baseline, inputs)
    elif baseline and not baseline.exists():
        raise BoundcheckError(f"there is no baseline {baseline}; write one with --update-baseline")
    recorded = read_baseline(baseline) if baseline and baseline.exists() else {}
    checks = [(claim, run) for claim in claims for _, run in checks_of(claim, seed, rounds)]
    outcomes = []
    for done, (claim, run) in enumerate(checks):
        progress(claim.id, done / len(checks))
        statement = plain(claim.written_out(claim.comparison.tree))
        outcomes.append(replace(run(check_risk(risk) / len(checks)), statement=statement))
    if baseline and update and not any(outcome.failures for outcome in outcomes):
        write_baseline(baseline, outcomes, recorded)
    return compared(outcomes, recorded) if baseline and not update else outcomes
