"""Ridge regression: a linear model whose residual is the score less the target."""

from boundcheck.engine import linear
from boundcheck.engine.compiler import inlined
from boundcheck.engine.kernel import Kernel, KernelFamily
from boundcheck.engine.linear.scores import Scores
from boundcheck.engine.simd import Simd, load, store
from boundcheck.problems.gradients import RidgeGradients


def prepare(gradients: RidgeGradients, width: int) -> Kernel:
    return linear.prepare(_residuals, gradients.features, gradients.targets, 1, gradients.l2, width)


@inlined
def _residuals(scores: Scores, at: int, like: Simd) -> None:
    store(scores.of_w, at, load(scores.of_w, at, like) - load(scores.targets, at, like))


FAMILY = KernelFamily(
    RidgeGradients,
    cost=lambda gradients: linear.cost(gradients.features, 1),
    width=lambda gradients, chains, batch: linear.width(gradients.features, chains, batch),
    prepare=prepare,
)
