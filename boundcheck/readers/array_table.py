"""Arrays as a table: the columns of one array, or of features and then their labels."""

from collections.abc import Iterator
from typing import cast

import numpy as np
from numpy.typing import NDArray

from boundcheck.errors import BoundcheckError
from boundcheck.readers.arrays import Array, Arrays
from boundcheck.readers.cells import POINT
from boundcheck.readers.table import Bulk, DataTable, Request, Row, check_size, tidy

BLOCK_CELLS = 1 << 20


def labelled_table(arrays: Arrays, target: str | int | None) -> DataTable:
    """Of several arrays, the target is the one named, or the only one with a single column."""
    shapes = {name: stored.shape for name, stored in arrays.by_name.items() if stored.shape}
    if len(shapes) <= 1:
        return array_table(arrays.load(next(iter(shapes or arrays.by_name))))
    pairs = [
        (features, labels)
        for labels in ([target] if isinstance(target, str) and target in shapes else shapes)
        for features in shapes
        if features != labels and shapes[labels] in (shapes[features][:1], (shapes[features][0], 1))
        if len(shapes[features]) > 1 or labels == target
    ]
    if len(pairs) != 1:
        raise BoundcheckError(
            f"it holds the arrays {arrays.listing()}. Name the labels as `target`, and keep one other of their length."
        )
    ((features, labels),) = pairs
    note = f"The features are the array {features!r}, and the labels {labels!r}."
    columns = _columns(arrays.load(features), flatten=True)
    return _table([*columns, (labels, _columns(arrays.load(labels))[0][1])], [note], label=len(columns))


def array_table(array: Array) -> DataTable:
    return _table(_columns(array), [], label=None)


def _columns(array: Array, flatten: bool = False) -> list[tuple[str, Array]]:
    if array.ndim > 2 and not flatten:
        raise BoundcheckError(f"a table has two axes, but the array has shape {array.shape}.")
    check_size(len(array), len(array.dtype.names or ()) or array.size // len(array))
    if array.dtype.names:
        records = cast(NDArray[np.void], array)
        columns = [column for name in array.dtype.names for column in _field_columns(tidy(name), records[name])]
    else:
        columns = [(f"column {number}", column) for number, column in enumerate(array.reshape(len(array), -1).T, 1)]
    for name, column in columns:
        if column.dtype.kind not in "fiubUSMm":
            raise BoundcheckError(f"{name!r} holds {column.dtype}, not real numbers or text.")
    if not columns:
        raise BoundcheckError("the records are empty.")
    check_size(len(array), len(columns))
    return columns


def _field_columns(name: str, field: Array) -> list[tuple[str, Array]]:
    """A field that holds several numbers in each record gives a column for each."""
    if field.ndim == 1:
        return [(name, field)]
    check_size(len(field), field.size // len(field))
    return [(f"{name} {number}", column) for number, column in enumerate(field.reshape(len(field), -1).T, 1)]


def _table(named: list[tuple[str, Array]], notes: list[str], label: int | None) -> DataTable:
    names, columns = zip(*named, strict=True)
    height = max(1, BLOCK_CELLS // len(columns))

    def pieces(request: Request) -> Iterator[Row | Bulk]:
        for start in range(0, len(columns[0]), height):
            block = [column[start : start + height] for column in columns]
            if bulk := _bulk(start + 1, block, request):
                yield bulk
            else:
                yield from enumerate(map(list, zip(*map(_cells, block), strict=True)), start + 1)

    return DataTable(names, pieces, notes, label=label, notation=POINT, unit="row")


def _bulk(row: int, block: list[Array], request: Request) -> Bulk | None:
    if any(block[column].dtype.kind not in "fiub" for column in request.numbers):
        return None
    with np.errstate(all="ignore"):
        numbers = np.array([block[column] for column in request.numbers], dtype=np.float64).reshape(-1, len(block[0]))
    words = [_cells(block[column]) for column in request.words]
    return None if np.isinf(numbers).any() else Bulk(range(row, row + len(block[0])), numbers.T, words)


def _cells(column: Array) -> list[str]:
    if column.dtype.kind == "S":
        return [cell.decode(errors="backslashreplace") for cell in column.tolist()]
    if column.dtype.kind == "U":  # the bytes may be no characters at all
        text = column.astype(column.dtype.newbyteorder("<")).view(f"V{column.itemsize}")
        return [cell.decode("utf-32-le", "backslashreplace").rstrip("\0") for cell in text.tolist()]
    if column.dtype.kind in "Mm":
        return [f"a time, {cell}" for cell in column.astype(np.int64).tolist()]
    return list(map(str, (column.astype(np.uint8) if column.dtype.kind == "b" else column).tolist()))
