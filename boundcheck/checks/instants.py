"""The steps, the starts of a second chain and the values of free parameters at which a claim is checked."""

from collections.abc import Collection, Iterator
from fractions import Fraction
from itertools import pairwise, product

import numpy as np
import sympy

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.listing import Listing
from boundcheck.claims.claim import Claim
from boundcheck.claims.vocabulary import MEASURED, ON_PATH, SECOND_CHAIN
from boundcheck.errors import Unknown
from boundcheck.estimators.bench import Instant
from boundcheck.estimators.scope import Scope

EVERY_STEP_UP_TO = 128
_GRID = 48
_ONE = Listing([Enclosure.of(1)])  # makes a list of a comparison of numbers too
_SHARES = [  # of a range, by the number of parameters
    ["0", "1/1000", "1/100", "1/10", "1/4", "1/2", "3/4", "9/10", "99/100", "999/1000", "1"],
    ["0", "1/100", "1/4", "1/2", "3/4", "99/100", "1"],
    ["0", "1/10", "1/2", "1"],
    ["1/100", "1/2", "99/100"],
]


def scopes_of(root: Scope) -> list[Scope]:
    """One for each step, second start and choice of the free parameters."""
    steps = _steps(root) if root.claim.used & (ON_PATH | root.varying) else [None]
    starts = root.bench.second_starts if root.claim.used & SECOND_CHAIN else [None]
    choices = parameter_choices(root, root.claim.parameters)
    instants = [root.at(Instant(k, v0)) for k in steps for v0 in starts]
    return [scope.with_parameters(choice) for scope in instants for choice in choices]


def parameter_choices(root: Scope, names: Collection[str], few: bool = False) -> list[dict[str, Enclosure]]:
    """The problem's own value for a parameter, or else values across its range, closest near its ends."""
    ranges = {name: ends for name, ends in root.claim.parameters.items() if name in names}
    chosen = root.bench.problem.parameters
    shares = _SHARES[-1 if few else max(0, len(ranges.keys() - chosen.keys()) - 1)]
    axes = []
    for name, ends in ranges.items():
        low, high = (root.value(end.tree) for end in ends)
        spread = [low + (high - low) * Fraction(share) for share in shares]
        axes.append([chosen[name]] if name in chosen else spread)
    return [dict(zip(ranges, choice, strict=True)) for choice in product(*axes)]


def _steps(scope: Scope) -> list[int | None]:
    last = scope.bench.problem.steps
    if last <= EVERY_STEP_UP_TO:
        return list(range(1, last + 1))
    grid = sorted({*range(1, 9), *(round(k) for k in np.geomspace(8, last, _GRID).tolist())})
    return [*sorted({*grid, *_crossings(scope, grid)})]


def _crossings(scope: Scope, grid: list[int]) -> Iterator[int]:
    """The steps on either side of where a hypothesis's two sides change order, which a grid would miss."""
    claim = scope.claim
    parts = (part for each in (*claim.assumptions, *claim.let.values()) for part in sympy.preorder_traversal(each.tree))
    for relation in (part for part in parts if part.is_Relational and _varies_with_k_alone(claim, part)):

        def order(k: int, relation: sympy.Basic = relation) -> list[float]:
            try:
                left, right = map(scope.at(Instant(k)).value, relation.args)
            except Unknown:
                return []
            return [float(np.sign(float(gap))) for gap in Listing.map(lambda a, b, _: a - b, left, right, _ONE).entries]

        for before, after in pairwise(grid):
            for _ in range(2):  # from below to equal, and on to above
                if order(before) == order(after):
                    break
                low, high = before, after
                while high - low > 1:
                    middle = (low + high) // 2
                    low, high = (middle, high) if order(middle) == order(before) else (low, middle)
                yield from (low, high)
                before = high


def _varies_with_k_alone(claim: Claim, tree: sympy.Basic) -> bool:
    return claim.uses(tree) & (claim.varying | MEASURED) == {"k"}
