"""The steps, and the starts of a second chain, at which a claim is checked."""

import math
from contextlib import suppress

import numpy as np
import sympy

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.errors import Unknown
from boundcheck.estimators.bench import Instant
from boundcheck.estimators.scope import ON_PATH, SECOND_CHAIN, Scope

EVERY_STEP_UP_TO = 128
_GRID = 48


def instants(scope: Scope) -> list[Instant]:
    claim = scope.claim
    used = frozenset().union(*(claim.uses(formula.tree) for formula in (claim.comparison, *claim.assumptions)))
    steps = _steps(scope) if used & ON_PATH else [None]
    starts = scope.bench.second_starts if used & SECOND_CHAIN else [None]
    return [Instant(k, v0) for k in steps for v0 in starts]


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
                for other in (side for side in part.args if claim.uses(side).isdisjoint(ON_PATH | SECOND_CHAIN)):
                    with suppress(Unknown):
                        value = scope.value(other)
                        if isinstance(value, Enclosure) and math.isfinite(float(value)):
                            found |= {round(float(value)) + shift for shift in (-1, 0, 1)}
    return found
