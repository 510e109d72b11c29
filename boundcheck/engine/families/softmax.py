"""Softmax regression: a linear model whose residual is the predicted distribution less the label's."""

import numpy as np

from boundcheck.engine.compiler import inlined
from boundcheck.engine.elementary import exp
from boundcheck.engine.families import narrow, wide
from boundcheck.engine.families.linear import Scores, is_narrow
from boundcheck.engine.kernel import Kernel
from boundcheck.engine.simd import fma, load, splat, store, where
from boundcheck.engine.tables import TILE
from boundcheck.problems.gradients import SoftmaxGradients


def prepare(gradients: SoftmaxGradients) -> Kernel:
    labels = gradients.labels.astype(np.float64)
    layout, descend = (narrow, descend_narrow) if is_narrow(*gradients.features.shape) else (wide, descend_wide)
    kernel: Kernel = layout.prepare(descend, gradients.features, labels, gradients.classes, gradients.l2)
    return kernel


@inlined
def _residuals(scores: Scores, at: int) -> None:
    z, dz, stride = scores.of_w, scores.of_tangent, scores.stride
    peak = load(z, at, TILE)
    for c in range(1, scores.outputs):
        score = load(z, c * stride + at, TILE)
        peak = where(peak < score, score, peak)
    total = splat(0.0, TILE)
    for c in range(scores.outputs):
        weight = exp(load(z, c * stride + at, TILE) - peak)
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
