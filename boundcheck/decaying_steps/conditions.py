"""What the convergence theorems ask of steps C·k^(−gamma) and noise of size k^sigma with p moments.

Source: Dereich and Kassing, as stated in Kassing's 2022 talk on SGD for analytic target functions.
"""

from dataclasses import dataclass
from functools import reduce

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.checks.result import Hypothesis
from boundcheck.errors import BoundcheckError

_ZERO, _ONE, _TWO = (Enclosure.of(n) for n in range(3))
_HALF = _ONE / 2


@dataclass(frozen=True)
class Threshold:
    """A lower end, which is itself allowed only if `included`."""

    value: float
    text: str
    included: bool = False


@dataclass(frozen=True)
class Criterion:
    """One set of conditions. A threshold holds the other numbers fixed, and is None where no value would do."""

    conditions: tuple[Hypothesis, ...]
    gamma_above: Threshold | None  # gamma may lie between this and 1, with 1 included
    least_p: Threshold | None = None

    @property
    def is_met(self) -> bool:
        return _all_true(*self.conditions)


def robbins_monro(gamma: Enclosure) -> Criterion:
    """The steps have an infinite sum, and their squares a finite one."""
    return Criterion((_above("gamma > 1/2", gamma, _HALF), _at_most("gamma <= 1", gamma, _ONE)), _gamma_above(_HALF))


def for_values(gamma: Enclosure, sigma: Enclosure, p: Enclosure) -> Criterion:
    """F converges, and its gradient tends to 0. The theorem takes p up to 2, and more moments imply fewer."""
    moment, decay = p.minimum(_TWO), gamma - sigma
    steps = _above("gamma > 0", gamma, _ZERO), _at_most("gamma <= 1", gamma, _ONE)
    noise = _above("p > 1", p, _ONE)
    some_p_will_do = _all_true(*steps) and _less(_HALF, decay)
    return Criterion(
        (*steps, noise, _above("min(p, 2)*(gamma - sigma) > 1", moment * decay, _ONE)),
        _gamma_above(_ZERO, sigma + 1 / moment) if _all_true(noise) else None,
        _threshold(_ONE.maximum(1 / decay)) if some_p_will_do else None,
    )


def for_iterates(gamma: Enclosure, sigma: Enclosure, p: Enclosure) -> Criterion:
    """The iterate converges. The condition on p is multiplied out, since its denominator may be 0 or negative."""
    floor, margin = 2 * (sigma + 1) / 3, 2 * gamma - sigma - 1
    steps = *robbins_monro(gamma).conditions, _above("gamma > 2*(sigma + 1)/3", gamma, floor)
    noise = _at_most("2 <= p", _TWO, p)
    least_p = None
    if _all_true(*steps):
        least_p = _threshold(_TWO, included=True) if _less(_HALF, margin) else _threshold(1 / margin)
    return Criterion(
        (*steps, noise, _above("p*(2*gamma - sigma - 1) > 1", p * margin, _ONE)),
        _gamma_above(_HALF, floor, (1 / p + sigma + 1) / 2) if _all_true(noise) else None,
        least_p,
    )


def written(number: Enclosure) -> str:
    return str(number.exact) if number.exact is not None and number.exact.height_bits() < 128 else f"{float(number):g}"


def _less(left: Enclosure, right: Enclosure) -> bool:
    if (truth := left.less(right).integer) is None:
        raise BoundcheckError(f"two sides of a condition are both {written(left)} to within rounding; give fractions")
    return bool(truth)


def _above(text: str, left: Enclosure, right: Enclosure) -> Hypothesis:
    true = _less(right, left)
    return Hypothesis(text, "true" if true else "false", f"{written(left)} {'>' if true else '<='} {written(right)}")


def _at_most(text: str, left: Enclosure, right: Enclosure) -> Hypothesis:
    opposite = _above(text, left, right)
    return Hypothesis(text, "false" if _all_true(opposite) else "true", opposite.numbers)


def _all_true(*conditions: Hypothesis) -> bool:
    return all(condition.status == "true" for condition in conditions)


def _threshold(number: Enclosure, included: bool = False) -> Threshold:
    return Threshold(float(number), written(number), included)


def _gamma_above(*floors: Enclosure) -> Threshold | None:
    floor = reduce(Enclosure.maximum, floors)
    return _threshold(floor) if _less(floor, _ONE) else None
