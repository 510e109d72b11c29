"""The rows that are left out for missing values, and what is lost with them."""

from array import array
from collections.abc import Sequence

import numpy as np

from boundcheck.arithmetic.intervals import Floats
from boundcheck.readers.classes import Words, sorted_classes


class MissingValues:
    def __init__(self, names: Sequence[str], target: int, unit: str) -> None:
        self._names, self._target, self._unit = names, target, unit
        self._counts = np.zeros(len(names), dtype=np.int64)
        self._lines, self._labels = array("q"), array("d")

    def complete(self, values: Floats, lines: Sequence[int]) -> Floats:
        """The rows without a NaN. The others are counted."""
        missing = np.isnan(values)
        if not missing.any():
            return values
        incomplete = missing.any(axis=1)
        self._counts += missing.sum(axis=0)
        self._lines.extend(np.asarray(lines)[incomplete].tolist())
        self._labels.extend(values[incomplete & ~missing[:, self._target], self._target].tolist())
        return values[~incomplete]

    @property
    def worst_column(self) -> str:
        return self._names[int(self._counts.argmax())]

    def notes(self, kept: int) -> list[str]:
        if not (count := len(self._lines)):
            return []
        first, column = f"{self._unit} {self._lines[0]}", self.worst_column
        if count == 1:
            return [f"1 row is left out for a missing value: {first}, in {column!r}."]
        notes = [f"{count} rows are left out for missing values, most often in {column!r}, first on {first}."]
        if count > kept:
            notes.append(f"Missing values remove most rows: only {kept:,} of {kept + count:,} are left.")
            if self._counts.argmax() != self._target:
                notes[-1] += f" Adding {column!r} to `drop` may keep more."
        return notes

    def lost_classes(self, kept_labels: Floats, words: Words | None) -> list[str]:
        """A note, if some class has no complete row."""
        _, lost = sorted_classes(np.setdiff1d(self._labels, kept_labels), words)
        if not lost:
            return []
        listed = ", ".join(map(repr, lost[:5])) + (f" and {len(lost) - 5:,} more" if len(lost) > 5 else "")
        return [f"Missing values remove every row of {'the class' if len(lost) == 1 else 'the classes'} {listed}."]
