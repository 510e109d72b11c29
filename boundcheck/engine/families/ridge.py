"""Ridge regression: a linear model whose residual is the score less the target."""

from boundcheck.engine.compiler import inlined
from boundcheck.engine.families import linear
from boundcheck.engine.families.linear import PAIRS, Scores
from boundcheck.engine.kernel import Kernel
from boundcheck.engine.simd import load, store
from boundcheck.problems.gradients import RidgeGradients


def prepare(gradients: RidgeGradients) -> Kernel:
    return linear.prepare(descend, gradients.features, gradients.targets, 1, gradients.l2)


@inlined
def _residuals(scores: Scores, at: int) -> None:
    store(scores.of_w, at, load(scores.of_w, at, PAIRS) - load(scores.targets, at, PAIRS))


descend = linear.descent(_residuals)
