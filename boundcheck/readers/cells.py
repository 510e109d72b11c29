"""What one cell holds: a number, nothing, or text."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import islice

from boundcheck.errors import BoundcheckError

# "-", "None" and "Na" are missing among numbers, but among words they can be classes.
MISSING_WORDS = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"})
MISSING_NUMBERS = frozenset(map(str.lower, MISSING_WORDS)) | {
    "none",
    "missing",
    "n.a.",
    "-nan",
    ".",
    "-",
    "--",
    "–",
    "—",
}

TRUTHS = {"true": 1.0, "false": 0.0}

_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}'’"
_ORNAMENTS = "-+−–='%$€£¥()<>~ \N{NO-BREAK SPACE}"


class Notation:
    """A way to write numbers, set by its decimal mark. Digits may be grouped in threes."""

    def __init__(self, mark: str) -> None:
        self.mark = mark
        separators = _SPACES + {".": ",", ",": "."}[mark]
        whole = rf"(?:[1-9]\d{{0,2}}(?:[{separators}]\d{{3}})+|\d+)"
        fraction = {".": r"\.\d*", ",": r",\d+"}[mark]  # "1." is a number, but "1," ends a cell
        self.pattern = re.compile(rf"[-+−]?(?:{whole}(?:{fraction})?|[{mark}]\d+)(?:[eEdD][-+−]\d+|[eE]\d+)?")
        self._to_python = str.maketrans({**dict.fromkeys(separators), mark: ".", "−": "-", "d": "e", "D": "e"})

    def number(self, cell: str) -> float | None:
        """The cell's value, if it is a finite number."""
        if not self.pattern.fullmatch(cell := cell.strip()):
            return None
        value = float(cell.translate(self._to_python))
        return value if math.isfinite(value) else None

    def plain_numbers(self, cells: Sequence[str]) -> list[float] | None:
        """The quick way through a row of ordinary numbers. None means: ask `number` about each cell."""
        joined = "".join(cells)
        if "_" in joined or (self.mark == "," and "." in joined):  # `float` would take 1_2 and 1.234
            return None
        try:
            values = list(map(float, cells if self.mark == "." else [cell.replace(",", ".") for cell in cells]))
        except ValueError:
            return None
        return values if math.isfinite(sum(values)) else None


POINT, COMMA = Notation("."), Notation(",")


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING_NUMBERS


def is_numeric(cell: str) -> bool:
    """Whether the cell is meant as a number, even one that cannot be used, such as inf or 12%."""
    bare = cell.strip().strip(_ORNAMENTS)
    return bool(POINT.pattern.fullmatch(bare) or COMMA.pattern.fullmatch(bare)) or bare.lower() in ("inf", "infinity")


def mostly_numeric(cells: Iterable[str]) -> bool:
    """Whether at least half of the cells that are not missing are numbers."""
    votes = [is_numeric(cell) for cell in cells if not is_missing(cell)]
    return 2 * sum(votes) >= len(votes) > 0


def is_truth(cell: str) -> bool:
    return cell.strip().lower() in TRUTHS


def mostly_truths(cells: Sequence[str]) -> bool:
    """Whether most of these cells, of which none is missing, are True or False."""
    return 2 * sum(map(is_truth, cells)) > len(cells)


def starts_like_distances(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first 10 rows and columns are symmetric, with zeros on the diagonal."""
    size = 10
    corner = [tuple(row[:size]) for row in rows[:size]]
    if len(corner) < size or corner != list(zip(*corner, strict=False)):
        return False
    return all(0 in (POINT.number(row[i]), COMMA.number(row[i])) for i, row in enumerate(corner))


def find_notation(cells: Iterable[tuple[int, str]], delimiter: str) -> Notation:
    """The notation that reads more of the first cells, each given with its line. A tie that matters is an error."""
    readings = [(line, cell, POINT.number(cell), COMMA.number(cell)) for line, cell in islice(cells, 2000)]
    lead = sum((with_comma is None) - (with_point is None) for _, _, with_point, with_comma in readings)
    if lead:
        return POINT if lead > 0 else COMMA
    for line, cell, with_point, with_comma in readings:
        # 1.234 is in doubt only beside semicolons, which come with decimal commas.
        if with_point and with_comma and ("," in cell or delimiter == ";"):
            raise BoundcheckError(
                f"{cell.strip()!r} on line {line} could be {with_point:g} or {with_comma:g}. "
                "Save the file with commas between cells, decimal points and no thousands separators."
            )
    return POINT
