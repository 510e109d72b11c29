"""A point of R^d, or one for each of many chains, as a value in a formula."""

from __future__ import annotations

from typing import Any

from boundcheck.arithmetic.arrays import Array, alike, floats, is_exact, scalar, squared_norms
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import Intervals


class Vector:
    """An array whose last axis holds the coordinates."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def __add__(self, other: Any) -> Vector:
        if not isinstance(other, Vector):
            return NotImplemented
        mine, theirs = alike(self.array, other.array)
        return Vector(mine + theirs)

    def __sub__(self, other: Vector) -> Vector:
        return self + Vector(-other.array)

    def __mul__(self, factor: Any) -> Vector:
        if not isinstance(factor, Enclosure | Intervals):
            return NotImplemented
        mine, theirs = alike(self.array, factor[..., None] if isinstance(factor, Intervals) else factor)
        return Vector(mine * theirs)

    __rmul__ = __mul__

    def norm(self) -> Any:
        (array,) = alike(self.array)  # plain floats would round without a trace
        return number(squared_norms(array)).sqrt()

    def dot(self, other: Any) -> Any:
        if not isinstance(other, Vector):
            return other.dot(self)
        mine, theirs = alike(self.array, other.array)
        return number((mine * theirs).sum(-1))

    def tolist(self) -> list[float]:
        return floats(self.array).tolist()  # type: ignore[no-any-return]


def number(array: Array) -> Enclosure | Intervals:
    """One number as an enclosure; many as intervals."""
    return scalar(array) if is_exact(array) or array.shape == () else array
