"""Starts of the second chain that are likely to break a claim."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from boundcheck.arithmetic.arrays import floats
from boundcheck.arithmetic.intervals import Floats
from boundcheck.arithmetic.vector import Vector
from boundcheck.errors import Unknown
from boundcheck.estimators import solved
from boundcheck.estimators.cache import ProblemCache
from boundcheck.estimators.mean import Mean
from boundcheck.estimators.observable import SECOND, V_MINUS_W
from boundcheck.estimators.quantity import Quantity
from boundcheck.problems import values

DISTANCES = (1e-6, 1e-3, 0.1, 1, 10, 100, 1e3, 1e6)
_DIRECTIONS = 4


def displaced(cache: ProblemCache, displacement: Floats) -> Vector:
    """w0 moved by this, rounded to ten digits of its largest coordinate."""
    unit = Fraction(10) ** (int(np.floor(np.log10(np.abs(displacement).max()))) - 9)
    coordinates = [round(Fraction(x) / unit) * unit for x in displacement.tolist()]
    is_large = len(coordinates) > values.MOST_EXACT_ENTRIES
    return cache.problem.w0 + Vector(values.array(displacement if is_large else coordinates, "v0"))


def along(cache: ProblemCache, direction: Floats) -> list[Vector]:
    """Both ways from w0, from very near to very far."""
    unit = direction / np.abs(direction).max()
    return [displaced(cache, sign * distance * unit) for distance in DISTANCES for sign in (1, -1)]


def far_and_near(cache: ProblemCache) -> list[Vector]:
    """Along the line to the minimiser, and along the directions of the usual starts."""
    w0, lines = cache.problem.w0, dict[tuple[float, ...], Floats]()
    for target in (cache.stability.anchor, *cache.second_starts):
        direction = floats((target - w0).array)
        if direction.any():
            lines.setdefault(tuple(np.round(direction / direction[np.abs(direction).argmax()], 2)), direction)
    return [start for direction in list(lines.values())[:_DIRECTIONS] for start in along(cache, direction)]


def extremal_directions(cache: ProblemCache, quantities: list[Quantity], k: int) -> Iterator[Floats]:
    """Where the maps are affine, the mean of an observable of degree 2 is a quadratic function of v0 − w0.

    These are the eigenvectors on which its quadratic part is greatest and least. Any other observable gets those
    of E|w − v|².
    """
    found = []
    for quantity in quantities:
        if isinstance(quantity, Mean) and quantity.observable.needs & {SECOND, V_MINUS_W}:
            try:
                found.append(solved.quadratic_in_second_start(cache, quantity.observable, k))
            except Unknown:
                continue
    try:
        found = found or [cache.moments.mean_square_factor(k)]
    except Unknown:
        return
    for matrix in found:
        if np.isfinite(matrix.middle).all():
            vectors = np.linalg.eigh(matrix.middle)[1]
            for column in sorted({0, len(vectors) - 1}):
                yield vectors[:, column] / vectors[np.abs(vectors[:, column]).argmax(), column]
