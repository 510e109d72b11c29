"""What a family of losses must provide. It knows nothing of how batches are drawn, or of the start."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

from boundcheck.arithmetic.arrays import Array, beside, concatenate, squared_norms
from boundcheck.arithmetic.enclosure import NON_NEGATIVE, Enclosure
from boundcheck.errors import Unknown
from boundcheck.formula.calculus import Bounds, Box
from boundcheck.formula.curve import RealFunction
from boundcheck.problems.gradients import Gradients

Samples = Sequence[int] | None  # None is all of them

_CHUNK = 1 << 18  # array entries at a time


@dataclass(frozen=True)
class Region:
    """A convex set that every map sends into itself, between two boxes."""

    inner: Box
    outer: Box


class Losses(ABC):
    """The losses f_1 … f_n of w in R^d. A method that takes `points` takes one a row, in any kind of array."""

    n_data: int
    d: int
    sample_cost: float  # rough nanoseconds for one sample's gradient
    loss_cost: float  # and for F at one point
    most_listed = 2_000  # batches
    separable = False
    needs_region = False  # whether the constants may depend on the step and the start

    @property
    @abstractmethod
    def gradients(self) -> Gradients:
        """The description that the chain engine runs."""

    @abstractmethod
    def loss(self, points: Array) -> Array:
        """F, the mean of all losses."""

    @abstractmethod
    def gradient(self, points: Array, samples: Samples = None) -> Array:
        """The gradient of the mean loss of these samples."""

    @abstractmethod
    def curvature(self, samples: Samples, box: Box | None) -> Bounds:
        """Strong convexity and smoothness of the mean loss of these samples, on a box or on all of space."""

    @abstractmethod
    def minimiser(self, near: Array) -> Array:
        """A global minimiser of F."""

    @abstractmethod
    def restricted(self, samples: Sequence[int]) -> Losses:
        """The losses of these samples alone."""

    @abstractmethod
    def gradient_scale(self, size: float) -> float:
        """How large the terms of a sample's gradient get for |w| ≤ size, which is what scales its rounding error."""

    def curvature_of_any(self, batch: int, box: Box | None) -> Bounds:
        """One pair that is valid for every batch of this size."""
        pairs = [self.curvature([sample], box) for sample in range(self.n_data)]
        lows = sorted(least.low for least, _ in pairs)[:batch]
        highs = sorted(greatest.high for _, greatest in pairs)[-batch:]
        least, greatest = (reduce(Enclosure.__add__, (Enclosure(e, e) for e in ends)) / batch for ends in (lows, highs))
        return least, greatest

    def fixed_curvatures(self, batch: int, samples: Samples) -> Sequence[Enclosure]:
        """Eigenvalues that the Hessian of this batch has at every point; with no samples, that of any such batch."""
        return ()

    def lower_lipschitz_constant(self, samples: Samples, eta: Enclosure) -> Enclosure:
        """A c with |T(x) − T(y)| ≥ c·|x − y| for T(w) = w − eta·∇f(w) on these samples, beyond what curvature shows."""
        return Enclosure.of(0)

    def gap(self, offsets: Array, w_star: Array) -> Array:
        """F(w_star + offset) − F(w_star)."""
        offsets, w_star = beside(offsets, w_star)
        here, lowest = beside(self.loss(offsets + w_star), self.loss(w_star[None]))
        return here - lowest

    def sample_gradients(self, point: Array, rows: slice) -> Array:
        """∇f_j(point) for each of these samples."""
        return concatenate([self.gradient(point[None], [sample]) for sample in range(self.n_data)[rows]])

    def squared_gradients(self, point: Array) -> Array:
        """|∇f_j(point)|² for each sample."""
        return concatenate([squared_norms(self.sample_gradients(point, rows)) for rows in self.chunks(self.d)])

    def chunks(self, entries_per_sample: int) -> Iterator[slice]:
        length = max(1, _CHUNK // entries_per_sample)
        return (slice(start, start + length) for start in range(0, self.n_data, length))

    def gap_ceiling(self, distance: Enclosure, size: Enclosure) -> Enclosure:
        """A bound on the gap within this distance of a w_star of this size, beyond what smoothness gives."""
        return NON_NEGATIVE

    def extremal_directions(self) -> list[Array]:
        """Directions in which distances shrink most slowly or grow, which random ones are likely to miss."""
        return []

    def curves(self) -> list[list[RealFunction]]:
        """For each coordinate, each sample's loss as a function of it alone, up to a constant."""
        raise Unknown("the losses are not separable")
