"""Labels as class numbers."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from boundcheck.errors import BoundcheckError

MAX_FRACTIONAL_CLASSES = 10  # more are measurements


def number_classes(labels: Sequence[float | str], column: str) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """Each label's position among the sorted classes, and their names. Labels are all numbers or all words."""
    classes = sorted(set(labels))
    names = tuple(label if isinstance(label, str) else repr(label + 0).removesuffix(".0") for label in classes)
    if len(classes) == 1:
        raise BoundcheckError(f"the target, {column!r}, has only one class, {names[0]!r}. Is it the right column?")
    if len(classes) > MAX_FRACTIONAL_CLASSES and any(isinstance(label, float) and label % 1 for label in classes):
        raise BoundcheckError(
            f"the target, {column!r}, holds measurements ({len(classes)} different values), not classes. "
            "Name the column of classes as `target`."
        )
    positions = {label: position for position, label in enumerate(classes)}
    return np.array([positions[label] for label in labels], dtype=np.int64), names


def lookalikes(classes: Sequence[str]) -> list[str]:
    """A note on the first two classes that may be one, typed in two ways."""
    seen: dict[str, str] = {}
    for name in classes:
        bare = re.sub(r"\s|\.$", "", unicodedata.normalize("NFKC", name).casefold())
        if (other := seen.setdefault(bare, name)) != name:
            return [f"{other!r} and {name!r} look alike, but count as two classes."]
    return []
