"""Softmax regression: a linear model whose residual is the predicted distribution less the label's."""

import numpy as np

from boundcheck.engine.compiler import inlined
from boundcheck.engine.families import narrow, wide
from boundcheck.engine.families.linear import Scores, is_narrow
from boundcheck.engine.kernel import Kernel
from boundcheck.engine.simd import Vector, fma, load, reinterpret, splat, store, where
from boundcheck.engine.tables import TILE
from boundcheck.problems.gradients import SoftmaxGradients

# (e^r − 1 − r) / r² for |r| ≤ ln(2) / 2, by Chebyshev interpolation, highest power first. The error is 1e-16.
_EXP_SERIES = (
    2.510038549551032e-08,
    2.7620088445409746e-07,
    2.7557268459997064e-06,
    2.4801521295954376e-05,
    0.00019841269863053618,
    0.0013888888917213717,
    0.008333333333330062,
    0.04166666666662413,
    0.16666666666666669,
    0.5000000000000001,
)
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10  # a multiple of the first is exact
_ROUNDER = 1.5 * 2**52 + 1023  # adding it rounds to an integer, and leaves that as a biased exponent in the low bits


def prepare(gradients: SoftmaxGradients) -> Kernel:
    labels = gradients.labels.astype(np.float64)
    layout, descend = (narrow, descend_narrow) if is_narrow(*gradients.features.shape) else (wide, descend_wide)
    kernel: Kernel = layout.prepare(descend, gradients.features, labels, gradients.classes, gradients.l2)
    return kernel


@inlined
def exp_of_negative(x: Vector) -> Vector:
    """e^x for x ≤ 0, to an ulp or so. It is 0 below e^−600, so that no slow subnormal numbers follow from it."""
    rounded = fma(x, 1.4426950408889634, _ROUNDER)
    doublings = rounded - _ROUNDER
    r = fma(doublings, -_LN2_LOW, fma(doublings, -_LN2_HIGH, x))
    series = fma(r, _EXP_SERIES[0], _EXP_SERIES[1])
    for power in range(2, len(_EXP_SERIES)):
        series = fma(series, r, _EXP_SERIES[power])
    scale = reinterpret(reinterpret(rounded) << 52)
    return where(x < -600.0, 0.0, fma(fma(series, r, 1.0), r, 1.0) * scale)


@inlined
def _residuals(scores: Scores, at: int) -> None:
    z, dz, stride = scores.of_w, scores.of_tangent, scores.stride
    peak = load(z, at, TILE)
    for c in range(1, scores.outputs):
        score = load(z, c * stride + at, TILE)
        peak = where(peak < score, score, peak)
    total = splat(0.0, TILE)
    for c in range(scores.outputs):
        weight = exp_of_negative(load(z, c * stride + at, TILE) - peak)
        store(z, c * stride + at, weight)
        total = total + weight
    share = 1.0 / total
    if len(dz):  # the Jacobian of softmax is diag(p) − p pᵀ
        mean = splat(0.0, TILE)
        for c in range(scores.outputs):
            mean = fma(load(z, c * stride + at, TILE) * share, load(dz, c * stride + at, TILE), mean)
        for c in range(scores.outputs):
            place = c * stride + at
            store(dz, place, load(z, place, TILE) * share * (load(dz, place, TILE) - mean))
    labels = load(scores.targets, at, TILE)
    for c in range(scores.outputs):
        label = where(labels == c, splat(-1.0, TILE), 0.0)
        store(z, c * stride + at, fma(load(z, c * stride + at, TILE), share, label))


descend_narrow, descend_wide = narrow.descent(_residuals), wide.descent(_residuals)
