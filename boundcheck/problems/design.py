"""The feature matrix of a problem made from data, and what ridge and logistic regression both need of it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from boundcheck.arithmetic.arrays import Array, alike, floats, is_exact, scalar, squared_norms
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import EPSILON, TINY, Floats, Intervals
from boundcheck.arithmetic.linalg import extreme_eigenvalues
from boundcheck.errors import BoundcheckError
from boundcheck.formula.calculus import Span
from boundcheck.problems import values
from boundcheck.problems.losses import Losses, Samples
from boundcheck.problems.problem import Problem

_EXACT_WORK = 3_000  # rows × columns²
_CHUNK = 1 << 20  # array entries at a time
LARGEST_GRAM = 4_096


def finite_array(data: Any, key: str) -> Floats:
    try:
        array = np.ascontiguousarray(data, dtype=float)
    except (TypeError, ValueError):
        raise BoundcheckError(f"{key} must be a dense array of numbers") from None
    if array.size == 0:
        raise BoundcheckError(f"{key} is empty")
    if not -1e50 <= array.min() <= array.max() <= 1e50:
        row = np.argwhere(~(np.abs(array) <= 1e50))[0][0]
        raise BoundcheckError(f"{key}: row {row + 1} has a value that is missing, infinite or beyond 1e50")
    return array


class Design:
    def __init__(self, features: Any, l2: Any, standardize: Any, intercept: Any) -> None:
        matrix = finite_array(features, "X")
        if matrix.ndim > 2:
            raise BoundcheckError(f"X must have a row for each sample, but its shape is {matrix.shape}")
        matrix = matrix.reshape(len(matrix), -1)
        self.l2 = values.non_negative(l2, "l2")
        self.features = matrix.shape[1]
        self._centre, self._scale = np.zeros(self.features), np.ones(self.features)
        offset = 0.0  # the largest entry, in standard deviations: the rounding of standardizing grows with it
        if values.switch(standardize, "standardize"):
            largest = np.maximum(matrix.max(axis=0), -matrix.min(axis=0))
            varies = matrix.min(axis=0) < matrix.max(axis=0)
            self._centre = matrix.mean(axis=0)
            matrix = matrix - self._centre
            spread = np.sqrt(np.einsum("ij,ij->j", matrix, matrix) / len(matrix))
            self._scale = np.divide(1, spread, out=np.zeros_like(spread), where=varies & (spread > 0))
            matrix *= self._scale
            offset = float((largest * self._scale).max())
        if values.switch(standardize if intercept is None else intercept, "intercept"):
            matrix = np.column_stack([matrix, np.ones(len(matrix))])
        self.floats = matrix
        self.rows, self.columns = matrix.shape
        self.is_small = self.rows * self.columns**2 <= _EXACT_WORK
        self.x = self.certified(matrix)
        if offset and self.is_small:  # in a large one, the rounding of its sums is the greater
            self.x = Intervals.around(matrix, 4 * (self.rows + 8) * EPSILON * offset * (1 + np.abs(matrix)))

    def certified(self, data: Floats) -> Array:
        """A small data set is taken as the decimals that were typed, and a large one as the nearest floats."""
        return values.array(data, "data") if self.is_small else Intervals.of(data)

    def restricted(self, samples: Sequence[int]) -> "Design":
        part = Design(self.floats[list(samples)], self.l2, standardize=False, intercept=False)
        part.x, part.is_small = self.x[list(samples)], self.is_small
        return part

    def alike(self, features: Any) -> "Design":
        """Of other rows, standardized as these were."""
        matrix = finite_array(features, "X")
        matrix = matrix.reshape(len(matrix), -1)
        if matrix.shape[1] != self.features:
            raise BoundcheckError(f"the held-out rows have {matrix.shape[1]} features, and the problem {self.features}")
        return Design((matrix - self._centre) * self._scale, self.l2, False, self.columns > self.features)

    def require_one_per_row(self, targets: Any) -> None:
        if np.shape(targets) != (self.rows,):
            raise BoundcheckError(
                f"y must have one entry for each of the {self.rows} rows, not shape {np.shape(targets)}"
            )

    @cached_property
    def squares(self) -> Array:
        """|x_j|² for each row."""
        if self.is_small:
            return squared_norms(self.x)
        squares = np.einsum("ij,ij->i", self.floats, self.floats)
        return Intervals.around(squares, (self.columns + 2) * EPSILON * squares).clip(0)

    def largest_mean_square(self, count: int) -> Enclosure:
        """The mean of |x_j|² over the longest rows."""
        ordered = np.sort(self.squares) if is_exact(self.squares) else self.squares.rearranged(np.sort)
        return scalar(ordered[-count:].sum()).at_least(0) / count

    @cached_property
    def x_max(self) -> Enclosure:
        return self.largest_mean_square(1).sqrt()

    def gram(self, samples: Samples) -> Array:
        """The mean of x_j x_jᵀ."""
        if samples is None:
            return self._gram
        x = self.x[list(samples)]
        return x.mT @ x / len(x)

    @cached_property
    def _gram(self) -> Array:
        return self.gram(range(self.rows)) if self.is_small else self.weighted_gram(Intervals.of(np.ones(self.rows)))

    # On many rows, plain products and a bound on their rounding cost a tenth of interval arithmetic.

    @property
    def _blocks(self) -> list[slice]:
        length = min(4096, max(256, _CHUNK // self.columns))
        return [slice(start, start + length) for start in range(0, self.rows, length)]

    def weighted_gram(self, weights: Array) -> Array:
        """The mean of weights[j]·x_j x_jᵀ. Cauchy and Schwarz bound each entry's error by the diagonal's."""
        if self.is_small and not (isinstance(weights, np.ndarray) and weights.dtype == float):
            x, weights = alike(self.x, weights)
            return (x * weights[:, None]).mT @ x / self.rows
        x, middle, blocks = self.floats, floats(weights), self._blocks
        total = sum((x[rows].T * middle[rows]) @ x[rows] for rows in blocks) / self.rows
        if middle is weights:
            return total
        slack = (min(blocks[0].stop, self.rows) + len(blocks) + 8) * EPSILON
        errors = weights.radius + slack * np.abs(middle)
        scale = np.sqrt(sum(errors[rows] @ x[rows] ** 2 for rows in blocks) / self.rows)
        return Intervals.around(total, np.outer(scale, scale) * (1 + 4 * slack) + TINY)

    def forms(self, factor: Array) -> Array:
        """For each row, x_j·factor if that is a vector, and x_j·factor·x_j if it is a matrix."""
        plain, is_matrix = isinstance(factor, np.ndarray) and factor.dtype == float, len(factor.shape) == 2
        if self.is_small and not plain:
            x, factor = alike(self.x, factor)
            return ((x @ factor) * x).sum(-1) if is_matrix else x @ factor
        x, middle = self.floats, floats(factor)
        parts = [
            np.einsum("ja,ja->j", x[rows] @ middle, x[rows]) if is_matrix else x[rows] @ middle for rows in self._blocks
        ]
        if plain:
            return np.concatenate(parts)
        error = np.linalg.norm(Intervals.of(factor).radius + (2 * self.columns + 8) * EPSILON * np.abs(middle))
        sizes = self.squares.high if is_matrix else np.sqrt(self.squares.high)
        return Intervals.around(np.concatenate(parts), 1.001 * error * sizes + TINY)

    def gram_extremes(self, samples: Samples) -> Span:
        """Its least and greatest eigenvalue, through the smaller of XᵀX and XXᵀ."""
        count, zero = self.rows if samples is None else len(samples), Enclosure.of(0)
        rows = slice(None) if samples is None else list(samples)
        if self.columns > 1 and (count == 1 or min(count, self.columns) > LARGEST_GRAM):
            return zero, scalar(self.squares[rows].sum()).at_least(0) / count
        if count < self.columns:
            return zero, extreme_eigenvalues(self.x[rows] @ self.x[rows].mT)[1].at_least(0) / count
        least, greatest = extreme_eigenvalues(self.gram(samples))
        return least.at_least(0), greatest.at_least(0)


class DataProblem(Problem, ABC):
    design: Design
    classes: int | None = None

    @abstractmethod
    def losses_on(self, X: Any, y: Any) -> Losses:
        """The same model's losses on other rows."""

    @property
    def data_constants(self) -> Mapping[str, Enclosure]:
        return {"l2": self.design.l2, "x_max": self.design.x_max}
