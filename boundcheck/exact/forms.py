"""Formula values that are polynomials of degree 2 in a state z = (…, 1) whose moments E(z zᵀ) are known."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from boundcheck.arithmetic.arrays import Array, alike, identity, pack, scalar
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.vector import Vector

_SHARP = Enclosure.of(0)


class Form:
    """The random vector matrix @ z, plus a part of mean 0 for every z, with a root mean square of at most `blur`."""

    def __init__(self, matrix: Array, moments: Array, blur: Enclosure = _SHARP) -> None:
        self.matrix, self.moments, self.blur = matrix, moments, blur

    def _matrix_of(self, other: Form | Vector) -> Array:
        if isinstance(other, Form):
            return other.matrix
        return other.array[:, None] * identity(len(self.moments), other.array)[-1]

    def __add__(self, other: Form | Vector) -> Form:
        mine, theirs = alike(self.matrix, self._matrix_of(other))
        return Form(mine + theirs, self.moments, self.blur + other.blur if isinstance(other, Form) else self.blur)

    def __mul__(self, factor: Any) -> Form:
        if not isinstance(factor, Enclosure):
            return NotImplemented
        matrix, scale = alike(self.matrix, factor)
        return Form(matrix * scale, self.moments, self.blur * abs(factor))

    __radd__ = __add__
    __rmul__ = __mul__

    def through(self, matrix: Array, norm: Callable[[], Enclosure]) -> Form:
        matrix, mine = alike(matrix, self.matrix)
        return Form(matrix @ mine, self.moments, self.blur * norm() if self.blur.high > 0 else _SHARP)

    def dot(self, other: Form | Vector, aligned: bool = False) -> Quadric:
        """`aligned` says that the blurs cannot point against each other."""
        if isinstance(other, Vector):
            return Quadric.linear(self.through(other.array[None], other.norm))
        mine, moments, theirs = alike(self.matrix, self.moments, other.matrix)
        sharp, most = scalar(((mine @ moments) * theirs).sum()), self.blur * other.blur
        return Quadric(
            sharp + Enclosure.between(0 if aligned or other is self else -most, most) if most.high > 0 else sharp
        )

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
