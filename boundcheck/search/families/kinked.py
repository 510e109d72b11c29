"""Convex losses on a line with kinked gradients, Huber's among them. Some false claims hold for every quadratic."""

from typing import Any

import numpy as np

from boundcheck.arithmetic.intervals import Floats
from boundcheck.problems.symbolic import Symbolic
from boundcheck.search.families.family import Family, Gene, Genes, Population, curvatures, lifted, sum_of


def _arrays(genes: Genes) -> tuple[Any, Any, Any, Any]:
    """Each loss's slope at 0, where F is least; its three curvatures from left to right; and where they change."""
    slopes = genes["slopes"] - genes["slopes"].sum(axis=1, keepdims=True) / genes["slopes"].shape[1]
    left, right = -genes["knots"][..., 0], genes["knots"][..., 1]
    return slopes * lifted(genes["noise"] * genes["scale"], 1), curvatures(genes, genes["bends"]), left, right


class Kinks(Family):
    kind, rank = "kinked", 1

    def own_genes(self) -> dict[str, Gene]:
        n = self.n_data
        knots = Gene((n, 2), 0, 1, ("0", "1", "1/2"), power=2)
        return {"slopes": Gene.signed(n), "bends": Gene.share(n, 3), "knots": knots}

    def population(self, genes: Genes) -> Population:
        return _Kinked(self, genes)

    def problem(self, genes: Genes) -> Symbolic:
        losses = []
        for slope, (before, middle, after), left, right in zip(*(array[0] for array in _arrays(genes)), strict=True):
            middle = before if left == right else middle
            below, above = f"min(x{f' + {-left}' if left else ''}, 0)^2", f"max(x{f' - {right}' if right else ''}, 0)^2"
            terms = [(middle / 2, "x^2"), (slope, "x"), ((before - middle) / 2, below), ((after - middle) / 2, above)]
            losses.append(sum_of(terms))
        return Symbolic(["x"], losses, eta=1, batch=self.batch)


class _Kinked(Population):
    def __init__(self, family: Family, genes: Genes) -> None:
        super().__init__(family, genes)
        self._slopes, bends, self._left, self._right = (array[:, :, None] for array in _arrays(genes))
        self._before, self._middle, self._after = np.moveaxis(bends, -1, 0)
        self.w_star, self.F_star = np.zeros((len(bends), 1)), np.zeros(len(bends))

    def curvature(self, weights: Floats) -> tuple[Floats, Floats]:
        knots = np.concatenate([self._left, self._right], axis=1).mT
        probes = np.concatenate([knots - 1e-9, knots + 1e-9], axis=2)
        each = np.where(probes < self._left, self._before, np.where(probes > self._right, self._after, self._middle))
        return (weights @ each).min(axis=2), (weights @ each).max(axis=2)

    def _parts(self, offsets: Floats) -> tuple[Floats, Floats, Floats]:
        x = offsets.mT
        return x, np.minimum(x - self._left, 0), np.maximum(x - self._right, 0)

    def gradient(self, offsets: Floats, weights: Floats) -> Floats:
        x, below, above = self._parts(offsets)
        each = self._slopes + self._middle * (x - below - above) + self._before * below + self._after * above
        return (each * weights.T).sum(axis=1)[..., None]  # type: ignore[no-any-return]

    def gap(self, offsets: Floats) -> Floats:
        x, below, above = self._parts(offsets)
        each = self._middle * (x * x - below**2 - above**2) + self._before * below**2 + self._after * above**2
        return each.mean(axis=1) / 2  # type: ignore[no-any-return]
