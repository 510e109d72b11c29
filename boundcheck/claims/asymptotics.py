"""What a bound tends to as k grows and as the step shrinks, with all maps taken alike so that lists are numbers."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import sympy

from boundcheck.claims.claim import Claim
from boundcheck.claims.vocabulary import MEASURES, OF_A_POINT
from boundcheck.formula.algebra import applied, mentions, moderate_value, native, rebuilt, substitute
from boundcheck.formula.effort import MOST_CALLS, limited
from boundcheck.formula.evaluator import head
from boundcheck.formula.printing import plain

_MOST_OPERATIONS = 150  # SymPy's series can take very long on more
_HIGHEST_POWER = 100
_SIGNED = frozenset({"lyapunov", "lyapunov_m", "log_stretch("})
_ETA, _K = sympy.symbols("eta k", positive=True)


def asymptotics(claim: Claim) -> dict[str, str]:
    """Limits in words, by what varies. One that cannot be found is left out."""
    bound, found = None, dict[str, str]()
    with _attempt(MOST_CALLS // 2):
        bound = _simplified(claim.written_out(claim.comparison.tree.rhs))
    if bound is None or not _is_small(bound):
        return found
    if bound.has(_K) and not any(condition.text.replace(" ", "").startswith("k==") for condition in claim.assumptions):
        with _attempt():
            late = bound.replace(lambda x: x.is_Pow and x.exp.has(_K) and not x.base.has(_K), _decayed)
            t, proviso = sympy.Dummy(positive=True), ", if its geometric terms decay" * (late != bound)
            found["k → ∞"] = _leading(late.subs(_K, 1 / t), t, 1 / _K) + proviso
    if bound.has(_ETA):
        with _attempt():
            found["eta → 0"] = _leading(_for_small_steps(bound), _ETA, _ETA)
    return found


@contextmanager
def _attempt(calls: int = MOST_CALLS) -> Iterator[None]:
    """SymPy says that it finds no series with errors of many kinds."""
    with suppress(Exception), limited("a limit", calls):
        yield


def _is_small(bound: sympy.Expr) -> bool:
    """A series multiplies out powers and binomials."""
    counts = [power.exp for power in bound.atoms(sympy.Pow)] + [*bound.atoms(sympy.binomial)]
    if any(abs(number) > _HIGHEST_POWER for each in counts for number in each.atoms(sympy.Rational)):
        return False
    return bool(sympy.count_ops(bound) <= _MOST_OPERATIONS)


def _decayed(power: sympy.Expr) -> sympy.Expr:
    return (
        sympy.S.Zero
        if power.exp.diff(_K).is_positive and not (power.base.is_number and abs(power.base) >= 1)
        else power
    )


def _simplified(tree: sympy.Basic) -> sympy.Expr:
    """Every name is a positive number. What is not algebra becomes a name."""

    def walk(part: sympy.Basic) -> sympy.Basic:
        name = head(part)
        if part.is_Symbol or name in (*MEASURES, *OF_A_POINT, "lojasiewicz", "norm", "dot", "F"):
            return sympy.Symbol(
                plain(part), **{"real" if name in ("dot", "F") or _SIGNED & mentions(part) else "positive": True}
            )
        if name in ("mean", "median") or (name in ("min", "max", "sum") and len(part.args) == 1):
            return walk(part.args[0]) * (sympy.Symbol("n_maps", positive=True) if name == "sum" else 1)
        return rebuilt(part, [walk(inner) for inner in part.args])

    plain_tree = walk(tree)
    moderate_value(substitute(plain_tree, dict.fromkeys(mentions(plain_tree), sympy.S.One)))  # a limit puts numbers in
    return native(plain_tree)


def _for_small_steps(tree: sympy.Basic) -> sympy.Basic:
    """Settle each absolute value, maximum and case as it is for small steps, where alpha exceeds beta."""
    if not tree.args:
        return tree
    tree = tree.func(*map(_for_small_steps, tree.args))
    if head(tree) not in ("Abs", "Max", "Min", "Piecewise") or not tree.has(_ETA):
        return tree
    larger = ("alpha_i", "alpha_j", "L")
    probe = {x: sympy.Rational(1, 10**9) if x == _ETA else 3 if x.name in larger else 2 for x in tree.free_symbols}
    value = _at(tree, probe)
    options = [*tree.args, -tree.args[0]] if head(tree) != "Piecewise" else [branch for branch, _ in tree.args]
    return next((option for option in options if _at(option, probe) == value), tree)


def _at(tree: sympy.Basic, probe: dict[sympy.Symbol, Any]) -> sympy.Basic:
    """As `subs`, but refusing a power such as 2^(1/eta), which would be written out."""
    if not tree.args:
        return sympy.S(probe.get(tree, tree))
    return applied(tree, [_at(part, probe) for part in tree.args])


def _leading(expression: sympy.Expr, small: sympy.Symbol, shown: sympy.Expr) -> str:
    if expression == 0:
        return "tends to 0"
    if not expression.has(small):
        return f"tends to {_written(expression)}"
    coefficient, order = expression.leadterm(small)
    if not order.is_Rational or coefficient.has(sympy.nan, sympy.zoo):
        raise ValueError("no leading power")
    term = _written(sympy.factor(coefficient) * shown**order)
    return f"tends to {term}" if order == 0 else f"{'tends to 0' if order > 0 else 'grows'} like {term}"


def _written(expression: sympy.Expr) -> str:
    return str(expression).replace("**", "^").replace("Abs", "abs")
