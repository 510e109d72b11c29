"""A data file as a cloud or a trajectory: a point in each row, and no row left out."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from boundcheck.errors import BoundcheckError
from boundcheck.readers.array_table import array_table
from boundcheck.readers.arrays import Array, Arrays
from boundcheck.readers.columns import Column, columns_of_numbers, kept_columns, sample_columns
from boundcheck.readers.formats import open_data
from boundcheck.readers.remarks import is_named_like_an_id, likely_ids
from boundcheck.readers.table import Table
from boundcheck.readers.values import read_values


@dataclass(frozen=True, eq=False)
class Points:
    values: Array  # a NumPy file's own array, mapped and of its own type, unless columns are dropped
    notes: tuple[str, ...]


def read_points(path: Path, *, name: str | None = None, drop: Sequence[Column] = ()) -> Points:
    """`name` chooses among the arrays of an npz file."""
    with open_data(path) as data:
        if isinstance(data, Table):
            if name is not None:
                raise BoundcheckError(f"it is a table, so it has no array {name!r}.")
            return _from_table(data, drop)
        chosen, notes = (name, ()) if name is not None else _only_cloud(data)
        values = data.load(chosen)
        if drop or values.dtype.kind not in "fiub":
            return _from_table(array_table(values), drop)
        return Points(values, notes)


def _only_cloud(arrays: Arrays) -> tuple[str, tuple[str, ...]]:
    if len(arrays.by_name) == 1:
        return next(iter(arrays.by_name)), ()
    matrices = [name for name, stored in arrays.by_name.items() if len(stored.shape) > 1]
    if len(matrices) != 1:
        raise BoundcheckError(f"it holds the arrays {arrays.listing()}. Choose one with --array.")
    return matrices[0], (f"Of {len(arrays.by_name)} arrays, {matrices[0]!r} is read.",)


def _from_table(table: Table, drop: Sequence[Column]) -> Points:
    columns, notes = columns_of_numbers(table, sample_columns(table, kept_columns(table, drop)))
    if not columns:
        raise BoundcheckError(" ".join(["there is no column of numbers.", *notes[:3]]))
    names, numbers = [table.names[column] for column in columns], array("d")
    for block in read_values(table, columns):
        for row, column in np.argwhere(np.isnan(block.numbers))[:1]:
            raise BoundcheckError(
                f"the value in column {names[column]!r} on {table.unit} {block.lines[row]} is missing or not a number."
            )
        numbers.frombytes(block.numbers.tobytes())
    values = np.frombuffer(numbers).reshape(-1, len(columns))

    # A step number among the coordinates would draw any cloud out into a line.
    ids = likely_ids(values, names) if len(names) > 1 else {}
    counters = [column for column in ids if is_named_like_an_id(names[column])][: len(names) - 1]
    notes += [
        f"Column {names[column]!r} "
        + (f"is left out: it {why}." if column in counters else f"{why}. --drop leaves it out.")
        for column, why in ids.items()
    ]
    return Points(np.delete(values, counters, axis=1) if counters else values, (*dict.fromkeys(table.notes), *notes))
