"""Lines into cells: which delimiter a file uses, and its rows once that is known."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from boundcheck.errors import BoundcheckError
from boundcheck.readers.cells import is_numeric
from boundcheck.readers.table import Row
from boundcheck.readers.text import Text

# The earlier wins a tie. The comma is last, because it also occurs inside numbers.
DELIMITERS = "\t;| ,"
_LONE_NUMBER = re.compile(r"\s*[-+−]?\d+([,.]\d+)?([eE][-+]?\d+)?\s*")


def split(
    lines: Iterable[str], delimiter: str, skipped: Callable[[], int] = lambda: 0, *, strict: bool = True
) -> Iterator[Row]:
    """The rows that are not blank. `skipped` tells how many lines have been taken from under it."""
    lines = _requoted(map(squeezed, lines) if delimiter == " " else lines, delimiter)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line + skipped(), cells
            line = reader.line_num + 1
    except csv.Error as error:
        cause = f"a stray quotation mark or an overlong cell ({error})"
        raise BoundcheckError(f"line {line + skipped()} has {cause}.") from None


def _requoted(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    is_within_cell = False  # of several lines
    for line in lines:
        yield line if is_within_cell else double_quoted(line, delimiter)
        if line.count('"') % 2:
            is_within_cell = not is_within_cell


def double_quoted(text: str, delimiter: str) -> str:
    """With double quotes round each cell that has single ones, since a file may hold both kinds."""
    if "'" not in text:
        return text

    def cell(match: re.Match[str]) -> str:
        if match["inner"] is None:
            return match[0]
        return '"' + re.sub(r"['\\]'", "'", match["inner"]).replace('"', '""') + '"'

    edge = f"[^{delimiter}\n]"
    spaces = "" if delimiter == " " else " *+"
    single = rf"(?<!{edge}){spaces}'(?P<inner>(?:['\\]'|[^'\n])*+)'{spaces}(?!{edge})"
    return re.sub(rf'"[^"]*+"?|{single}', cell, text)


def squeezed(line: str) -> str:
    """A space as the delimiter stands for any run of white space."""
    return " ".join(line.split())


def find_delimiter(text: Text) -> str:
    """The delimiter that gives the most rows of one width with a number in them."""
    lines = list(islice(filter(str.strip, text.lines()), 200))
    if _is_one_column(lines):
        return ";"
    lines = lines[:60]
    lines = lines[len(lines) // 3 :]  # a title or a header says little

    def regular_rows(delimiter: str) -> int:
        try:
            rows = [cells for line in lines for _, cells in split([line], delimiter, strict=False)]
        except BoundcheckError:
            return 0
        if delimiter == " ":  # a comma outside a number shows that the spaces are inside cells
            rows = [cells for cells in rows if all(is_numeric(cell) for cell in cells if "," in cell)]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1 and any(map(is_numeric, cells)))
        return max(widths.values(), default=0)

    scores = {delimiter: regular_rows(delimiter) for delimiter in DELIMITERS}
    if not any(scores.values()):  # no use as data, but the message should be about the right cells
        return max(",;\t", key="".join(lines).count)
    return max(scores, key=scores.__getitem__)


def _is_one_column(lines: list[str]) -> bool:
    """0,25 could be two whole numbers, but not beside 0,05 or 3, nor under a single name."""
    start = next((i for i, line in enumerate(lines) if _LONE_NUMBER.fullmatch(line)), len(lines))
    numbers = [line for line in lines[start:] if _LONE_NUMBER.fullmatch(line)]
    if not numbers or len(numbers) < 0.9 * (len(lines) - min(start, 5)):
        return False
    if start and "," in lines[start - 1] and any("," in line for line in numbers):
        return False
    return start > 0 or any("," not in line or re.search(r",0\d|[eE]", line) for line in numbers)
