"""Ridge regression: a linear model whose residual is the score less the target."""

from boundcheck.engine.compiler import inlined
from boundcheck.engine.families import narrow, wide
from boundcheck.engine.families.linear import Scores
from boundcheck.engine.kernel import Kernel
from boundcheck.engine.simd import Simd, load, store
from boundcheck.problems.gradients import RidgeGradients


def prepare(gradients: RidgeGradients, width: int) -> Kernel:
    prepare = narrow.prepare if width > 1 else wide.prepare
    return prepare(_residuals, gradients.features, gradients.targets, 1, gradients.l2, width)


@inlined
def _residuals(scores: Scores, at: int, like: Simd) -> None:
    store(scores.of_w, at, load(scores.of_w, at, like) - load(scores.targets, at, like))
