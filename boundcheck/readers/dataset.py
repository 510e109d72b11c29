"""A data file as arrays: a row of features and a target for each sample."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boundcheck.errors import BoundcheckError
from boundcheck.readers.cells import MISSING_WORDS, Notation, find_notation, is_missing
from boundcheck.readers.classes import lookalikes, number_classes
from boundcheck.readers.columns import Columns, choose_columns
from boundcheck.readers.delimited import read_delimited
from boundcheck.readers.libsvm import is_libsvm, read_libsvm
from boundcheck.readers.table import Table, tidy
from boundcheck.readers.text import open_text


@dataclass(frozen=True)
class Dataset:
    features: NDArray[np.float64]  # (rows, features), C-contiguous and finite
    targets: NDArray[np.float64] | NDArray[np.int64]  # values, or positions in `classes`
    classes: tuple[str, ...]  # sorted; empty for a numeric target
    feature_names: tuple[str, ...]
    target_name: str
    notes: tuple[str, ...]  # what was left out, and why


def read_dataset(path: Path, *, target: str | int | None, drop: Sequence[str | int], numeric_target: bool) -> Dataset:
    """Read a CSV, TSV, space-separated or LIBSVM file. Columns are given by name, or by number from 1."""
    text = open_text(path)
    try:
        table = read_libsvm(text) if is_libsvm(text) else read_delimited(text)
        return _convert(table, choose_columns(table, target, drop), numeric_target)
    except BoundcheckError as error:
        raise BoundcheckError(f"{path}: {error}") from None


def _convert(table: Table, columns: Columns, numeric_target: bool) -> Dataset:
    target_is_number = numeric_target or columns.target_holds_numbers
    numeric = [*columns.features, columns.target] if target_is_number else columns.features
    notation = find_notation(_marked_cells(table, numeric), table.delimiter)

    features = array("d")  # grows in place, so that a large file needs little more memory than its result
    labels: list[float | str] = []
    incomplete = []
    gaps: Counter[str] = Counter()
    for line, cells in table.rows():
        numbers = notation.plain_numbers([cells[i] for i in numeric]) or _numbers(table, line, cells, numeric, notation)
        word = "" if target_is_number else tidy(cells[columns.target])
        if numbers is None or (not target_is_number and word in MISSING_WORDS):
            incomplete.append(line)
            gaps.update([table.names[i] for i in numeric if is_missing(cells[i])] or [table.names[columns.target]])
            continue
        labels.append(numbers.pop() if target_is_number else word)
        features.fromlist(numbers)
    if not labels:
        raise BoundcheckError(f"every row has a missing value, most often in {gaps.most_common(1)[0][0]!r}.")

    matrix = np.frombuffer(features).reshape(len(labels), -1)
    names, target_name = tuple(table.names[column] for column in columns.features), table.names[columns.target]
    targets, classes = (
        (np.array(labels, dtype=np.float64), ()) if numeric_target else number_classes(labels, target_name)
    )
    notes = [*dict.fromkeys(table.notes), *columns.notes, *_incomplete_rows(incomplete, gaps)]
    notes += [*_row_counters(matrix, names), *lookalikes(classes)]
    return Dataset(matrix, targets, classes, names, target_name, tuple(notes))


def _marked_cells(table: Table, columns: list[int]) -> Iterator[tuple[int, str]]:
    """The cells with a point or a comma in them, and their lines."""
    for line, cells in table.rows():
        if "." in (joined := "".join(cells)) or "," in joined:
            yield from ((line, cells[i]) for i in columns if "." in cells[i] or "," in cells[i])


def _numbers(table: Table, line: int, cells: list[str], columns: list[int], notation: Notation) -> list[float] | None:
    """The numbers in these columns, or None if one is missing."""
    numbers = []
    for column in columns:
        if (number := notation.number(cells[column])) is not None:
            numbers.append(number)
        elif not is_missing(cells[column]):
            raise BoundcheckError(
                f"{cells[column].strip()[:60]!r} in column {table.names[column]!r} on line {line} is not a finite "
                f"number, written like 1234{notation.mark}5. Correct the cell, or do not use the column."
            )
    return numbers if len(numbers) == len(columns) else None


def _incomplete_rows(lines: list[int], gaps: Counter[str]) -> list[str]:
    if not lines:
        return []
    column = gaps.most_common(1)[0][0]
    if len(lines) == 1:
        return [f"1 row is left out for a missing value: line {lines[0]}, in {column!r}."]
    return [f"{len(lines)} rows are left out for missing values, most often in {column!r}, first on line {lines[0]}."]


def _row_counters(features: NDArray[np.float64], names: tuple[str, ...]) -> list[str]:
    if len(features) < 20:
        return []
    counts_up = (np.diff(features[:100], axis=0) == 1).all(axis=0)
    return [
        f"Column {name!r} counts the rows. If it is an id, add it to `drop`." for name in compress(names, counts_up)
    ]
