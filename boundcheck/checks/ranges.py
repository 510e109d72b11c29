"""Values in the range of a free parameter: a first grid, and the value between two others."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from decimal import Context
from fractions import Fraction
from itertools import pairwise, product

from boundcheck.arithmetic.enclosure import Enclosure

Choice = Mapping[str, Enclosure]  # a value for each free parameter, or a range of values

_DECADE = 10
_MOST_DIGITS = 14
_TINY = 1e-300


def key_of(choice: Choice) -> tuple[tuple[float, float], ...]:
    return tuple(value.floats for value in choice.values())


def spread(low: Enclosure, high: Enclosure, shares: Iterable[str], decades: int = 0) -> list[Enclosure]:
    """These shares of the range in order, and up to so many values on a log scale if it spans decades."""
    values = [low + (high - low) * Fraction(share) for share in shares]
    if decades and (low.low > 0 or high.high < 0):
        sign = 1 if low.low > 0 else -1
        least, most = sorted(math.log10(min(max(abs(float(end)), _TINY), 1 / _TINY)) for end in (low, high))
        count = min(decades, math.floor(2 * (most - least))) if most - least > 1.5 else 0
        exponents = (least + (most - least) * j / (count + 1) for j in range(1, count + 1))
        values += [Enclosure.of(_rounded(sign * 10**exponent, 2)) for exponent in exponents]
    return sorted({value.floats: value for value in values}.values(), key=float)


def grid(axes: Mapping[str, list[Enclosure]]) -> list[Choice]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def between(low: Enclosure, high: Enclosure) -> Enclosure | None:
    """A short decimal near the middle, on a log scale across decades. None if the two are too close to part."""
    a, b = low.floats[1], high.floats[0]
    if not -math.inf < a < b < math.inf:
        return None
    if a < 0 < b:
        return Enclosure.of(0)
    if b <= 0:
        return None if (mirrored := between(-high, -low)) is None else -mirrored
    if a == 0:
        return Enclosure.of(_rounded(b / _DECADE, 1)) if b > 1e-30 else None
    least, most = (a ** (1 - share) * b**share if b > _DECADE * a else a + (b - a) * share for share in (1 / 3, 2 / 3))
    shortest = (_rounded(least / 2 + most / 2, digits) for digits in range(1, _MOST_DIGITS))
    return next((Enclosure.of(value) for value in shortest if a < value < b and least <= value <= most), None)


def centre(box: Choice, names: Collection[str]) -> Choice:
    """A rational within each of these ranges. The other parameters keep their values."""
    return {**box, **{name: between(*ends(box[name])) or ends(box[name])[0] for name in names}}


def ends(values: Enclosure) -> tuple[Enclosure, Enclosure]:
    return Enclosure(values.low, values.low), Enclosure(values.high, values.high)


def halves(box: Choice, ranges: Mapping[str, tuple[Enclosure, Enclosure]]) -> list[Choice]:
    """The box cut in two across the parameter that is still widest. Empty if none can be cut."""

    def width(name: str) -> float:
        """As a share of the whole range, or of the values' own size if that is more."""
        (low, high), whole = box[name].floats, float(ranges[name][1] - ranges[name][0])
        return (high - low) / (min(whole, max(-low, high) + 1e-6 * whole) or 1)

    for name in sorted(ranges, key=width, reverse=True):
        low, high = ends(box[name])
        if (middle := between(low, high)) is not None:
            return [{**box, name: low.hull(middle)}, {**box, name: middle.hull(high)}]
    return []


def fill(best: Choice, tried: Iterable[Choice], name: str) -> Iterator[Choice]:
    """Along one parameter from the best choice, three more values between each two that were tried."""
    for low, high in pairwise(sorted(_line(best, tried, name), key=float)):
        if (middle := between(low, high)) is not None:
            yield from ({**best, name: x} for x in (between(low, middle), middle, between(middle, high)) if x)


def _line(best: Choice, tried: Iterable[Choice], name: str) -> list[Enclosure]:
    """The values of one parameter that were tried with the best values of the others."""
    others = [other for other in best if other != name]
    return [each[name] for each in tried if all(each[other].floats == best[other].floats for other in others)]


def neighbours(
    best: Choice, tried: Iterable[Choice], ranges: Mapping[str, tuple[Enclosure, Enclosure]]
) -> Iterator[Choice]:
    """Along each parameter, halfway from the best choice to the nearest one tried on either side.

    Moving to the best of these, again and again, closes in on a local maximum.
    """
    tried = list(tried)
    for name, (low, high) in ranges.items():
        line = _line(best, tried, name)
        below = max((value for value in line if float(value) < float(best[name])), key=float, default=low)
        above = min((value for value in line if float(value) > float(best[name])), key=float, default=high)
        for value in (between(below, best[name]), between(best[name], above)):
            if value is not None:
                yield {**best, name: value}


def _rounded(number: float, digits: int) -> Fraction:
    return Fraction(Context(digits).create_decimal(number))
