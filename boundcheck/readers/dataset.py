"""A data file as arrays: a row of features and a target for each sample."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boundcheck.errors import BoundcheckError
from boundcheck.readers.cells import MISSING_WORDS, Notation, find_notation, is_missing
from boundcheck.readers.columns import Columns, choose_columns
from boundcheck.readers.delimited import read_delimited
from boundcheck.readers.libsvm import is_libsvm, read_libsvm
from boundcheck.readers.table import Table, check_size, tidy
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
    notation = find_notation(((line, [cells[i] for i in numeric]) for line, cells in table.rows()), table.delimiter)

    features = array("d")  # grows in place, so that a large file needs little more memory than its result
    labels: list[float | str] = []
    incomplete = []
    for line, cells in table.rows():
        numbers = notation.plain_numbers([cells[i] for i in numeric]) or _numbers(table, line, cells, numeric, notation)
        word = "" if target_is_number else tidy(cells[columns.target])
        if numbers is None or (not target_is_number and word in MISSING_WORDS):
            incomplete.append(line)
            continue
        labels.append(numbers.pop() if target_is_number else word)
        features.fromlist(numbers)
        check_size(len(labels), len(numeric))
    if not labels:
        raise BoundcheckError("every row has a missing value. Put the columns with gaps in `drop`.")

    targets, classes = (np.array(labels, dtype=np.float64), ()) if numeric_target else _number_classes(labels)
    return Dataset(
        features=np.frombuffer(features).reshape(len(labels), -1),
        targets=targets,
        classes=classes,
        feature_names=tuple(table.names[column] for column in columns.features),
        target_name=table.names[columns.target],
        notes=(*dict.fromkeys(table.notes), *columns.notes, *_incomplete_note(incomplete), *_case_note(classes)),
    )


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


def _number_classes(labels: list[float | str]) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    positions = {label: position for position, label in enumerate(sorted(set(labels)))}
    names = tuple(label if isinstance(label, str) else repr(label + 0).removesuffix(".0") for label in positions)
    return np.array([positions[label] for label in labels], dtype=np.int64), names


def _incomplete_note(lines: list[int]) -> list[str]:
    if not lines:
        return []
    shown = ", ".join(map(str, lines[:5])) + (", …" if len(lines) > 5 else "")
    if len(lines) == 1:
        return [f"1 row with a missing value is left out (line {shown})."]
    return [f"{len(lines)} rows with a missing value are left out (lines {shown})."]


def _case_note(classes: tuple[str, ...]) -> list[str]:
    seen: dict[str, str] = {}
    for name in classes:
        if (other := seen.setdefault(name.casefold(), name)) != name:
            return [f"{other!r} and {name!r} differ only in case, and count as two classes."]
    return []
