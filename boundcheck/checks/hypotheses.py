"""Deciding a claim's conditions, and saying with which numbers."""

from contextlib import suppress

import sympy

from boundcheck.arithmetic.listing import Listing
from boundcheck.checks.result import Hypothesis, Named, brief, plain_value
from boundcheck.claims.claim import Claim
from boundcheck.errors import Nonexistent, Unknown
from boundcheck.estimators.scope import NotGiven, Scope
from boundcheck.formula.evaluator import head
from boundcheck.formula.parser import Formula
from boundcheck.formula.printing import plain
from boundcheck.formula.sorts import Shape


def status(condition: Formula, scope: Scope) -> str:
    """A condition on a list must hold for every entry."""
    try:
        truth = scope.value(condition.tree)
    except NotGiven:
        return "assumed"
    except Unknown as reason:
        return _status_of(reason)
    truth = truth.min() if isinstance(truth, Listing) else truth
    return "true" if truth.low == 1 else "false" if truth.high == 0 else "undecided"


def _status_of(reason: Unknown) -> str:
    return "false" if isinstance(reason, Nonexistent) else "undecided"


def decide(condition: Formula, scope: Scope) -> Hypothesis:
    found = status(condition, scope)
    if found == "assumed":
        return Hypothesis(condition.text, found)
    try:
        scope.value(condition.tree)
        numbers = ", ".join(
            f"{plain(side)} = {brief(plain_value(scope.value(side)))}" for side in _sides(condition.tree)
        )
    except Unknown as reason:
        numbers = str(reason)
    return Hypothesis(condition.text, found, numbers)


def unmet_implied(scope: Scope) -> list[Hypothesis]:
    """What every claim assumes of a problem without saying so. The claim's own names play no part in it."""
    if scope.problem is None:
        return []
    # An absorbing set holds its chain only if the maps are increasing on it.
    implied = Claim("eta > 0", assume=["eta > 0", *["eta*max(alpha_i) <= 1"] * bool(scope.claim.each)])
    found = (decide(condition, Scope(implied, scope.bench)) for condition in implied.assumptions)
    return [hypothesis for hypothesis in found if hypothesis.status != "true"][:1]


def no_absorbing_sets(reason: Unknown) -> Hypothesis:
    return Hypothesis('each = "absorbing-set"', _status_of(reason), str(reason))


def _sides(tree: sympy.Basic) -> list[sympy.Basic]:
    """What the condition compares, other than plain numbers."""
    if head(tree) in ("And", "Or", "Not"):
        return list(dict.fromkeys(side for part in tree.args for side in _sides(part)))
    return [side for side in tree.args if not side.is_Rational] if tree.is_Relational else []


def names_used(scope: Scope, trees: list[sympy.Basic]) -> tuple[Named, ...]:
    """The meaning and value of each name in these formulas that has one."""
    claim, found = scope.claim, []
    used = frozenset().union(*(claim.uses(tree, True) for tree in trees))
    meanings = {name: (entry.sort, entry.meaning) for name, entry in claim.names.items()}
    meanings |= {name: (formula.sort, formula.text) for name, formula in claim.let.items()}
    for name, (sort, meaning) in meanings.items():
        if name in used and not sort.random:
            with suppress(Unknown, NotGiven):
                value = scope.value(sympy.Symbol(name), lambda quantity: quantity.enclosure)
                found.append(Named(name, meaning, plain_value(value, sort.shape is Shape.TRUTH)))
    return tuple(found)
