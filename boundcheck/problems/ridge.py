"""Ridge regression, ½(x_j·w − y_j)² + ½·l2·|w|²."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from boundcheck.arithmetic.arrays import Array, alike, beside, identity, is_exact, scalar, squared_norms
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import Floats, Intervals
from boundcheck.formula.calculus import Box, Span
from boundcheck.problems.affine import AffineLosses
from boundcheck.problems.design import LARGEST_GRAM, DataProblem, Design, finite_array
from boundcheck.problems.gradients import RidgeGradients
from boundcheck.problems.losses import Samples


class Ridge(DataProblem):
    """Features `X`, a row for each sample, and numbers `y` to predict.

    Example:
        Ridge(X, y, l2=0.1, eta=0.01, batch=8, standardize=True)
    """

    kind = "ridge"

    def __init__(
        self, X: Any, y: Any, l2: Any, standardize: bool = False, intercept: bool | None = None, **run: Any
    ) -> None:
        self.design = Design(X, l2, standardize, intercept)
        self.design.require_one_per_row(y)
        family = {"X": X, "y": y, "l2": l2, "standardize": standardize, "intercept": intercept}
        super().__init__(RidgeLosses(self.design, finite_array(y, "y")), family, run)

    def losses_on(self, X: Any, y: Any) -> "RidgeLosses":
        (design := self.design.alike(X)).require_one_per_row(y)
        return RidgeLosses(design, finite_array(y, "y"))


class RidgeLosses(AffineLosses):
    def __init__(self, design: Design, targets: Floats) -> None:
        self.design, self.targets = design, targets
        self.x, self.y, self.l2 = alike(design.x, design.certified(targets), design.l2)
        self.n_data, self.d = design.rows, design.columns
        self.sample_cost, self.loss_cost = 5 + self.d / 2, 100 * self.d
        self.separable = bool((np.count_nonzero(design.floats, axis=1) <= 1).all())

    @cached_property
    def gradients(self) -> RidgeGradients:
        return RidgeGradients(self.design.floats, self.targets, float(self.design.l2))

    @cached_property
    def loss_at_origin(self) -> Enclosure:
        return scalar(squared_norms(self.y)) / (2 * self.n_data)

    def restricted(self, samples: Sequence[int]) -> "RidgeLosses":
        return RidgeLosses(self.design.restricted(samples), self.targets[list(samples)])

    def coefficients(self, samples: Samples) -> tuple[Array, Array]:
        rows = slice(None) if samples is None else list(samples)
        gram, l2 = alike(self.design.gram(samples), self.l2)
        return gram + identity(self.d, gram) * l2, self.y[rows] @ self.x[rows] / len(self.y[rows])

    def hessians(self, rows: slice) -> Array:
        x = self.x[rows]
        return x[:, :, None] * x[:, None, :] + identity(self.d, x) * self.l2

    def sample_gradients(self, point: Array, rows: slice) -> Array:
        point, x, y, l2 = beside(point, self.x[rows], self.y[rows], self.l2)
        return x * (x @ point - y)[:, None] + point * l2

    def _residuals(self, point: Array) -> tuple[Array, Array, Array, Array]:
        """With the scores, the point and the penalty, all of one kind."""
        scores, y, point, l2 = alike(self.design.forms(point), self.y, point, self.l2)
        return scores - y, scores, point, l2

    def squared_gradients(self, point: Array) -> Array:
        if self.design.is_small or not (is_exact(point) or isinstance(point, Intervals)):
            return super().squared_gradients(point)
        residuals, scores, point, l2 = self._residuals(point)
        return residuals**2 * self.design.squares + (residuals * scores * 2 + squared_norms(point) * l2) * l2

    def gradient_moments(self, point: Array) -> Array:
        residuals, _, point, l2 = self._residuals(point)
        data, slope, penalty = alike(self.design.weighted_gram(residuals**2), self.gradient(point[None])[0], point * l2)
        return data + slope[:, None] * penalty + penalty[:, None] * (slope - penalty)

    def sandwich(self, matrix: Array) -> Array:
        fourth = self.design.weighted_gram(self.design.forms(matrix))
        matrix, fourth, gram, l2 = beside(matrix, fourth, self.design.gram(None), self.l2)
        return fourth + (gram @ matrix + matrix @ gram + matrix * l2) * l2

    def curvature(self, samples: Samples, box: Box | None) -> Span:
        least, greatest = self._gram_extremes if samples is None else self.design.gram_extremes(samples)
        return self.design.l2 + least, self.design.l2 + greatest

    @cached_property
    def _gram_extremes(self) -> Span:
        return self.design.gram_extremes(None)

    def curvature_of_any(self, batch: int, box: Box | None) -> Span:
        return self.design.l2, self.design.l2 + self.design.largest_mean_square(batch)

    def fixed_curvatures(self, batch: int, samples: Samples) -> Sequence[Enclosure]:
        if samples is None or min(batch, self.d) > LARGEST_GRAM:
            return [self.design.l2] * (batch < self.d)
        return self.curvature(samples, None)

    def gradient_scale(self, size: float) -> float:
        longest = float(self.design.x_max)
        return (longest**2 + float(self.design.l2)) * size + longest * float(np.abs(self.targets).max())
