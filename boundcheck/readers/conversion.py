"""A table's cells as numbers and words, a block of rows at a time."""

import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from boundcheck.arithmetic.intervals import Floats
from boundcheck.errors import BoundcheckError
from boundcheck.readers.cells import TRUTHS, Notation, find_notation, is_missing
from boundcheck.readers.table import Bulk, DataTable, Request, Row, check_size

BLOCK_CELLS = 100_000


def read_values(
    table: DataTable, numbers: Sequence[int], truths: Collection[int], words: Sequence[int] = ()
) -> Iterator[Bulk]:
    """Of the columns of numbers, those in `truths` hold True and False, which are read as 1 and 0."""
    spelt = [column for column in numbers if column in truths]
    is_spelt = np.isin(numbers, spelt)
    for block in _blocks(table, [column for column in numbers if column not in truths], [*words, *spelt]):
        if not spelt:
            yield block
            continue
        values = np.empty((len(block.lines), len(numbers)))
        values[:, ~is_spelt] = block.numbers
        for place, column, cells in zip(np.flatnonzero(is_spelt), spelt, block.words[len(words) :], strict=True):
            values[:, place] = _truth_values(table, column, block.lines, cells)
        yield Bulk(block.lines, values, block.words[: len(words)])


def _truth_values(table: DataTable, column: int, lines: Sequence[int], cells: list[str]) -> Floats:
    by_cell = {cell: TRUTHS.get(cell.strip().lower(), math.nan) for cell in dict.fromkeys(cells)}
    for cell, value in by_cell.items():
        if math.isnan(value) and not is_missing(cell):
            raise _stray(table, cell, column, lines[cells.index(cell)], "True or False")
    return np.array([by_cell[cell] for cell in cells])


def _stray(table: DataTable, cell: str, column: int, line: int, wanted: str) -> BoundcheckError:
    return BoundcheckError(
        f"{cell.strip()[:60]!r} in column {table.names[column]!r} on {table.unit} {line} is not {wanted}. "
        "Correct the cell, or do not use the column."
    )


def _blocks(table: DataTable, numbers: Sequence[int], words: Sequence[int]) -> Iterator[Bulk]:
    notation = table.notation or find_notation(_marked_cells(table, numbers), table.delimiter)
    request = Request(numbers, words, notation)
    rows: list[Row] = []
    count = 0
    for piece in table.pieces(request):
        count += len(piece.lines) if isinstance(piece, Bulk) else 1
        check_size(count, len(numbers) + len(words))
        if rows and (isinstance(piece, Bulk) or len(rows) * len(table.names) >= BLOCK_CELLS):
            yield _converted(table, rows, request, notation)
            rows = []
        if isinstance(piece, Bulk):
            yield piece
        else:
            rows.append(piece)
    if rows:
        yield _converted(table, rows, request, notation)


def _marked_cells(table: DataTable, columns: Sequence[int]) -> Iterator[tuple[int, str]]:
    """The cells with a point or a comma in them, and their lines. A bulk of whole numbers has none."""
    for piece in table.pieces(Request(columns)):
        if not isinstance(piece, Bulk) and ("." in (joined := "".join(piece[1])) or "," in joined):
            line, cells = piece
            yield from ((line, cells[i]) for i in columns if "." in cells[i] or "," in cells[i])


def _converted(table: DataTable, rows: list[Row], request: Request, notation: Notation) -> Bulk:
    def number(line: int, cell: str, column: int) -> float:
        if (value := notation.number(cell)) is not None:
            return value
        if is_missing(cell):
            return math.nan
        raise _stray(table, cell, column, line, f"a finite number, written like 1234{notation.mark}5")

    numbers = [
        notation.plain_numbers([cells[i] for i in request.numbers])
        or [number(line, cells[i], i) for i in request.numbers]
        for line, cells in rows
    ]
    words = [[cells[column] for _, cells in rows] for column in request.words]
    return Bulk([line for line, _ in rows], np.array(numbers, dtype=np.float64), words)
