"""CSV, TSV and space-separated files."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from io import StringIO
from itertools import takewhile

from boundcheck.errors import BoundcheckError
from boundcheck.readers.bulk import parse_bulk
from boundcheck.readers.cells import POINT
from boundcheck.readers.dialect import double_quoted, find_delimiter, split, squeezed
from boundcheck.readers.layout import SAMPLE_ROWS, find_table, may_be_footer, summaries_in
from boundcheck.readers.table import MAX_CELLS, Bulk, DataTable, Request, Row, check_size
from boundcheck.readers.text import Text, read_line

CHUNK = 4_000_000  # characters
SMALLEST_BULK = 200_000  # characters: fewer are read before Arrow would be imported
CHARACTERS_PER_COLUMN = 400  # fewer are read before Arrow would set the column up


def read_delimited(text: Text) -> DataTable:
    delimiter = find_delimiter(text)
    comments = [comment.lstrip("#") for comment in takewhile(_is_comment, text.lines())]
    last_comment = next((cells for _, cells in split(comments[-1:], delimiter, strict=False)), [])
    table = find_table(lambda request: _pieces(text, delimiter, request), last_comment, delimiter)
    if text.path.stat().st_size > MAX_CELLS:
        check_size(text.count_lines() - 1, len(table.names))
    has_no_decimal_commas = delimiter == "," and not text.holds_quotes()  # which spares a search through whole numbers
    return replace(table, notation=POINT) if has_no_decimal_commas else table


def _is_comment(line: str) -> bool:
    # Without a space, # may start a cell: #N/A, a colour, a rank.
    return line.startswith(("# ", "##", "#\n"))


def _pieces(text: Text, delimiter: str, request: Request | None) -> Iterator[Row | Bulk]:
    """The first rows come singly. After them, each chunk of lines comes in bulk if it can."""
    with text.open() as file:
        waiting: deque[str] = deque()  # the lines of a chunk that was declined
        last_line = in_bulk = 0

        def lines() -> Iterator[str]:
            nonlocal last_line
            while line := (waiting.popleft() if waiting else read_line(file)):
                last_line += 1
                yield "" if _is_comment(line) else line

        rows = split(lines(), delimiter, lambda: in_bulk)
        for count, (line, cells) in enumerate(rows, start=1):
            yield line, cells
            while request and count >= SAMPLE_ROWS and not waiting and (chunk := file.read(CHUNK) + read_line(file)):
                if bulk := _bulk(chunk, last_line + in_bulk + 1, delimiter, len(cells), request):
                    in_bulk += chunk.count("\n")
                    yield bulk
                else:
                    waiting.extend(StringIO(chunk))


def _bulk(chunk: str, first_line: int, delimiter: str, cells: int, request: Request) -> Bulk | None:
    if len(chunk) < SMALLEST_BULK or len(chunk) < CHARACTERS_PER_COLUMN * cells or cells < request.width:
        return None
    chunk = chunk.removesuffix("\n") + "\n"
    try:  # the last line must close its quotation marks, and a footer is for the table to judge
        last = [cells for _, cells in split(chunk.rstrip("\n").rsplit("\n", 1)[-1:], delimiter)]
    except BoundcheckError:
        return None
    if not last or may_be_footer(last[0], request.width):
        return None
    if delimiter == " ":
        chunk = "".join(squeezed(line) + "\n" for line in StringIO(chunk))
    chunk = double_quoted(chunk, delimiter)
    bulk = parse_bulk(chunk, first_line, delimiter, cells, request)
    if bulk is None or 0 in request.numbers:  # then no row starts with a word
        return bulk
    return replace(bulk, summaries=summaries_in(chunk, delimiter))
