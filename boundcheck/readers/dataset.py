"""A data file as arrays: a row of features and a target for each sample."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boundcheck.errors import BoundcheckError
from boundcheck.readers.array_table import labelled_table
from boundcheck.readers.classes import Classes, Words, lookalikes, number_classes
from boundcheck.readers.columns import Column, Columns, choose_columns
from boundcheck.readers.formats import open_data
from boundcheck.readers.remarks import Floats, dominant_column, likely_ids
from boundcheck.readers.table import Table, check_size
from boundcheck.readers.values import read_values

MAX_CATEGORIES = 1000


@dataclass(frozen=True)
class Dataset:
    features: Floats  # (rows, features), C-contiguous and finite
    targets: Floats | NDArray[np.int64]  # values, or positions in `classes`
    classes: tuple[str, ...]  # sorted; empty for a numeric target
    feature_names: tuple[str, ...]
    target_name: str
    notes: tuple[str, ...]  # what was left out, and why

    def scale_notes(self) -> tuple[str, ...]:
        """For features that are not to be standardized."""
        return tuple(dominant_column(self.features, self.feature_names))


def read_dataset(
    path: Path,
    *,
    target: Column | None,
    drop: Sequence[Column],
    numeric_target: bool,
    one_hot: bool | Sequence[Column] = False,
) -> Dataset:
    """Read a table in any format. Columns are given by name, or by number from 1.

    `one_hot` lists the columns to code as one indicator for each value. True means those of text that repeats.
    """
    with open_data(path) as data:
        table = data if isinstance(data, Table) else labelled_table(data, target)
        return _convert(table, choose_columns(table, target, drop, one_hot), numeric_target)


def _convert(table: Table, columns: Columns, numeric_target: bool) -> Dataset:
    target_is_number = numeric_target or columns.target_holds_numbers
    words = {column: Words() for column in columns.coded + [columns.target] * (not target_is_number)}
    matrix, others, left_out = _complete_rows(table, columns.features, [columns.target] * target_is_number, words)
    names, target_name = [table.names[column] for column in columns.features], table.names[columns.target]
    notes = [*dict.fromkeys(table.notes), *columns.notes, *left_out]
    for column, why in likely_ids(matrix, names).items():
        notes.append(f"Column {names[column]!r} {why}. If it is an id, add it to `drop`.")

    coded = [(table.names[column], words[column].sorted(others[column])) for column in columns.coded]
    for name, (_, values) in coded:
        names += [f"{name}={value}" for value in values]
        notes += [f"Column {name!r} is coded as {len(values)} indicators.", *lookalikes(values)]
    matrix = _with_indicators(matrix, coded) if coded else matrix

    labels = others[columns.target]
    if numeric_target:
        return Dataset(matrix, labels.copy(), (), tuple(names), target_name, tuple(notes))
    targets, classes = number_classes(labels, words.get(columns.target), target_name)
    return Dataset(matrix, targets, classes, tuple(names), target_name, (*notes, *lookalikes(classes)))


def _complete_rows(
    table: Table, features: list[int], numbers: list[int], words: dict[int, Words]
) -> tuple[Floats, dict[int, Floats], list[str]]:
    """The matrix of the features, each further column of numbers or of words' codes, and a note on the other rows."""
    names = [table.names[column] for column in (*features, *numbers, *words)]
    # These grow in place, so that a large file needs little more memory than its result.
    matrix, further, incomplete = array("d"), array("d"), array("q")
    gaps, rows = np.zeros(len(names), dtype=np.int64), 0
    for block in read_values(table, features + numbers, list(words)):
        codes = [known.codes(cells) for known, cells in zip(words.values(), block.words, strict=True)]
        values = np.column_stack([block.numbers, *codes])
        if (missing := np.isnan(values)).any():
            gaps += missing.sum(axis=0)
            incomplete.extend(np.asarray(block.lines)[missing.any(axis=1)].tolist())
            values = values[~missing.any(axis=1)]
        matrix.frombytes(values[:, : len(features)].tobytes())
        further.frombytes(values[:, len(features) :].tobytes())
        rows += len(values)
    if not rows:
        raise BoundcheckError(f"every row has a missing value, most often in {names[gaps.argmax()]!r}.")
    others = dict(zip([*numbers, *words], np.frombuffer(further).reshape(rows, -1).T, strict=True))
    left_out = _incomplete_rows(incomplete, names[gaps.argmax()], table.unit)
    return np.frombuffer(matrix).reshape(rows, len(features)), others, left_out


def _with_indicators(matrix: Floats, coded: list[tuple[str, Classes]]) -> Floats:
    for name, (_, values) in coded:
        if len(values) > MAX_CATEGORIES:
            raise BoundcheckError(
                f"{name!r} has {len(values):,} values, and `one_hot` codes at most {MAX_CATEGORIES:,}."
            )
    rows, start = matrix.shape
    added = sum(len(values) for _, (_, values) in coded)
    check_size(rows, start + added)
    wider = np.pad(matrix, [(0, 0), (0, added)])
    for _, (positions, values) in coded:
        wider[np.arange(rows), start + positions] = 1
        start += len(values)
    return wider


def _incomplete_rows(lines: Sequence[int], column: str, unit: str) -> list[str]:
    if not lines:
        return []
    first = f"{unit} {lines[0]}"
    if len(lines) == 1:
        return [f"1 row is left out for a missing value: {first}, in {column!r}."]
    return [f"{len(lines)} rows are left out for missing values, most often in {column!r}, first on {first}."]
