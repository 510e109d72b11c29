"""A sweep's table, as CSV. It is also the sweep's checkpoint."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from boundcheck.checks.result import Result
from boundcheck.errors import BoundcheckError
from boundcheck.writing import printable, write_text

FORMAT = 1


@dataclass(frozen=True)
class Row:
    """One claim, or one of its absorbing sets, at one point of the grid."""

    settings: dict[str, Any]
    claim: str
    set: int | None
    verdict: str
    evidence: str | None
    measured: float | None
    low: float | None
    high: float | None
    bound: float | None
    bound_low: float | None
    bound_high: float | None
    ratio: float | None
    k: int | None
    note: str | None  # why it is not-applicable, or what would settle it
    risk: float  # that the point was given
    point: str  # a digest of its exact settings

    @staticmethod
    def of(result: Result, settings: dict[str, Any], risk: float, point: str) -> "Row":
        measured, bound = result.measured, result.bound
        notes = [*map(str, result.unmet), *result.notes[-1:] * (result.verdict == "not-refuted")]
        return Row(
            *(settings, result.claim, result.at.get("set"), result.verdict, result.evidence),
            *(measured.value, measured.low, measured.high, bound.value, bound.low, bound.high),
            *(result.ratio, result.at.get("k"), notes[0] if notes else None, risk, point),
        )


_COLUMNS = [field.name for field in fields(Row)][1:]
_TEXTS = {"claim", "verdict", "evidence", "note", "point"}
_ENDING = ["sweep", "format"]


def write_table(path: Path, rows: Iterable[Row], keys: Sequence[str], sweep: str) -> None:
    page = io.StringIO()
    lines = ([*map(row.settings.get, keys), *(getattr(row, name) for name in _COLUMNS), sweep, FORMAT] for row in rows)
    csv.writer(page, lineterminator="\n").writerows([[*keys, *_COLUMNS, *_ENDING], *([*map(_cell, x)] for x in lines)])
    write_text(path, page.getvalue())


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    return "'" * value.lstrip().startswith(("=", "+", "-", "@", "'")) + printable(value)


def read_table(path: Path, keys: Sequence[str], sweep: str) -> list[Row]:
    """Raises unless the file is an earlier run of this same sweep."""
    other = f"{path} is not a table of this sweep"
    try:
        lines = [
            line for line in csv.DictReader(io.StringIO(path.read_text(encoding="utf-8-sig"))) if any(line.values())
        ]
        if (newest := max((int(line["format"]) for line in lines), default=FORMAT)) > FORMAT:
            raise BoundcheckError(
                f"{path} has format {newest}, from a newer boundcheck; this one reads format {FORMAT}"
            )
        if not lines or any(line["sweep"] != sweep for line in lines):
            raise BoundcheckError(
                f"{other}: the problem, the claims, the keys or the options differ. Choose another file"
            )
        return [
            Row({key: _read(key, line[key]) for key in keys}, *(_read(name, line[name]) for name in _COLUMNS))
            for line in lines
        ]
    except OSError as error:
        raise BoundcheckError(f"cannot read {path}: {error.strerror}") from None
    except (KeyError, TypeError, ValueError, AttributeError, csv.Error):
        raise BoundcheckError(f"{other}, or has been edited. Choose another file") from None


def _read(column: str, cell: str) -> Any:
    if column in _TEXTS or (column not in _COLUMNS and "k" in cell):
        return cell.removeprefix("'") or None
    return None if not cell else int(cell) if cell.lstrip("-").isdigit() else float(cell)
