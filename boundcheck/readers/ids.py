"""Columns that tell the rows apart and measure nothing: ids, dates and counters. Their first cells decide."""

import re
from collections.abc import Sequence
from itertools import pairwise

from boundcheck.readers.cells import COMMA, POINT, mostly_numeric, mostly_truths

FEWEST_COUNTED = 5  # rows that count from 0 or 1; fewer may do so by chance
FEWEST_ROWS = 20  # for any other pattern in the values
DISTINCT_SHARE = 0.3

_IDS = {"id", "uid", "uuid", "guid", "identifier"}
_DATES = {"date", "datetime", "timestamp"}
_POSITIONS = {"row", "step", "iter", "iteration", "epoch"}
# These name an id alone or after one of the things counted: "sample number", but not "atomic number".
_NUMBERS = {"index", "idx", "key", "no", "nr", "num", "number"}
_COUNTED = _POSITIONS | {"record", "sample", "case", "serial", "subject", "patient", "user", "customer", "obs"}
_JOINED_ID = re.compile(f"({'|'.join(sorted(_COUNTED))})id")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")


def why_id(name: str, sample: Sequence[str]) -> str | None:
    """The reason for leaving the column out, if there is one."""
    if set(sample) <= {"0", "1", "0.0", "1.0"} or mostly_truths(sample):  # a flag, such as has_id
        return None
    words = [word.lower() for word in _WORD.findall(name)] or [""]
    ends, numbers = {words[0], words[-1]}, _whole_numbers(sample)
    if ends & _DATES:
        return "it is named as a date"
    if _counts_up(numbers):
        return "it counts the rows"
    is_named = bool(ends & _IDS or _JOINED_ID.fullmatch(words[-1]))
    is_numbered = words[-1] in _NUMBERS and (len(words) == 1 or words[0] in _COUNTED)
    if is_numbered or words[-1] in _POSITIONS:
        is_named = is_named or len(set(sample)) > max(FEWEST_COUNTED - 1, DISTINCT_SHARE * len(sample))
    return "it is named as an id" if is_named and (numbers or not mostly_numeric(sample)) else None


def may_be_id(sample: Sequence[str], is_first: bool) -> bool:
    """Whole numbers that always rise, or that fill the first column without a repeat."""
    numbers = _whole_numbers(sample)
    if len(numbers) < FEWEST_ROWS:
        return False
    return all(a < b for a, b in pairwise(numbers)) or (is_first and len(set(numbers)) == len(numbers))


def _whole_numbers(sample: Sequence[str]) -> list[float]:
    """Empty unless all are."""
    numbers = []
    for cell in sample:
        value = int(cell) if cell.isascii() and cell.isdigit() and len(cell) < 100 else POINT.number(cell)
        value = COMMA.number(cell) if value is None else value
        if value is None or value % 1:
            return []
        numbers.append(value)
    return numbers


def _counts_up(numbers: Sequence[float]) -> bool:
    fewest = FEWEST_COUNTED if numbers and numbers[0] in (0, 1) else FEWEST_ROWS
    return len(numbers) >= fewest and all(b - a == 1 for a, b in pairwise(numbers))
