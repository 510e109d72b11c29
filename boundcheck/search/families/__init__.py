"""The families of problems that are searched, and their shapes from the smallest up."""

from collections.abc import Iterable
from itertools import product
from math import comb

from boundcheck.search.families.affine import Quadratics, Ridges
from boundcheck.search.families.family import Family
from boundcheck.search.families.kinked import Kinks
from boundcheck.search.families.softmax import Softmaxes
from boundcheck.search.families.wells import Wells

MOST_MAPS = 20
MOST_ASKED = 12  # samples or dimensions, where a hypothesis asks for more than the usual


def families(asked: Iterable[int] = ()) -> list[Family]:
    """`asked` are whole numbers that the hypotheses compare sizes with."""
    near = sorted({size for number in asked for size in (number, number + 1) if 3 < size <= MOST_ASKED})
    sizes = [(n, d) for n, d in product((1, 2, 3), repeat=2) if n * d < 9] + [(4, 1), (6, 1)]
    sizes += [*product(near, (1, 2)), *product((2,), near)]
    shapes = [(n, d, b) for n, d in dict.fromkeys(sizes) for b in range(1, n + 1) if comb(n, b) <= MOST_MAPS]
    shapes = [(n, d, b) for n, d, b in shapes if b == 1 or (b == 2 and n <= 4) or (b == n <= 3) or {b, n, d} & {*near}]
    found: list[Family] = [Quadratics(*shape) for shape in shapes]
    found += [Quadratics(n, d, b, convex=False) for n, d, b in shapes if 1 < n <= 3 and d <= 2 and b < n]
    found += [Kinks(n, d, b) for n, d, b in shapes if d == 1 and n != 6]
    found += [Ridges(n, d, b) for n, d, b in shapes if n > 1 and d <= 2 and b < n and n != 6]
    found += [Softmaxes(n, d, b) for n, d, b in shapes if n > 1 and d <= 2 and b < n and n != 6]
    found += [Wells(n, d, b) for n, d, b in shapes if n > 1 and n * d <= 4 and b == 1]
    return sorted(found, key=lambda family: family.size)
