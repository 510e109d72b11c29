"""A constant set equal to a formula in k. It equals that at one step at most, where a schedule was meant."""

import math
from collections.abc import Mapping

import sympy

from boundcheck.algorithms.variants import Variant
from boundcheck.claims.claim import Claim
from boundcheck.claims.vocabulary import MEASURED, OF_THE_STEP, names_about
from boundcheck.errors import BoundcheckError
from boundcheck.formula.algebra import degree_bound, mentions
from boundcheck.formula.evaluator import head
from boundcheck.formula.parser import Formula

_SETTINGS = names_about("setting")
_COUNTS = names_about("size") - {"batch"}
_VARIANT_THAT_VARIES = {"eta": Variant.VARYING_STEP, "batch": Variant.VARYING_BATCH, "noise_scale": Variant.NOISE}


def conjuncts(tree: sympy.Basic, let: Mapping[str, Formula] | None = None) -> list[sympy.Basic]:
    """The parts that `and` joins. A part that is a name in `let` is replaced by the parts of its formula."""
    if let and tree.is_Symbol and tree.name in let:
        return conjuncts(let[tree.name].tree, let)
    return [atom for part in tree.args for atom in conjuncts(part, let)] if head(tree) == "And" else [tree]


def check_constancy(claim: Claim) -> None:
    """Refuse `momentum == (k - 1)/(k + 1)`. An equality that picks a step, such as `k == ceil(L/mu)`, is fine."""
    varying = {name for name, variant in _VARIANT_THAT_VARIES.items() if claim.takes(variant)}
    if claim.schedule and "k" not in claim.uses(claim.schedule.tree):
        varying.discard("eta")
    for condition in claim.stated:
        for atom in conjuncts(claim.written_out(condition.tree)):
            if name := _constant_set_by(atom, claim, varying):
                raise BoundcheckError(
                    f"{claim.id}: {name} is the same at every step, so {condition.text} cannot hold as k goes on. "
                    + _advice(name, claim)
                )


def _constant_set_by(atom: sympy.Basic, claim: Claim, varying: set[str]) -> str | None:
    used = claim.uses(atom)
    if head(atom) != "Equality" or "k" not in used or atom.lhs == sympy.Symbol("k"):
        return None
    if used & (MEASURED | varying | OF_THE_STEP - {"k"}):
        return None
    with_k = [side for side in atom.args if "k" in mentions(side)]
    # Such as k + 1 or k*batch: a number of steps or of samples, which is set equal to something.
    is_a_count = len(with_k) == 1 and degree_bound(with_k[0]) < math.inf and _SETTINGS.isdisjoint(mentions(with_k[0]))
    for name in (side.name for side in atom.args if side.is_Symbol and side.name != "k"):
        if not (is_a_count and name in _COUNTS | claim.own):
            return str(name)
    if is_a_count or used & {"floor(", "ceiling("}:
        return None
    return min(used & _SETTINGS, default=None)


def _advice(name: str, claim: Claim) -> str:
    if name in claim.own:
        return f"Define {name} under [let]."
    if name == "eta":
        return "Give the formula as the schedule, or write k == ... to speak of one step."
    if name in _VARIANT_THAT_VARIES:
        return f'List "{_VARIANT_THAT_VARIES[name]}" under allows, or write k == ... to speak of one step.'
    return "To speak of one step, write k == ..."
