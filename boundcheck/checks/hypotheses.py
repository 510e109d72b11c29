"""Deciding a claim's conditions, and saying with which numbers."""

from contextlib import suppress

import sympy

from boundcheck.arithmetic.listing import Listing
from boundcheck.checks.result import Hypothesis, Named, brief, plain_value
from boundcheck.claims.claim import Claim
from boundcheck.claims.vocabulary import MEASURED, ON_PATH
from boundcheck.errors import Nonexistent, Unknown
from boundcheck.estimators.bench import Instant
from boundcheck.estimators.scope import NotGiven, Scope
from boundcheck.formula.algebra import mentions
from boundcheck.formula.evaluator import head
from boundcheck.formula.parser import Formula
from boundcheck.formula.printing import plain
from boundcheck.formula.sorts import Shape
from boundcheck.problems.problem import Problem

_STEP_BY_STEP = 4096


def status(condition: Formula, scope: Scope) -> str:
    """A condition on a setting that varies must hold at every earlier step too."""
    return _status(condition, _telling(condition, scope))


def _telling(condition: Formula, scope: Scope) -> Scope:
    """The scope that settles a condition: this one, or that of the first step at which it is not true."""
    used = scope.claim.uses(condition.tree)
    if not scope.instant.k or used.isdisjoint(scope.varying):
        return scope
    holder = scope.holder(used - ON_PATH - scope.varying)
    reached, lapse = holder.shown.get(condition.tree, (0, None))
    length = 1
    while lapse is None and reached < scope.instant.k:  # in stretches that double for as long as intervals show them
        last = min(reached + length, scope.instant.k)
        if _status(condition, stretch := holder.over(reached + 1, last)) == "true":
            reached, length = last, 2 * length
        elif last == reached + 1 or (length <= 2 and reached > _STEP_BY_STEP):
            lapse = stretch if last == reached + 1 else holder.over(reached + 1, 2 * scope.instant.k)
        else:
            length //= 2
    holder.shown[condition.tree] = reached, lapse
    return lapse if lapse and reached < scope.instant.k else scope


def _status(condition: Formula, scope: Scope) -> str:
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
    earlier = _telling(condition, scope)
    found, where = _status(condition, earlier), "" if earlier is scope else f"at k = {earlier.given['k']}, "
    scope = earlier
    if found == "assumed":
        return Hypothesis(condition.text, found)
    try:
        scope.value(condition.tree)
        numbers = ", ".join(
            f"{plain(side)} = {brief(plain_value(scope.value(side)))}" for side in _sides(condition.tree)
        )
    except Unknown as reason:
        numbers = str(reason)
    return Hypothesis(condition.text, found, where + numbers)


def unmet_implied(scope: Scope) -> list[Hypothesis]:
    """What every claim assumes of a problem without saying so. The claim's own names play no part in it."""
    if scope.problem is None:
        return []
    if refusal := _refusal(scope.claim, scope.problem):
        return [Hypothesis("the problem is SGD of a kind that the claim allows", "false", refusal)]
    last = Instant(scope.problem.steps if scope.problem.method.eta.varies else None)
    # An absorbing set holds its chain only if the maps are increasing on it.
    implied = Claim("eta > 0", assume=["eta > 0", *["eta*max(alpha_i) <= 1"] * bool(scope.claim.each)])
    found = (decide(condition, Scope(implied, scope.bench).at(last)) for condition in implied.assumptions)
    return [hypothesis for hypothesis in found if hypothesis.status != "true"][:1]


def _refusal(claim: Claim, problem: Problem) -> str:
    varying = problem.method.varying - claim.own
    if varying and claim.needs_settling:
        return f"{min(varying)} varies with k, so the chain has no stationary law"
    if others := sorted(variant for variant in problem.variants if not claim.takes(variant)):
        return f"the claim does not list {' or '.join(others)} under allows"
    if varying and "k" in claim.let:
        return f"{min(varying)} varies with k, which the claim defines otherwise"
    for name, ends in claim.parameters.items():
        if moving := varying & frozenset().union(*(claim.uses(end.tree) for end in ends)):
            return f"{min(moving)} varies with k, and so cannot bound the parameter {name}"
    for used in (claim.uses(condition.tree) for condition in claim.assumptions):
        if used & varying and used & MEASURED:
            return f"{min(used & varying)} varies with k, and so cannot share a hypothesis with a measured term"
    for part in sympy.preorder_traversal(claim.written_out(claim.comparison.tree) if varying else sympy.S.Zero):
        if head(part) == "avg" and (inside := mentions(part) & varying):
            return f"{min(inside)} varies with k, and so cannot stand inside avg"
    return ""


def unavailable(claim: Claim, reason: Unknown) -> Hypothesis:
    """Why the claim's absorbing sets, or its own step sizes, cannot be had."""
    text = f'schedule = "{claim.schedule.text}"' if claim.schedule else 'each = "absorbing-set"'
    return Hypothesis(text, _status_of(reason), str(reason))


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
