"""The constants of the local error theorem: a margin ε over the Lyapunov exponent λ, and c0 for that margin.

With q = exp(λ + ε) and D_k the derivative of k steps, c0 is the mean of sup_k |D_k|²/q^(2k). It is at least 1, from
k = 0, and at most the sum over k. So it is finite if q² exceeds the growth rate of E|D_k|², and infinite if q² is less.
"""

from decimal import ROUND_CEILING, Context
from functools import reduce
from typing import NamedTuple

import numpy as np

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.errors import Unknown
from boundcheck.exact.transfer import lyapunov, operators
from boundcheck.problems.absorbing import AbsorbingSet


class Margin(NamedTuple):
    epsilon: Enclosure
    c0: Enclosure


def best_margin(problem: AbsorbingSet) -> Margin:
    """Among the margins shown admissible, the one that makes the upper limit of c0/(1 − q) least."""
    exponent, growths = lyapunov(problem), [operator.square_growth for operator in operators(problem)]
    rate = reduce(Enclosure.maximum, (rate for rate, _ in growths))
    if not exponent.is_bounded:
        raise Unknown("the Lyapunov exponent has no finite lower limit")
    if not rate.high < 1:
        shown = "no epsilon is admissible" if rate.low > 1 else "no epsilon is shown admissible"
        low, high = rate.floats
        raise Unknown(f"{shown}: the derivative's mean square changes by a factor in [{low:.5g}, {high:.5g}] a step")
    steepest = 1 - problem.eta * problem.beta_i.min()
    least = Enclosure.of(exponent.low)

    def margin(factor: float) -> tuple[float, Margin]:
        wanted = max(np.log(factor) - float(least), 1e-3 * abs(float(least)))
        epsilon = Enclosure.of(Context(4, ROUND_CEILING).create_decimal(wanted))
        q, slack = (least + epsilon).exp(), 1 - (exponent + epsilon).exp()
        shares = [(Enclosure.of(rate.high) / q**2, scale) for rate, scale in growths]
        if steepest.high <= q.low:
            top = Enclosure.of(1)
        elif all(share.high < 1 for share, _ in shares):
            top = reduce(Enclosure.__add__, (scale * share / (1 - share) for share, scale in shares)) + 1
        else:
            top = Enclosure.of(np.inf)
        return float(top / slack) if slack.low > 0 else np.inf, Margin(epsilon, Enclosure.between(1, top))

    factors = [*np.linspace(rate.sqrt().floats[1], 1, 24)[1:-1], max(steepest.floats[1], 1e-300)]
    score, best = min(map(margin, factors), key=lambda candidate: candidate[0])
    if score == np.inf:
        raise Unknown("no epsilon is shown admissible: the limits on the Lyapunov exponent are too wide")
    return best
