"""Which column is the target, which are features, and why the others are left out."""

from collections.abc import Sequence
from dataclasses import dataclass

from boundcheck.errors import BoundcheckError
from boundcheck.readers.cells import is_missing, mostly_numeric
from boundcheck.readers.table import Table

SAMPLE_CELLS = 20_000  # in all, though at least 20 of each column


@dataclass(frozen=True)
class Columns:
    target: int
    target_holds_numbers: bool
    features: list[int]
    notes: list[str]


def choose_columns(table: Table, target: str | int | None, drop: Sequence[str | int]) -> Columns:
    dropped = {table.find(column) for column in drop}
    kept = [column for column in range(len(table.names)) if column not in dropped]
    chosen = table.label if target is None else table.find(target)
    if chosen in dropped or not kept:
        raise BoundcheckError(f"the target, {table.names[-1 if chosen is None else chosen]!r}, is also in `drop`.")
    if chosen is None:
        chosen = kept[-1]

    samples = _samples(table, kept)
    if not samples[chosen]:
        raise BoundcheckError(f"the target, {table.names[chosen]!r}, is empty. Name another column as `target`.")
    features, notes = [], []
    for column, sample in samples.items():
        if column == chosen:
            continue
        if reason := "it is an unnamed index" if column in table.index_columns else _why_unusable(sample):
            notes.append(f"Column {table.names[column]!r} is left out: {reason}.")
        else:
            features.append(column)
    if not features:
        raise BoundcheckError(" ".join([f"no column of numbers is left beside {table.names[chosen]!r}.", *notes[:3]]))
    if target is None and table.label is None and notes:  # the column meant may be among those left out
        notes.append(f"The target is the last column, {table.names[chosen]!r}.")
    return Columns(chosen, mostly_numeric(samples[chosen]), features, notes)


def _why_unusable(sample: list[str]) -> str | None:
    if not sample:
        return "it is empty"
    return None if mostly_numeric(sample) else f"it holds text or dates, such as {sample[0].strip()[:40]!r}"


def _samples(table: Table, columns: list[int]) -> dict[int, list[str]]:
    """The first cells of each column that are not missing, however far down they are."""
    enough = max(20, SAMPLE_CELLS // len(columns))
    samples: dict[int, list[str]] = {column: [] for column in columns}
    for _, cells in table.rows():
        for column in columns:
            if not is_missing(cells[column]):
                samples[column].append(cells[column])
        if not (columns := [column for column in columns if len(samples[column]) < enough]):
            break
    return samples
