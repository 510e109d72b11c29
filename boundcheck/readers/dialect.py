"""Lines into cells: which delimiter a file uses, and its rows once that is known."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from boundcheck.errors import BoundcheckError
from boundcheck.readers.cells import is_numeric
from boundcheck.readers.table import Row
from boundcheck.readers.text import Text

# The earlier wins a tie. The comma is last, because it also occurs inside numbers.
DELIMITERS = "\t;| ,"


def split(lines: Iterable[str], delimiter: str, *, strict: bool = True) -> Iterator[Row]:
    """The rows that are not blank. A space as the delimiter stands for any run of white space."""
    if delimiter == " ":
        lines = (" ".join(line.split()) for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise BoundcheckError(f"line {line} has a stray quotation mark or an overlong cell ({error}).") from None


def find_delimiter(text: Text) -> str:
    """The delimiter that gives the most rows of one width with a number in them."""
    lines = list(islice(filter(str.strip, text.lines()), 60))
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
