"""CSV, TSV and space-separated files: find the table among titles, comments and footnotes."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from statistics import median_high

from boundcheck.errors import BoundcheckError
from boundcheck.readers.cells import is_missing, is_numeric
from boundcheck.readers.dialect import find_delimiter, split
from boundcheck.readers.header import is_header
from boundcheck.readers.table import Row, Table, check_size, tidy
from boundcheck.readers.text import Text

SAMPLE_ROWS = 60
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)


def read_delimited(text: Text) -> Table:
    delimiter = find_delimiter(text)
    comments = list(takewhile(_is_comment, text.lines()))
    sample = list(islice(_rows(text, delimiter), SAMPLE_ROWS))
    if not sample:
        raise BoundcheckError("there are no rows.")
    check_size(1, max(len(cells) for _, cells in sample))
    titles, header, body = _divide(sample)
    header = header or _commented_header(comments, delimiter, body)
    if not body:
        raise BoundcheckError("there is a header, but no rows.")

    names = _names(header, body)
    width = len(names)
    check_size(text.count_lines() - len(titles) - bool(header), width)

    notes = [f"Line {line} is left out: it stands above the table." for line, _ in titles]
    if any(map(is_numeric, names)):
        notes.append("The first row is read as the header, though it holds numbers.")

    def rows() -> Iterator[Row]:
        below_header = (row for row in _rows(text, delimiter) if row[0] >= body[0][0])
        return _of_width(_without_footer(below_header, width, notes), width)

    numbered = tuple(name or f"column {number}" for number, name in enumerate(names, start=1))
    return Table(numbered, rows, notes, delimiter, index_columns=_index_columns(names, body) if header else ())


def _names(header: list[str], body: list[Row]) -> list[str]:
    """One name, which may be blank, for each column up to the last that is in use."""
    if not header:
        usual = median_high(len(cells) for _, cells in body)
        return [""] * max(_length(cells) for _, cells in body if len(cells) == usual)
    width = max(_length(header), median_high(_length(cells) for _, cells in body))
    if len(header) == width - 1 and _has_row_names(body):  # as R's write.table leaves it
        header = ["", *header]
    if len(header) < width:
        raise BoundcheckError(f"the header has {len(header)} names, but the rows have {width} cells.")
    return [tidy(name) for name in header[:width]]


def _index_columns(names: list[str], body: list[Row]) -> tuple[int, ...]:
    first = min(next(i for i, cell in enumerate(cells) if cell.strip()) for _, cells in body)
    return tuple(
        i for i, name in enumerate(names) if name.startswith("Unnamed: 0") or (i == first and name in ("", "#"))
    )


def _is_comment(line: str) -> bool:
    # Without a space, # may start a cell: #N/A, a colour, a rank.
    return line.startswith(("# ", "##", "#\n"))


def _rows(text: Text, delimiter: str) -> Iterator[Row]:
    return split(("" if _is_comment(line) else line for line in text.lines()), delimiter)


def _divide(rows: list[Row]) -> tuple[list[Row], list[str], list[Row]]:
    """The titles, the header (empty if there is none) and the body."""
    usual = median_high(_filled(cells) for _, cells in rows)
    length = median_high(_length(cells) for _, cells in rows)
    full = (i for i, (_, cells) in enumerate(rows) if 2 * _filled(cells) > usual and len(cells) >= length - 1)
    start = next(full, 0)
    # Of two rows of words, the less complete is a title. Two complete ones end as stray text in the second.
    while start + 2 < len(rows) and _is_title(rows[start][1], rows[start + 1][1], length):
        start += 1
    if is_header(rows[start], rows[start + 1 :]):
        return rows[:start], rows[start][1], rows[start + 1 :]
    return rows[:start], [], rows[start:]


def _is_title(cells: list[str], following: list[str], length: int) -> bool:
    words_follow = not any(map(is_numeric, following)) and sum(not is_missing(cell) for cell in following) >= length - 1
    return words_follow and (_filled(cells) != length == _filled(following) or _filled(cells) < _filled(following))


def _commented_header(comments: list[str], delimiter: str, body: list[Row]) -> list[str]:
    """The last of the opening comments, if it has a name for each column, as `numpy.savetxt` writes it."""
    for _, names in split([comment.lstrip("#") for comment in comments[-1:]], delimiter, strict=False):
        if len(names) == len(body[0][1]) and not any(map(is_numeric, names)):
            return names
    return []


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _length(cells: list[str]) -> int:
    """The number of cells, without the blank ones at the end."""
    return max((number for number, cell in enumerate(cells, start=1) if cell.strip()), default=0)


def _has_row_names(body: list[Row]) -> bool:
    firsts = [cells[0] for _, cells in body]
    return len(set(firsts)) == len(firsts) and all(cell.isdecimal() or not is_numeric(cell) for cell in firsts)


def _without_footer(rows: Iterable[Row], width: int, notes: list[str]) -> Iterator[Row]:
    """Holds back totals and lone remarks, and drops those that no row of data follows."""
    held: list[Row] = []
    summaries = set()  # a word that comes twice, such as "average", is a label
    for row in rows:
        cells = row[1]
        if _SUMMARY.fullmatch(cells[0]) and cells[0] not in summaries:
            summaries.add(cells[0])
            held.append(row)
        elif not any(map(is_numeric, cells)) and _filled(cells) < width:
            held.append(row)
        else:
            yield from held
            held.clear()
            yield row
    notes += [f"Line {line} is left out: it is a total or a remark below the table." for line, _ in held]


def _of_width(rows: Iterable[Row], width: int) -> Iterator[Row]:
    for line, cells in rows:
        if len(cells) == width:
            yield line, cells
        elif _length(cells) <= width < len(cells):
            yield line, cells[:width]
        else:
            raise BoundcheckError(f"line {line} has {len(cells)} cells, but the table has {width} columns.")
