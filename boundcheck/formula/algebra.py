"""Work on trees: substitution that simplifies nothing, and conversion to SymPy's own simplifying forms."""

from collections.abc import Callable, Mapping
from functools import lru_cache, reduce

import sympy

from boundcheck.formula.evaluator import head

_LONGEST_POWER = 1 << 16  # bits


@lru_cache(maxsize=1 << 16)
def mentions(tree: sympy.Basic) -> frozenset[str]:
    """The names in a tree, and its operations' names followed by a bracket."""
    if tree.is_Symbol:
        return frozenset([tree.name])
    return frozenset([head(tree) + "("]).union(*(mentions(part) for part in tree.args))


def rebuilt(tree: sympy.Basic, parts: list[sympy.Basic]) -> sympy.Basic:
    """The same operation on other parts."""
    return tree.func(*parts, evaluate=False) if parts else tree


def substitute(tree: sympy.Basic, values: Mapping[str, sympy.Basic]) -> sympy.Basic:
    if tree.is_Symbol:
        return values.get(tree.name, tree)
    if mentions(tree).isdisjoint(values):
        return tree
    return rebuilt(tree, [substitute(part, values) for part in tree.args])


def _power(base: sympy.Basic, exponent: sympy.Basic) -> sympy.Basic:
    """SymPy would write 9^9^9 out in full."""
    bits = max((max(abs(x.p), x.q).bit_length() for x in base.atoms(sympy.Rational)), default=1)
    return sympy.Pow(base, exponent, evaluate=not (exponent.is_Rational and abs(exponent) * bits > _LONGEST_POWER))


def _where(condition: sympy.Basic, if_true: sympy.Basic, if_false: sympy.Basic) -> sympy.Basic:
    return sympy.Piecewise((if_true, condition), (if_false, True))


def _absolute(x: sympy.Basic) -> sympy.Basic:
    return _where(x < 0, -x, x)


Builders = Mapping[str, Callable[..., sympy.Basic]]
_NATIVE: Builders = {
    "And": sympy.And,
    "Or": sympy.Or,
    "Not": sympy.Not,
    "Pow": _power,
    "where": _where,
    "binomial": lambda n, k: sympy.binomial(n, k, evaluate=False),
    "min": lambda *parts: sympy.Min(*parts) if parts[1:] else sympy.Function("min")(*parts),
    "max": lambda *parts: sympy.Max(*parts) if parts[1:] else sympy.Function("max")(*parts),
}
_BY_CASES: Builders = {
    **_NATIVE,
    "Abs": _absolute,
    "min": lambda *parts: reduce(lambda a, b: _where(a < b, a, b), parts),
    "max": lambda *parts: reduce(lambda a, b: _where(a < b, b, a), parts),
}


def native(tree: sympy.Basic, builders: Builders = _NATIVE) -> sympy.Basic:
    """The tree as SymPy would have built it."""
    if not tree.args:
        return tree
    return builders.get(head(tree), tree.func)(*(native(part, builders) for part in tree.args))


def by_cases(tree: sympy.Basic) -> sympy.Basic:
    """As `native`, with every corner written as a Piecewise, so that it can be differentiated piece by piece."""
    # SymPy turns a Piecewise inside a condition into an if-then-else.
    return native(tree, _BY_CASES).replace(sympy.ITE, lambda test, yes, no: (test & yes) | (~test & no))


def degree_bound(tree: sympy.Basic) -> float:
    """An upper bound on a polynomial's degree, found without expanding it; infinite for anything else."""
    if not tree.free_symbols:
        return 0
    if tree.is_Symbol:
        return 1
    if tree.is_Add or tree.is_Mul:
        degrees = [degree_bound(part) for part in tree.args]
        return max(degrees) if tree.is_Add else sum(degrees)
    if tree.is_Pow and tree.exp.is_Integer and 0 < tree.exp < _LONGEST_POWER:
        return degree_bound(tree.base) * int(tree.exp)
    return float("inf")
