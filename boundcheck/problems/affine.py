"""Losses whose gradients are affine, A_j·w − b_j: what quadratic and ridge problems have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import sympy

from boundcheck.arithmetic.arrays import Array, alike, beside, floats, identity, is_exact, rationals
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.linalg import extreme_eigenvalues, solve_positive
from boundcheck.errors import Unknown
from boundcheck.formula.calculus import Bounds, Box
from boundcheck.formula.curve import RealFunction, X
from boundcheck.formula.polynomial import Polynomial
from boundcheck.problems.losses import Losses, Samples


class AffineLosses(Losses):
    @abstractmethod
    def coefficients(self, samples: Samples) -> tuple[Array, Array]:
        """The means of A_j and of b_j over these samples."""

    @abstractmethod
    def hessians(self, rows: slice) -> Array:
        """A_j for each of these samples."""

    @abstractmethod
    def sandwich(self, matrix: Array) -> Array:
        """The mean of A_j @ matrix @ A_j."""

    @property
    @abstractmethod
    def loss_at_origin(self) -> Enclosure: ...

    @cached_property
    def mean_square(self) -> Array:
        """The mean of A_j²."""
        return self.sandwich(rationals(np.eye(self.d)))

    def gradient_moments(self, point: Array) -> Array:
        """The mean of ∇f_j·∇f_jᵀ."""
        gradients = (self.sample_gradients(point, rows) for rows in self.chunks(self.d))
        return sum(each.mT @ each for each in gradients) / self.n_data

    @cached_property
    def _mean_coefficients(self) -> tuple[Array, Array]:
        return self.coefficients(None)

    @property
    def hessian(self) -> Array:
        return self._mean_coefficients[0]

    def loss(self, points: Array) -> Array:
        points, hessian, offset, at_origin = beside(points, *self._mean_coefficients, self.loss_at_origin)
        return ((points @ hessian / 2 - offset) * points).sum(-1) + at_origin

    def gap(self, offsets: Array, w_star: Array) -> Array:
        offsets, hessian = beside(offsets, self.hessian)
        return ((offsets @ hessian) * offsets).sum(-1) / 2

    def gradient(self, points: Array, samples: Samples = None) -> Array:
        coefficients = self._mean_coefficients if samples is None else self.coefficients(samples)
        points, hessian, offset = beside(points, *coefficients)
        return points @ hessian - offset

    def curvature(self, samples: Samples, box: Box | None) -> Bounds:
        return extreme_eigenvalues(self.hessian if samples is None else self.coefficients(samples)[0])

    def fixed_curvatures(self, batch: int, samples: Samples) -> Sequence[Enclosure]:
        return () if samples is None else self.curvature(samples, None)

    def lower_lipschitz_constant(self, samples: Samples, eta: Enclosure) -> Enclosure:
        hessian, step = alike(self.coefficients(samples)[0], eta)
        jacobian = identity(self.d, hessian) - hessian * step
        return extreme_eigenvalues(jacobian @ jacobian)[0].at_least(0).sqrt()

    def minimiser(self, near: Array) -> Array:
        least = self.curvature(None, None)[0]
        if least.high < 0:
            raise Unknown("F has no minimum: its Hessian has a negative eigenvalue")
        if not least.low >= 0:
            raise Unknown("F is not shown to have a minimum: its Hessian is singular, or nearly so")
        try:
            return solve_positive(*self._mean_coefficients, least)
        except Unknown as error:
            raise Unknown(f"F is not shown to have a minimum: {error}") from None

    def curves(self) -> list[list[RealFunction]]:
        return self._curves if self.separable else super().curves()

    @cached_property
    def _curves(self) -> list[list[RealFunction]]:
        if not is_exact(self.hessian) or not is_exact(self._mean_coefficients[1]):
            raise Unknown("absorbing sets need a small problem with rational coefficients")
        terms = [self.coefficients([sample]) for sample in range(self.n_data)]
        return [
            [Polynomial(sympy.Rational(str(a[c, c])) * X**2 / 2 - sympy.Rational(str(b[c])) * X) for a, b in terms]
            for c in range(self.d)
        ]

    def extremal_directions(self) -> list[Array]:
        """The flattest direction of F, and the steepest of the steepest among the first samples."""
        values, vectors = np.linalg.eigh(floats(self.hessians(next(self.chunks(self.d**2 * 16)))))
        return [np.linalg.eigh(floats(self.hessian))[1][:, 0], vectors[values[:, -1].argmax(), :, -1]]
