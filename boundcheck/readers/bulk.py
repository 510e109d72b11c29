"""Many plain lines at once, through Arrow's parser. Anything unusual is declined, and left to be read cell by cell."""

import re
from collections.abc import Sequence
from itertools import compress

import numpy as np

from boundcheck.readers.cells import MISSING_NUMBERS, MISSING_WORDS
from boundcheck.readers.table import Bulk, Request

_MISSING = [space + word for word in MISSING_NUMBERS | MISSING_WORDS for space in ("", " ")]


def parse_bulk(chunk: str, first_line: int, delimiter: str, cells: int, request: Request) -> Bulk | None:
    """Each line must be empty or one row of `cells` cells, of which only the table's own are filled."""
    import pyarrow as pa
    from pyarrow import csv

    if not _is_plain(chunk, delimiter):
        return None
    spare = range(request.width, cells)
    number = pa.float64() if request.notation else pa.int64()
    kinds = dict.fromkeys(request.numbers, number) | dict.fromkeys([*request.words, *spare], pa.string())
    try:
        table = csv.read_csv(
            pa.py_buffer(chunk.encode()),
            csv.ReadOptions(column_names=list(map(str, range(cells))), use_threads=False, block_size=4 * len(chunk)),
            csv.ParseOptions(delimiter=delimiter),
            csv.ConvertOptions(
                column_types={str(column): kind for column, kind in kinds.items()},
                include_columns=list(map(str, kinds)),
                null_values=_MISSING,
                decimal_point=request.notation.mark if request.notation else ".",
            ),
        )
    except pa.ArrowInvalid:
        return None
    lines: Sequence[int] = range(first_line, first_line + chunk.count("\n"))
    if len(table) < len(lines):
        lines = list(compress(lines, chunk.split("\n")))  # those that are not empty
    if len(table) != len(lines) or any(any(table[str(column)].to_pylist()) for column in spare):
        return None

    columns = [table[str(column)] for column in request.numbers]
    numbers = np.empty((len(columns), len(table)))
    for row, column in zip(numbers, columns, strict=True):
        row[:] = column.to_numpy()
    unread = ~np.isfinite(numbers)
    if unread.sum() > sum(column.null_count for column in columns) or (columns and unread.all(axis=0).any()):
        return None  # an infinity, or what may be an empty row
    words = [table[str(column)].to_pylist() for column in request.words]
    return Bulk(lines, numbers.T, words)


def _is_plain(chunk: str, delimiter: str) -> bool:
    """No comment, and no quotation mark that Arrow would read in another way than `csv` does."""
    if "#" in chunk and re.search(r"^#[ #\n]", chunk, re.MULTILINE):
        return False
    ordinary = rf'[^{delimiter}\n"]'
    after_space = "" if delimiter == " " else '|(?<= ")'
    return '"' not in chunk or not re.search(rf'"(?:(?<={ordinary}"){ordinary}{after_space})', chunk)
