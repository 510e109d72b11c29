"""Whether the first row of a table names its columns."""

import re
from collections.abc import Sequence
from itertools import pairwise

from boundcheck.errors import BoundcheckError
from boundcheck.readers.cells import (
    COMMA,
    POINT,
    is_missing,
    is_numeric,
    is_truth,
    mostly_numeric,
    starts_like_distances,
)
from boundcheck.readers.table import Row

_SLIP = re.compile(r"^\d|\s\d+[.,]\d+$|^#.*[!?]$")


def is_header(first: Row, body: Sequence[Row]) -> bool:
    """Judge by the cells that stand over columns of numbers: words there are names."""
    line, cells = first
    if starts_like_distances([cells, *(row for _, row in body)]):  # its first row may be 0, 1, 2
        return False
    columns = [[row[i] for _, row in body if i < len(row)] for i in range(len(cells))]
    tops = [(cell, below) for cell, below in zip(cells, columns, strict=True) if mostly_numeric(below)]
    if not tops:
        return not any(is_numeric(cell) or is_truth(cell) for cell in cells)
    numbers = [(cell, below) for cell, below in tops if is_numeric(cell)]
    words = [cell.strip() for cell, _ in tops if not is_numeric(cell) and not is_missing(cell)]
    if not numbers:
        return bool(words)
    # Numbers can be names too: years, or the 0, 1, 2 of pandas. And a word can be a slip, as in 3.1x.
    names = sum(map(is_name, words))
    counts_up = _counts_up([cell for cell, _ in numbers])
    if names >= len(numbers) or (counts_up and (names or _heads_an_index(cells[0], columns[0]))):
        return True
    if not counts_up or _counts_up([below[0] for _, below in numbers]):
        return False
    stands_out = 2 * sum(_stands_out(cell, below) for cell, below in numbers) > len(numbers)
    like_pandas = len(cells) > 2 and cells == [str(i) for i in range(len(cells))]
    if (stands_out and len(numbers) > 2) or (like_pandas and len(cells) > 4):
        return True
    if stands_out or like_pandas:
        raise BoundcheckError(f"line {line} could be a header or data. Start the file with names that are not numbers.")
    return False


def is_name(cell: str) -> bool:
    """A word that is no slip among numbers, as 3.1x, about 0.5 and #DIV/0! are."""
    return not (is_missing(cell) or is_numeric(cell) or _SLIP.search(cell.strip()))


def _counts_up(cells: Sequence[str]) -> bool:
    if not all(cell.strip().isdecimal() for cell in cells):
        return False
    steps = {float(right) - float(left) for left, right in pairwise(cells)}
    return steps == {1} or (len(cells) > 2 and len(steps) == 1 and min(steps) > 0)


def _heads_an_index(cell: str, below: Sequence[str]) -> bool:
    return not cell.strip() and len(set(below)) == len(below) and all(map(str.isdecimal, below))


def _stands_out(whole_number: str, below: Sequence[str]) -> bool:
    """Whether a whole number is far outside the range of the column, or alone in having no decimals."""
    values = [value for cell in below if (value := POINT.number(cell) or COMMA.number(cell)) is not None]
    if len(values) < 10:
        return False
    low, high = min(values), max(values)
    return not 2 * low - high <= float(whole_number) <= 2 * high - low or not any(map(str.isdecimal, below))
