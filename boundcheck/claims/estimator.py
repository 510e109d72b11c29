"""A measured quantity that the user supplies."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

# The first argument is the `Problem`, which this layer does not know.
Draw = Callable[[Any, int | None, int, int], ArrayLike]


@dataclass(frozen=True)
class Estimator:
    """A quantity of your own, as the mean of samples that your function draws. Give it to a `Claim` under a name.

    Args:
        draw: called as draw(problem, k, chains, seed). It returns one number for each of `chains` independent chains.
        low: a number that no sample is below. Without it the mean gets no lower limit.
        high: a number that no sample is above. Without it the mean gets no upper limit.
        at_step: whether the quantity depends on k. If not, `draw` gets None for k.

    Example:
        >>> def heads(problem, k, chains, seed):
        ...     return np.random.default_rng(seed).integers(2, size=chains)
        >>> coin = Estimator(heads, low=0, high=1, at_step=False)
        >>> claim = Claim("share <= 3/4", estimators={"share": coin})
        >>> verify(claim, Quadratic([1], [0], eta="1/2"), budget=0.01).verdict
        'holds'
    """

    draw: Draw
    low: float = -math.inf
    high: float = math.inf
    at_step: bool = True
