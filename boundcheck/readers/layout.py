"""Where the table lies in a sheet or a text file: among titles, a header, totals and footnotes."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from statistics import median_high

from boundcheck.errors import BoundcheckError
from boundcheck.readers.cells import is_missing, is_numeric
from boundcheck.readers.header import is_header, is_name
from boundcheck.readers.table import Bulk, DataTable, Request, Row, check_size, tidy

SAMPLE_ROWS = 60
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)


def find_table(
    source: Callable[[Request | None], Iterator[Row | Bulk]],
    comment: Sequence[str] = (),
    delimiter: str = " ",
    unit: str = "line",
) -> DataTable:
    """`source` gives all that is not blank, and its first rows singly. A `comment` above may be the header."""
    sample = [row for row in islice(source(None), SAMPLE_ROWS) if not isinstance(row, Bulk)]
    if not sample:
        raise BoundcheckError("there are no rows.")
    check_size(1, max(len(cells) for _, cells in sample))
    titles, header, body = _divide(sample)
    if not body:
        raise BoundcheckError("there is a header, but no rows.")
    if not header and len(comment) == len(body[0][1]) and not any(map(is_numeric, comment)):
        header = list(comment)  # as `numpy.savetxt` writes it

    names = _names(header, body)
    width = len(names)
    notes = [f"{unit.title()} {line} is left out: it stands above the table." for line, _ in titles]
    if any(map(is_numeric, names)):
        notes.append("The first row is read as the header, though it holds numbers.")

    def pieces(request: Request) -> Iterator[Row | Bulk]:
        below_header = islice(source(replace(request, width=width)), len(sample) - len(body), None)
        return _of_width(_without_footer(below_header, width, notes, unit), width, unit)

    numbered = tuple(name or f"column {number}" for number, name in enumerate(names, start=1))
    index_columns = _index_columns(names, body) if header else ()
    return DataTable(numbered, pieces, notes, delimiter, index_columns=index_columns, unit=unit)


def may_be_footer(cells: list[str], width: int) -> bool:
    return bool(_SUMMARY.fullmatch(cells[0])) or (not any(map(is_numeric, cells)) and _filled(cells) < width)


def summaries_in(chunk: str, delimiter: str) -> set[str]:
    """The words such as "Total" that are the first cell of a line. Each line must be one row."""
    first_cell = rf'\n *"?({_SUMMARY.pattern})"?(?=[{delimiter}\n])'
    return {match[1] for match in re.finditer(first_cell, "\n" + chunk, _SUMMARY.flags)}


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
    if length == 1:  # a title is as wide as the header
        return is_name(cells[0]) and is_name(following[0])
    words_follow = not any(map(is_numeric, following)) and sum(not is_missing(cell) for cell in following) >= length - 1
    return words_follow and (_filled(cells) != length == _filled(following) or _filled(cells) < _filled(following))


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _length(cells: list[str]) -> int:
    """The number of cells, without the blank ones at the end."""
    return max((number for number, cell in enumerate(cells, start=1) if cell.strip()), default=0)


def _has_row_names(body: list[Row]) -> bool:
    firsts = [cells[0] for _, cells in body]
    return len(set(firsts)) == len(firsts) and all(cell.isdecimal() or not is_numeric(cell) for cell in firsts)


def _without_footer(pieces: Iterable[Row | Bulk], width: int, notes: list[str], unit: str) -> Iterator[Row | Bulk]:
    """Holds back totals and lone remarks, and drops those that no row of data follows."""
    held: list[Row] = []
    summaries = set[str]()  # a word that comes twice, such as "average", is a label
    for piece in pieces:
        if isinstance(piece, Bulk):
            summaries.update(piece.summaries)
        elif (first := piece[1][0]) not in summaries and may_be_footer(piece[1], width):
            summaries.update([first] if _SUMMARY.fullmatch(first) else [])
            held.append(piece)
            continue
        yield from held
        held.clear()
        yield piece
    notes += [f"{unit.title()} {line} is left out: it is a total or a remark below the table." for line, _ in held]


def _of_width(pieces: Iterable[Row | Bulk], width: int, unit: str) -> Iterator[Row | Bulk]:
    for piece in pieces:
        if isinstance(piece, Bulk) or len(piece[1]) == width:
            yield piece
        elif _length(piece[1]) <= width < len(piece[1]):
            yield piece[0], piece[1][:width]
        else:
            raise BoundcheckError(f"{unit} {piece[0]} has {len(piece[1])} cells, but the table has {width} columns.")
