"""LIBSVM files: on each line a label, then `index:value` for every feature that is not 0."""

import re
from collections.abc import Iterator
from itertools import islice

from boundcheck.errors import BoundcheckError
from boundcheck.readers.cells import POINT
from boundcheck.readers.table import DataTable, Request, Row, check_size
from boundcheck.readers.text import Text

_ENTRY = re.compile(r"(\d{1,18}):([^:]+)")
_CLOCK_TIME = re.compile(r"\d\d?:[0-5]\d")


def is_libsvm(text: Text) -> bool:
    """Whether most of what follows the first word of a line is `index:value`, and no column of times."""
    lines = [words for _, words in islice(_words(text), 20)]
    entries = [word for words in lines for word in words[1:] if _ENTRY.fullmatch(word) and not {",", ";"} & set(word)]
    if 2 * len(entries) <= sum(len(words) - 1 for words in lines):
        return False
    # 1:45 may be either. A table of times with nothing else beside its first column would be of no use.
    return not all(map(_CLOCK_TIME.fullmatch, entries)) or all(map(_is_label_and_entries, lines))


def _is_label_and_entries(words: list[str]) -> bool:
    label, *rest = words
    return POINT.number(label) is not None and all(map(_ENTRY.fullmatch, rest))


def read_libsvm(text: Text) -> DataTable:
    first, last = 1, 0  # scikit-learn counts from 0, LIBSVM from 1
    count = text.count_lines()
    for line, words in _words(text):
        if entries := _entries(line, words):
            first, last = min(first, *entries), max(last, *entries)
        check_size(count, last + 2 - first)

    def rows(request: Request) -> Iterator[Row]:
        for line, words in _words(text):
            cells = [words[0]] + ["0"] * (last + 1 - first)
            for index, value in _entries(line, words).items():
                cells[index + 1 - first] = value
            yield line, cells

    names = ("label", *(f"x{index}" for index in range(first, last + 1)))
    return DataTable(names, rows, notes=[], label=0, notation=POINT)


def _words(text: Text) -> Iterator[Row]:
    for line, content in enumerate(text.lines(), start=1):
        if words := [word for word in content.partition("#")[0].split() if not word.startswith("qid:")]:
            yield line, words


def _entries(line: int, words: list[str]) -> dict[int, str]:
    if ":" in words[0] or "," in words[0]:
        raise BoundcheckError(f"line {line} starts with {words[0]!r}, where LIBSVM has a single label.")
    entries = {}
    for word in words[1:]:
        if not (match := _ENTRY.fullmatch(word)):
            raise BoundcheckError(f"{word!r} on line {line} is not a LIBSVM entry, index:value.")
        if (index := int(match[1])) in entries:
            raise BoundcheckError(f"line {line} gives index {index} twice.")
        entries[index] = match[2]
    return entries
