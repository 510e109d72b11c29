"""The diffusion approximation's stationary law beside that of SGD, both from w0."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boundcheck.estimators.dynamics.diffusion import Diffusion, Marginal, are_independent
from boundcheck.problems.absorbing import Well
from boundcheck.problems.problem import Problem

_BINS = 200
_TAIL = 1e-3  # of the diffusion's mass, left off each end of the bins


@dataclass(frozen=True)
class Along:
    """One coordinate. The densities are means over the bins between the edges."""

    mass_outside: float  # of the wells
    well_masses: list[float]
    stationary_laws: int
    edges: list[float]
    diffusion_density: list[float]


@dataclass(frozen=True)
class Comparison:
    """If the coordinates' noises are correlated, the joint law is no product, and only limits follow for its mass."""

    mass_outside: float | None  # of all absorbing sets, where SGD's own law has none
    at_least: float
    at_most: float
    independent: bool
    coordinates: list[Along]
    evidence: str = "estimate"


def compare(problem: Problem, wells: Sequence[Sequence[Well]]) -> Comparison:
    spans = [[(float(well.low), float(well.high)) for well in row] for row in wells]
    diffusions = [Diffusion(problem, coordinate) for coordinate in range(problem.d)]
    laws = [each.settled(np.ravel(row).tolist()) for each, row in zip(diffusions, spans, strict=True)]
    coordinates = [_along(law, row) for law, row in zip(laws, spans, strict=True)]
    outside = [each.mass_outside for each in coordinates]
    if not are_independent(diffusions, [(row[0][0], row[-1][1]) for row in spans]):
        return Comparison(None, max(outside), min(1, sum(outside)), False, coordinates)
    mass = 1.0 if 1 in outside else -math.expm1(sum(math.log1p(-each) for each in outside)) + 0.0
    return Comparison(mass, mass, mass, True, coordinates)


def _along(law: Marginal, spans: list[tuple[float, float]]) -> Along:
    (left, _), (_, right) = spans[0], spans[-1]
    low, high = law.edges[np.searchsorted(law.below(law.edges), [_TAIL, 1 - _TAIL])]
    width = right - left
    edges = np.linspace(np.clip(low, left - width, left), np.clip(high, right, right + width), _BINS + 1)
    return Along(
        mass_outside=law.outside(spans),
        well_masses=[law.within(*span) for span in spans],
        stationary_laws=law.laws,
        edges=edges.tolist(),
        diffusion_density=(np.diff(law.below(edges)) / np.diff(edges)).tolist(),
    )
