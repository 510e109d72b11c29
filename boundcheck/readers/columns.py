"""Which columns hold numbers, which are to be coded as indicators, and why the others are left out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse, islice

from boundcheck.errors import BoundcheckError
from boundcheck.readers.cells import is_missing, mostly_numeric
from boundcheck.readers.table import Bulk, Request, Table

SAMPLE_CELLS = 20_000  # in all, though at least 20 of each column
MOST_USUAL_CATEGORIES = 100
_DATE_OR_TIME = re.compile(r"\d+([-/.])\w+\1\d+|\d:\d\d|^a time")

Samples = dict[int, list[str]]
Column = str | int


@dataclass(frozen=True)
class Columns:
    target: int
    target_holds_numbers: bool
    features: list[int]
    coded: list[int]
    notes: list[str]


def choose_columns(
    table: Table, target: Column | None, drop: Sequence[Column], one_hot: bool | Sequence[Column]
) -> Columns:
    kept = kept_columns(table, drop)
    chosen = table.label if target is None else table.find(target)
    if not kept or (chosen is not None and chosen not in kept):
        raise BoundcheckError(f"the target, {table.names[-1 if chosen is None else chosen]!r}, is also in `drop`.")
    if chosen is None:
        chosen = kept[-1]

    samples = sample_columns(table, kept)
    if not (labels := samples.pop(chosen)):
        raise BoundcheckError(f"the target, {table.names[chosen]!r}, is empty. Name another column as `target`.")
    categorical = [i for i, sample in samples.items() if i not in table.index_columns and _holds_categories(sample)]
    coded = categorical if one_hot is True else sorted({table.find(column) for column in one_hot or ()})
    for column in coded:
        if samples.pop(column, None) is None:
            raise BoundcheckError(f"{table.names[column]!r} is in `one_hot`, but is the target or in `drop`.")

    features, notes = columns_of_numbers(table, samples)
    if not one_hot and categorical:
        notes.append(
            f"`one_hot = true` would make features of {', '.join(repr(table.names[i]) for i in categorical[:5])}."
        )
    if not features and not coded:
        raise BoundcheckError(" ".join([f"no column of numbers is left beside {table.names[chosen]!r}.", *notes[:3]]))
    if target is None and table.label is None and notes:  # the column meant may be among those left out
        notes.append(f"The target is the last column, {table.names[chosen]!r}.")
    return Columns(chosen, mostly_numeric(labels), features, coded, notes)


def kept_columns(table: Table, drop: Sequence[Column]) -> list[int]:
    dropped = {table.find(column) for column in drop}
    return [column for column in range(len(table.names)) if column not in dropped]


def columns_of_numbers(table: Table, samples: Samples) -> tuple[list[int], list[str]]:
    """Those columns, and a note on each of the others."""
    columns, notes = [], []
    for column, sample in samples.items():
        if reason := "it is an unnamed index" if column in table.index_columns else _why_unusable(sample):
            notes.append(f"Column {table.names[column]!r} is left out: {reason}.")
        else:
            columns.append(column)
    return columns, notes


def sample_columns(table: Table, columns: list[int]) -> Samples:
    """The first cells of each column that are not missing, however far down they are."""
    enough = max(20, SAMPLE_CELLS // max(1, len(columns)))
    samples: Samples = {column: [] for column in columns}
    wanted = list(columns)  # shrinks in place, so that a bulk brings only what still lacks cells
    for piece in table.pieces(Request(words=wanted)):
        if isinstance(piece, Bulk):
            for column, cells in zip(wanted, piece.words, strict=True):
                samples[column] += islice(filterfalse(is_missing, filter(None, cells)), enough - len(samples[column]))
        else:
            for column in wanted:
                if not is_missing(cell := piece[1][column]):
                    samples[column].append(cell)
        wanted[:] = [column for column in wanted if len(samples[column]) < enough]
        if not wanted:
            break
    return samples


def _why_unusable(sample: list[str]) -> str | None:
    if not sample:
        return "it is empty"
    return None if mostly_numeric(sample) else f"it holds text or dates, such as {sample[0].strip()[:40]!r}"


def _holds_categories(sample: list[str]) -> bool:
    """Text that repeats itself: not names, remarks or dates."""
    if not sample or _DATE_OR_TIME.search(sample[0]):
        return False
    return len(set(sample)) <= min(MOST_USUAL_CATEGORIES, max(5, len(sample) // 2)) and not mostly_numeric(sample)
