"""Telling a slip from a false theorem: would a constant factor, or k shifted by one, have saved the bound?"""

import math
import time
from dataclasses import dataclass

import sympy

from boundcheck.checks.verify import verify
from boundcheck.claims.claim import Claim
from boundcheck.formula.algebra import substitute
from boundcheck.formula.printing import plain
from boundcheck.search.climb import Climber
from boundcheck.search.hunt import Finding, Hunt

_HOPELESS = 1e3


@dataclass(frozen=True)
class Repair:
    """Found on the problems tried, and no proof. `factor` is infinite if none would do, and None for a lower bound."""

    factor: float | None
    shift: int | None  # +1 or −1 if the bound with k + shift for k was not broken, 0 if neither helps; None without k

    def __str__(self) -> str:
        parts = []
        if self.factor is not None:
            finite = f"A factor of {self.factor:.4g} on the bound would have repaired it on the problems tried."
            parts.append(finite if self.factor < math.inf else "No modest factor on the bound repairs it.")
        if self.shift is not None:
            shifted = f"With k {'+' if self.shift > 0 else '-'} 1 for k in the bound, no problem tried breaks it."
            parts.append(shifted if self.shift else "Shifting k by one does not repair it.")
        return " ".join(parts)


def repair(hunt: Hunt, found: Finding, seconds: float) -> Repair:
    claim, factor, shift = hunt.claim, None, None
    bound = claim.written_out(claim.comparison.tree.rhs)
    if claim.comparison.tree.rel_op[0] == "<":
        _press(hunt.climbers, seconds / 2)
        ratios = [climber.largest_ratio for climber in hunt.climbers if climber.screen.by_moments]
        ratios = ratios if any(ratios) else [climber.largest_ratio for climber in hunt.climbers]
        factor = max(*ratios, found.result.ratio or math.inf)
        factor = factor if factor < _HOPELESS else math.inf
    if bound.has(sympy.Symbol("k")):
        shift = next((by for by in (-1, 1) if _survives(_shifted(claim, bound, by), hunt, found, seconds / 2)), 0)
    return Repair(factor, shift)


def _press(climbers: list[Climber], seconds: float) -> None:
    """Survey the spaces not yet seen, then climb the most promising."""
    began = time.monotonic()
    for climber in climbers:
        if not climber.screened and time.monotonic() < began + seconds / 3:
            climber.survey()
    for climber in sorted((each for each in climbers if each.tried), key=lambda each: -each.best.strain)[:3]:
        if time.monotonic() < began + seconds and climber.largest_ratio < _HOPELESS:
            climber.climb(40, lambda: time.monotonic() > began + seconds, afresh=False)


def _shifted(claim: Claim, bound: sympy.Basic, by: int) -> Claim:
    tree = claim.comparison.tree
    later = substitute(bound, {"k": sympy.Add(sympy.Symbol("k"), by, evaluate=False)})
    assume = [plain(claim.written_out(condition.tree)) for condition in claim.stated]
    ranges = {name: [plain(claim.written_out(end.tree)) for end in ends] for name, ends in claim.parameters.items()}
    text = f"{plain(claim.written_out(tree.lhs))} {tree.rel_op} {plain(later)}"
    schedule = claim.schedule and plain(claim.written_out(claim.schedule.tree))
    return claim.changed(claim=text, assume=assume, parameters=ranges, schedule=schedule, let={})


def _survives(shifted: Claim, hunt: Hunt, found: Finding, seconds: float) -> bool:
    if verify(shifted, found.problem, budget=0.02).verdict == "violated":
        return False
    again = Hunt(shifted, seconds, hunt.seed, 1e-6, None, lambda what, share: None)
    for old, new in zip(hunt.climbers, again.climbers, strict=True):
        if old.best.genes:
            new.look(old.best.genes)
    return again.run() is None
