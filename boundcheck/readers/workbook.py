"""Excel's xlsx files: the first sheet that holds numbers, as rows of text."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from boundcheck.errors import BoundcheckError
from boundcheck.readers.layout import find_table
from boundcheck.readers.table import DataTable, Request, Row
from boundcheck.readers.unpacking import DAMAGE, check_unpacked, open_member, pieces

Values = Sequence[Sequence[object]]

MAX_CELLS = 10_000_000  # from A1 to the furthest cell in use: the library holds them all, empty or not
_CELL_IN_USE = re.compile(rb"""c [^<>]*?\br=["']([A-Za-z]+)(\d+)["'][^<>/]*>""")


def read_workbook(path: Path, archive: zipfile.ZipFile) -> DataTable:
    _check_size(archive)
    name, sheet, others = _first_sheet(path)

    def rows(request: Request | None) -> Iterator[Row]:
        for number, values in enumerate(sheet, start=1):
            if any(map(str.strip, cells := list(map(_text, values)))):
                yield number, cells

    table = find_table(rows, unit="row")
    if others:
        table.notes.insert(0, f"Of {others + 1} sheets, {name!r} is read.")
    return table


def _first_sheet(path: Path) -> tuple[str, Values, int]:
    """Its name and its values, and how many other sheets are visible."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            shown = SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible
            names = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]
            longest: tuple[str, Values] = "", []
            for name in names:
                rows: Values = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                if 2 * sum(any(type(value) in (int, float) for value in row) for row in rows) > len(rows) > 1:
                    return name, rows, len(names) - 1
                longest = max(longest, (name, rows), key=lambda sheet: len(sheet[1]))
            return *longest, max(0, len(names) - 1)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a panic in the library is no Exception
        raise BoundcheckError(f"it is not a sound xlsx file ({str(error)[:80]}).") from None


def _text(value: object) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _check_size(archive: zipfile.ZipFile) -> None:
    members = archive.infolist()
    check_unpacked(sum(member.file_size for member in members), sum(member.compress_size for member in members))
    try:
        for member in members:
            with open_member(archive, member) as stream:  # reading it also shows that its stated size is true
                _check_extent(pieces(stream))
    except DAMAGE as error:
        raise BoundcheckError(f"it is not a sound xlsx file ({error}).") from None


def _check_extent(xml: Iterator[bytes]) -> None:
    height, width, end = 0, 0, b""
    for piece in xml:
        if cells := _CELL_IN_USE.findall(end + piece):
            letters, digits = map(set, zip(*cells, strict=True))
            height, width = max(height, *map(int, digits)), max(width, *map(_column_number, letters))
        if height * width > MAX_CELLS:
            raise BoundcheckError(
                f"a sheet is in use up to row {height:,} and column {width:,}, past the limit of {MAX_CELLS:,} cells. "
                "Delete any stray cell, or save it as CSV."
            )
        end = piece[-200:]


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters.upper()[:-9:-1]))
