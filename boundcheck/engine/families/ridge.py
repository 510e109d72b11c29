"""Ridge regression: a linear model whose residual is the score less the target."""

from boundcheck.engine.compiler import inlined
from boundcheck.engine.families import narrow, wide
from boundcheck.engine.families.linear import Scores, is_narrow
from boundcheck.engine.kernel import Kernel
from boundcheck.engine.simd import load, store
from boundcheck.engine.tables import TILE
from boundcheck.problems.gradients import RidgeGradients


def prepare(gradients: RidgeGradients) -> Kernel:
    layout, descend = (narrow, descend_narrow) if is_narrow(*gradients.features.shape) else (wide, descend_wide)
    kernel: Kernel = layout.prepare(descend, gradients.features, gradients.targets, 1, gradients.l2)
    return kernel


@inlined
def _residuals(scores: Scores, at: int) -> None:
    store(scores.of_w, at, load(scores.of_w, at, TILE) - load(scores.targets, at, TILE))


descend_narrow, descend_wide = narrow.descent(_residuals), wide.descent(_residuals)
