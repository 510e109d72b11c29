"""Formula values that are polynomials of degree 2 in a state z = (…, 1) whose moments E(z zᵀ) are known."""

from __future__ import annotations

from typing import Any

from boundcheck.arithmetic.arrays import Array, alike, identity, pack, scalar
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.vector import Vector


class Form:
    """The random vector matrix @ z."""

    def __init__(self, matrix: Array, moments: Array) -> None:
        self.matrix, self.moments = matrix, moments

    def _matrix_of(self, other: Form | Vector) -> Array:
        if isinstance(other, Form):
            return other.matrix
        return other.array[:, None] * identity(len(self.moments), other.array)[-1]

    def __add__(self, other: Form | Vector) -> Form:
        mine, theirs = alike(self.matrix, self._matrix_of(other))
        return Form(mine + theirs, self.moments)

    def __mul__(self, factor: Any) -> Form:
        if not isinstance(factor, Enclosure):
            return NotImplemented
        matrix, factor = alike(self.matrix, factor)
        return Form(matrix * factor, self.moments)

    __radd__ = __add__
    __rmul__ = __mul__

    def through(self, matrix: Array) -> Form:
        matrix, mine = alike(matrix, self.matrix)
        return Form(matrix @ mine, self.moments)

    def dot(self, other: Form | Vector) -> Quadric:
        if isinstance(other, Vector):
            return Quadric.linear(self.through(other.array[None]))
        mine, moments, theirs = alike(self.matrix, self.moments, other.matrix)
        return Quadric(scalar(((mine @ moments) * theirs).sum()))

    def norm(self) -> Length:
        return Length(self)

    @property
    def mean(self) -> Vector:
        matrix, moments = alike(self.matrix, self.moments)
        return Vector(matrix @ moments[-1])


class Quadric:
    """A random number of degree at most 2, by its mean. One of degree 1 keeps its form, and can still be multiplied."""

    def __init__(self, mean: Enclosure, form: Form | None = None) -> None:
        self.mean, self.form = mean, form

    @staticmethod
    def linear(form: Form) -> Quadric:
        return Quadric(scalar(form.mean.array[0]), form)

    def __add__(self, other: Any) -> Quadric:
        if isinstance(other, Enclosure):
            return Quadric(self.mean + other, self.form and self.form + Vector(pack([other])))
        if not isinstance(other, Quadric):
            return NotImplemented
        return Quadric(self.mean + other.mean, self.form and other.form and self.form + other.form)

    def __mul__(self, other: Any) -> Quadric:
        if isinstance(other, Enclosure):
            return Quadric(self.mean * other, self.form and self.form * other)
        if not (isinstance(other, Quadric) and self.form and other.form):
            return NotImplemented
        return self.form.dot(other.form)

    __radd__ = __add__
    __rmul__ = __mul__

    def __pow__(self, exponent: Any) -> Quadric:
        return self * self if isinstance(exponent, Enclosure) and exponent.integer == 2 else NotImplemented


class Length:
    """The norm of a form. Its square has degree 2, and Jensen's inequality encloses its own mean."""

    def __init__(self, form: Form) -> None:
        self.form = form

    def __pow__(self, exponent: Any) -> Quadric:
        if not (isinstance(exponent, Enclosure) and exponent.integer == 2):
            return NotImplemented
        return Quadric(self.form.dot(self.form).mean.at_least(0))

    def __mul__(self, factor: Any) -> Length:
        return Length(self.form * factor) if isinstance(factor, Enclosure) and factor.low >= 0 else NotImplemented

    __rmul__ = __mul__

    @property
    def mean(self) -> Enclosure:
        return Enclosure.between(self.form.mean.norm(), (self ** Enclosure.of(2)).mean.sqrt())
