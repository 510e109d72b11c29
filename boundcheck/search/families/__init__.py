"""The families of problems that are searched, and their shapes from the smallest up. A file here adds one."""

from collections.abc import Iterable
from itertools import product
from math import comb

from boundcheck.problems.discovery import kinds_in
from boundcheck.search.families.family import Family

FAMILIES: list[type[Family]] = sorted(kinds_in(__name__, Family).values(), key=lambda family: family.rank)
MOST_MAPS = 20
MOST_ASKED = 12  # samples or dimensions, where a hypothesis asks for more than the usual


def families(asked: Iterable[int] = ()) -> list[Family]:
    """`asked` are whole numbers that the hypotheses compare sizes with."""
    near = sorted({size for number in asked for size in (number, number + 1) if 3 < size <= MOST_ASKED})
    sizes = [(n, d) for n, d in product((1, 2, 3), repeat=2) if n * d < 9] + [(4, 1), (6, 1)]
    sizes += [*product(near, (1, 2)), *product((2,), near)]
    shapes = [(n, d, b) for n, d in dict.fromkeys(sizes) for b in range(1, n + 1) if comb(n, b) <= MOST_MAPS]
    shapes = [(n, d, b) for n, d, b in shapes if b == 1 or (b == 2 and n <= 4) or (b == n <= 3) or {b, n, d} & {*near}]
    found = [member for family in FAMILIES for member in family.searched(shapes)]
    return sorted(found, key=lambda family: family.size)
