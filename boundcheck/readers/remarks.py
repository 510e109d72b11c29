"""Notes on columns that are read as they are, but are probably not meant to be."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

FEWEST_ROWS = 20
SAMPLE_CELLS = 1_000_000
DOMINANCE = 5  # by how many times one column must raise x_max
_ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|idx|index|key|no|nr|number|row|step|iter|iteration|epoch)\.?$)|[a-z]I[dD]$")


def is_named_like_an_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def likely_ids(features: Floats, names: Sequence[str]) -> dict[int, str]:
    """Each column that looks like an id, and why."""
    if len(features) < FEWEST_ROWS or not names:
        return {}
    sample, found = features[: max(100, SAMPLE_CELLS // len(names))], {}
    for column in map(
        int, np.flatnonzero((sample == np.floor(sample)).all(axis=0) & (abs(sample) < 2**63).all(axis=0))
    ):
        values = sample[:, column]
        steps, distinct = np.diff(values), len(np.unique(values)) / len(values)
        if steps[0] > 0 and (steps[:100] == steps[0]).all():
            found[column] = "counts the rows"
        elif distinct > 0.3 and is_named_like_an_id(names[column]):
            found[column] = "is named like an id"
        elif (steps > 0).all() or (column == 0 and distinct == 1):
            found[column] = "has another whole number in every row"
    return found


def dominant_column(features: Floats, names: Sequence[str]) -> list[str]:
    """x_max, the length of the longest row, bounds the smoothness, and so the steps that the theorems allow."""
    with np.errstate(all="ignore"):
        squares = np.vecdot(features, features)
        column = int(np.abs(features[squares.argmax()]).argmax())
        before, after = features[:, :column], features[:, column + 1 :]
        x_max, rest = np.sqrt([squares.max(), (np.vecdot(before, before) + np.vecdot(after, after)).max()])
    if not 0 < DOMINANCE * rest < x_max < np.inf:
        return []
    return [
        f"Column {names[column]!r} dominates x_max, which is {x_max:.4g} with it and {rest:.4g} without. "
        "`standardize = true` would allow far longer steps."
    ]
