"""A record of every check's verdict and limits, and what has moved since it was made."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from boundcheck.checks.result import Estimate, brief
from boundcheck.errors import BoundcheckError
from boundcheck.readers.settings import read_settings
from boundcheck.regression.suite import Outcome
from boundcheck.writing import write_text

FORMAT = 1
_ROUNDING = 1e-9  # relative: limits found in floating point differ a little between machines

Records = dict[str, dict[str, dict[str, Any]]]  # by claim, then by check


def read_baseline(path: Path) -> Records:
    content = read_settings(path, is_json=True)
    version, claims = content.get("format"), content.get("claims")
    if isinstance(version, int) and version > FORMAT:
        raise BoundcheckError(f"{path} has format {version}, and this boundcheck reads format {FORMAT}; upgrade it")
    if version != FORMAT or not isinstance(claims, dict) or not all(map(_is_valid, claims.values())):
        raise BoundcheckError(f"{path} is not a boundcheck baseline")
    return claims


def _is_valid(checks: Any) -> bool:
    def is_side(side: Any) -> bool:
        numbers = isinstance(side, dict) and all(isinstance(x, Decimal | int | None) for x in side.values())
        return numbers and side.keys() == {"value", "low", "high"}

    return isinstance(checks, dict) and all(
        isinstance(record, dict)
        and "verdict" in record
        and all(is_side(record[s]) for s in record.keys() & {"measured", "bound"})
        for record in checks.values()
    )


def _record(outcome: Outcome) -> dict[str, Any]:
    """Of a search the statement is kept, and no numbers: which problem it ends on is no property of the claim."""
    if outcome.name == "search" or outcome.result is None:
        return {"verdict": outcome.verdict, "statement": outcome.statement}
    return {
        "verdict": outcome.verdict,
        "measured": asdict(outcome.result.measured),
        "bound": asdict(outcome.result.bound),
    }


def write_baseline(path: Path, outcomes: Sequence[Outcome], earlier: Records) -> None:
    """The records of claims that were not run are kept."""
    claims: Records = {outcome.claim: {} for outcome in outcomes}
    for outcome in outcomes:
        claims[outcome.claim][outcome.name] = _record(outcome)
    text = json.dumps({"format": FORMAT, "claims": earlier | claims}, indent=2, sort_keys=True, default=float)
    write_text(path, text + "\n")


def compared(outcomes: Sequence[Outcome], baseline: Records) -> list[Outcome]:
    """The outcomes with their changes, and one more for each recorded check that its claim no longer has."""
    ran = {(outcome.claim, outcome.name) for outcome in outcomes}
    gone = [
        Outcome(claim, name, "absent", "absent", None, changes=("it is in the baseline, but no longer in the claim",))
        for claim in dict.fromkeys(outcome.claim for outcome in outcomes)
        for name in baseline.get(claim, {})
        if (claim, name) not in ran
    ]
    return [replace(o, changes=tuple(_changes(baseline.get(o.claim, {}).get(o.name), o))) for o in outcomes] + gone


def _changes(before: dict[str, Any] | None, outcome: Outcome) -> Iterator[str]:
    if before is None:
        yield "it is not in the baseline"
    elif before["verdict"] != outcome.verdict:
        yield f"the verdict was {before['verdict']} and is now {outcome.verdict}"
    if before and before.get("statement", outcome.statement) != outcome.statement:
        yield f"the statement was {before['statement']} and is now {outcome.statement}"
    for side in ("measured", "bound"):
        if before and side in before and outcome.result:
            old = Estimate(**{key: x if x is None else float(x) for key, x in before[side].items()})
            if _has_left(old, new := getattr(outcome.result, side)):
                yield f"the {side.replace('measured', 'measured value')} moved from {_told(old)} to {_told(new)}"


def _has_left(old: Estimate, new: Estimate) -> bool:
    """Whether the value lies outside the recorded limits; without a value, whether the new limits do."""
    low, high = (new.low, new.high) if new.value is None else (new.value, new.value)
    below = high is not None and old.low is not None and high < old.low - _ROUNDING * abs(old.low)
    above = low is not None and old.high is not None and low > old.high + _ROUNDING * abs(old.high)
    return below or above or (old.value is not None and new == Estimate())


def _told(estimate: Estimate) -> str:
    limits = brief({"low": estimate.low, "high": estimate.high})
    return limits if estimate.value is None else f"{estimate.value:.10g} in {limits}"
