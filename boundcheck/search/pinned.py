"""The settings that a claim fixes by a formula, worked out exactly on a problem."""

from contextlib import suppress
from fractions import Fraction

import sympy

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.errors import Unknown
from boundcheck.estimators.bench import Bench
from boundcheck.estimators.scope import Scope
from boundcheck.formula.algebra import mentions, native, rebuilt
from boundcheck.formula.effort import TooHard, limited
from boundcheck.formula.printing import plain
from boundcheck.problems.problem import Problem
from boundcheck.search.conditions import Conditions
from boundcheck.search.digits import cut

_KEYS = {"noise_scale": "noise"}


def pinned(conditions: Conditions, problem: Problem) -> Problem:
    """With the steps of the claim's schedule for its eta, and with `name == formula` made to hold where it can be."""
    claim = conditions.claim
    formulas = conditions.set_to | ({} if conditions.schedule is None else {"eta": conditions.schedule})
    for name in sorted(formulas, key=lambda name: ("eta" in mentions(formulas[name]), name == "eta")):
        key = _KEYS.get(name, name)
        if name in claim.parameters or key in problem.settings:
            # With a tiny step, constants that need a region are taken on one that every shorter step keeps too.
            basis = problem.replace(eta="1e-30") if name == "eta" else problem
            with suppress(Unknown):
                value = _written(formulas[name], Scope(claim, Bench(basis), basis.parameters))
                if name == "eta" and claim.schedule:  # it is only shown, since `verify` works the steps out itself
                    value = cut(value, 10)
                if name in claim.parameters:
                    problem = problem.replace(parameters=problem.settings["parameters"] | {name: value})
                else:
                    problem = problem.replace(**{key: value})
    return problem


def _written(tree: sympy.Basic, scope: Scope) -> Fraction | str:
    """As a problem file takes it: a number, or a formula in k alone."""

    def with_numbers(part: sympy.Basic) -> sympy.Basic:
        if "k" in mentions(part):
            return rebuilt(part, [with_numbers(inner) for inner in part.args])
        if part.is_Relational or (part.is_Boolean and not part.is_Symbol):
            return sympy.Lt(0, _number(scope.value(part)), evaluate=False)
        return _number(scope.value(part))

    formula = with_numbers(tree)
    with suppress(TooHard), limited("simplifying"):
        formula = native(formula)
    return Fraction(int(formula.p), int(formula.q)) if formula.is_Rational else plain(formula)


def _number(value: Enclosure) -> sympy.Basic:
    """Exact for a fraction or the root of one, and otherwise to 12 digits."""
    if value.exact is not None:
        return sympy.Rational(str(value.exact))
    if value.root_of is not None:
        return sympy.Pow(sympy.Rational(str(value.root_of)), sympy.S.Half, evaluate=False)
    if not value.is_bounded:
        raise Unknown("it has no value")
    return sympy.Rational(f"{float(value):.12g}")
