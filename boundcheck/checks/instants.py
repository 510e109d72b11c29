"""The steps, the starts of a second chain and the values of free parameters at which a claim is checked."""

import math
from contextlib import suppress
from fractions import Fraction
from itertools import product

import numpy as np
import sympy

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.claims.vocabulary import ON_PATH, SECOND_CHAIN
from boundcheck.errors import Unknown
from boundcheck.estimators.bench import Instant
from boundcheck.estimators.scope import Scope

EVERY_STEP_UP_TO = 128
_GRID = 48
_SHARES = [  # of a range, by the number of parameters
    ["0", "1/1000", "1/100", "1/10", "1/4", "1/2", "3/4", "9/10", "99/100", "999/1000", "1"],
    ["0", "1/100", "1/4", "1/2", "3/4", "99/100", "1"],
    ["0", "1/10", "1/2", "1"],
    ["1/100", "1/2", "99/100"],
]


def scopes_of(root: Scope) -> list[Scope]:
    """One for each step, second start and choice of the free parameters."""
    steps = _steps(root) if root.claim.used & ON_PATH else [None]
    starts = root.bench.second_starts if root.claim.used & SECOND_CHAIN else [None]
    choices = _parameter_choices(root)
    instants = [root.at(Instant(k, v0)) for k in steps for v0 in starts]
    return [scope.with_parameters(choice) for scope in instants for choice in choices]


def _parameter_choices(root: Scope) -> list[dict[str, Enclosure]]:
    """The problem's own value for a parameter, or else values across its range, closest near its ends."""
    ranges, chosen = root.claim.parameters, root.bench.problem.parameters
    shares = _SHARES[max(0, len(ranges.keys() - chosen.keys()) - 1)]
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
    grid = {*range(1, 9), *(round(k) for k in np.geomspace(8, last, _GRID).tolist()), *_thresholds(scope)}
    return [*sorted(k for k in grid if 1 <= k <= last)]


def _thresholds(scope: Scope) -> set[int]:
    """The steps next to what a hypothesis compares k with, which a grid would miss."""
    claim, found = scope.claim, set()
    for condition in claim.assumptions:
        for part in sympy.preorder_traversal(claim.written_out(condition.tree)):
            if part.is_Relational and sympy.Symbol("k") in part.args:
                for other in (side for side in part.args if claim.uses(side).isdisjoint(claim.varying)):
                    with suppress(Unknown):
                        value = scope.value(other)
                        if isinstance(value, Enclosure) and math.isfinite(float(value)):
                            found |= {round(float(value)) + shift for shift in (-1, 0, 1)}
    return found
