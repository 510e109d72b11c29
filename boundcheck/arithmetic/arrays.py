"""Code written with + − * @ runs on three kinds of array: exact rationals, `Intervals`, and plain floats."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from flint import fmpq

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.endpoints import to_float
from boundcheck.arithmetic.intervals import Floats, Intervals

# A NumPy array of fmpq or of floats, or Intervals. NumPy's stubs cannot describe arithmetic on arrays of objects.
Array = Any

_to_rationals = np.frompyfunc(
    lambda entry: Enclosure.of(int(entry) if isinstance(entry, np.integer) else entry).exact, 1, 1
)


def is_exact(value: Array | Enclosure) -> bool:
    if isinstance(value, Enclosure):
        return value.exact is not None
    return isinstance(value, fmpq) or (isinstance(value, np.ndarray) and value.dtype == object)


def pack(enclosures: Sequence[object]) -> Array:
    """Nested lists of enclosures as one array, exact if they all are."""
    entries = np.array(enclosures, dtype=object)
    return rationals(entries) if all(is_exact(entry) for entry in entries.flat) else Intervals.of(entries)


def rationals(numbers: object) -> Array:
    """The exact values of an array of integers, floats or exact enclosures."""
    return _to_rationals(np.array(numbers, dtype=object))  # a list must not pass through floats


def floats(value: Array | Enclosure) -> Floats:
    """The nearest floats, or the midpoints of intervals. They carry no guarantee."""
    if isinstance(value, Intervals):
        return value.middle
    if isinstance(value, Enclosure) or not is_exact(value):
        return np.asarray(float(value) if isinstance(value, Enclosure) else value, dtype=float)
    return np.asarray(np.vectorize(to_float, otypes=[float])(value))


def scalar(entry: Array) -> Enclosure:
    """One entry of an array."""
    if isinstance(entry, Intervals):
        return entry.enclosure()
    return Enclosure.of(entry.item() if isinstance(entry, np.ndarray) else entry)


def entries(vector: Array) -> list[Enclosure]:
    return [scalar(vector[index]) for index in range(len(vector))]


def alike(*values: Array | Enclosure) -> list[Array]:
    """The values in the kind they can share: exact if all are, else `Intervals`."""
    if all(is_exact(value) for value in values):
        return [value.exact if isinstance(value, Enclosure) else value for value in values]
    return [Intervals.of(value) for value in values]


def beside(array: Array, *constants: Array | Enclosure) -> list[Array]:
    """As `alike`, except that plain floats stay plain: a solver's trial point needs no guarantee."""
    if isinstance(array, np.ndarray) and array.dtype == float:
        return [array, *(floats(constant) for constant in constants)]
    return alike(array, *constants)


def concatenate(parts: Sequence[Array], axis: int = 0) -> Array:
    parts = alike(*parts)
    return np.concatenate(parts, axis) if is_exact(parts[0]) else Intervals.concatenate(parts, axis)


def zeros(size: int) -> Array:
    return rationals(np.zeros(size, dtype=int))


def identity(size: int, like: Array) -> Array:
    return rationals(np.eye(size, dtype=int)) if is_exact(like) else np.eye(size)


def squared_norms(vectors: Array) -> Array:
    """Along the last axis."""
    return (vectors**2).sum(-1).clip(0) if isinstance(vectors, Intervals) else (vectors**2).sum(-1)


def bit_length(array: Array) -> int:
    """The size of the longest rational."""
    return int(max(entry.height_bits() for entry in np.asarray(array).flat))
