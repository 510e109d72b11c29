"""How many steps of size C·k^(−gamma) it takes for their sum, the age of a run, to reach a given number."""

from bisect import bisect_left
from dataclasses import dataclass

from flint import arb, ctx

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.errors import BoundcheckError

MOST_COUNTED = 10**15  # JSON readers keep whole numbers up to here
_BITS = 512


@dataclass(frozen=True)
class Age:
    """`steps` is None beyond 10^15, and so is its logarithm if the age is never reached."""

    age: float
    steps: int | None
    log10_steps: float | None


def steps_to_reach(age: Enclosure, gamma: Enclosure, scale: Enclosure) -> Age:
    if gamma.exact != 1 and abs(float(gamma - 1)) < 1e-30:
        raise BoundcheckError("gamma must be 1, or differ from it by 1e-30 or more")
    with ctx.workprec(_BITS):
        power, target = _ball(gamma), _ball(age / scale)
        offset: arb = arb.const_euler() if power == 1 else power.zeta()
        if power > 1 and not offset > target:
            return Age(float(age), None, None)

        def is_reached(steps: int) -> bool:
            """A sum that equals the target to within rounding has reached it."""
            after = arb(steps + 1)
            return not offset + (after.digamma() if power == 1 else -power.zeta(after)) < target

        if is_reached(MOST_COUNTED):
            steps = bisect_left(range(MOST_COUNTED), True, lo=1, key=is_reached)
            return Age(float(age), steps, float(arb(steps).log_base(10)))
        # This far out, the sum is its integral plus a constant.
        log = target - offset if power == 1 else ((1 - power) * (target - offset)).log() / (1 - power)
        return Age(float(age), None, float(log / arb(10).log()))


def _ball(number: Enclosure) -> arb:
    return arb(number.low) if number.exact is not None else arb(number.low).union(arb(number.high))
