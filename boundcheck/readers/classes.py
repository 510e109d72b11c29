"""Labels as class numbers."""

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from boundcheck.errors import BoundcheckError
from boundcheck.readers.cells import MISSING_WORDS
from boundcheck.readers.table import tidy

MAX_FRACTIONAL_CLASSES = 10  # more are measurements

Classes = tuple[NDArray[np.int64], tuple[str, ...]]  # each row's position among the sorted names, and those


class Words:
    """The words of one column, numbered as they are met."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def codes(self, cells: Sequence[str]) -> NDArray[np.float64]:
        """NaN where the word is missing."""
        by_cell = {
            cell: math.nan
            if (word := tidy(cell)) in MISSING_WORDS
            else self._numbers.setdefault(word, len(self._numbers))
            for cell in dict.fromkeys(cells)
        }
        return np.fromiter(map(by_cell.__getitem__, cells), dtype=np.float64, count=len(cells))

    def sorted(self, codes: NDArray[np.float64]) -> Classes:
        """Only the words that these codes stand for."""
        words, (used, positions) = list(self._numbers), np.unique(codes, return_inverse=True)
        names = [words[int(code)] for code in used]
        order = sorted(range(len(names)), key=names.__getitem__)
        return np.argsort(order)[positions], tuple(names[i] for i in order)


def sorted_classes(labels: NDArray[np.float64], words: Words | None) -> Classes:
    """The labels are numbers, or the codes of `words`."""
    if words:
        return words.sorted(labels)
    values, positions = np.unique(labels, return_inverse=True)
    return positions, tuple(repr(value + 0).removesuffix(".0") for value in values.tolist())


def number_classes(labels: NDArray[np.float64], words: Words | None, column: str) -> Classes:
    """As `sorted_classes`, for a target that must not hold measurements."""
    if (labels % 1).any() and (count := len(np.unique(labels))) > MAX_FRACTIONAL_CLASSES:
        raise BoundcheckError(
            f"the target, {column!r}, holds measurements ({count} different values), not classes. "
            "Name the column of classes as `target`."
        )
    return sorted_classes(labels, words)


def lookalikes(classes: Sequence[str]) -> list[str]:
    """A note on the first two classes that may be one, typed in two ways."""
    seen: dict[str, str] = {}
    for name in classes:
        bare = re.sub(r"\s|\.$", "", unicodedata.normalize("NFKC", name).casefold())
        if (other := seen.setdefault(bare, name)) != name:
            return [f"{other!r} and {name!r} look alike, but count as two classes."]
    return []
