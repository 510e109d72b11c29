"""Correlations between runs, with intervals that allow for runs of one setting being alike."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import kendalltau, t

from boundcheck.arithmetic.intervals import Floats

LEVEL = 0.95
LEAST_CLUSTERS = 5  # for an interval
LEAST_FREEDOM = 3  # runs beyond the number of things held fixed
ROUNDING = 1e-9


@dataclass(frozen=True)
class Coefficient:
    """The interval is [-1, 1], and there is no p-value, where the runs are too few to tell."""

    value: float
    low: float = -1.0
    high: float = 1.0
    p: float | None = None


def correlate(x: Floats, y: Floats, given: Floats, clusters: NDArray[np.int64]) -> tuple[Coefficient, ...] | None:
    """Pearson's r and Kendall's τ of what the columns of `given` leave unexplained, by least squares, in x and y.

    The intervals are a jackknife's on Fisher's scale, which leaves out one cluster at a time.
    None, if nothing is left to correlate.
    """
    whole = _coefficients(x, y, given)
    if whole is None:
        return None
    names = np.unique(clusters)
    without = [_coefficients(x[rows], y[rows], given[rows]) for rows in clusters != names[:, None]]
    usable = [pair for pair in without if pair is not None]
    if len(usable) < max(len(names), LEAST_CLUSTERS):
        return tuple(Coefficient(value) for value in whole)
    return tuple(_jackknife(value, others) for value, others in zip(whole, np.array(usable).T, strict=True))


def _coefficients(x: Floats, y: Floats, given: Floats) -> tuple[float, float] | None:
    pair, design = np.column_stack([x, y]), np.column_stack([np.ones(len(x)), given])
    fit, _, rank, _ = np.linalg.lstsq(design, pair)
    if len(x) - rank < LEAST_FREEDOM:
        return None
    # Rounded, so that ties stay ties and a perfect fit leaves nothing.
    left = np.round((pair - design @ fit) / np.maximum(np.abs(pair).max(axis=0), ROUNDING) / ROUNDING).T
    if not np.ptp(left, axis=1).all():
        return None
    return float(np.corrcoef(left)[0, 1]), float(kendalltau(left[0], left[1], method="asymptotic").statistic)


def _jackknife(value: float, others: Floats) -> Coefficient:
    if max(abs(value), np.abs(others).max()) > 1 - ROUNDING or not np.ptp(others):
        return Coefficient(value)
    centre, freedom = np.arctanh(value), len(others) - 1
    error = np.sqrt(freedom * np.var(np.arctanh(others)))
    low, high = np.tanh(centre + error * np.array(t.interval(LEVEL, freedom)))
    return Coefficient(value, float(low), float(high), float(2 * t.sf(abs(centre) / error, freedom)))
