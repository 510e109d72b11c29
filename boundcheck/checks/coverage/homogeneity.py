"""Whether a comparison keeps its truth when the two chains' distance is rescaled, at the start and later alike."""

from fractions import Fraction

import sympy

from boundcheck.claims.claim import Claim
from boundcheck.estimators.observable import SECOND, V_MINUS_W, centre, difference, is_start_distance
from boundcheck.formula.algebra import mentions
from boundcheck.formula.evaluator import head

_SECOND_CHAIN = frozenset({SECOND, V_MINUS_W, "v0"})
_KEEP_THE_DEGREE = ("Add", "Abs", "norm", "E", "avg", "min", "max")


class _Inhomogeneous(Exception):
    pass


def is_scale_free(claim: Claim) -> bool:
    """So it is if v and v0 stand only in v − w and |v0 − w0|, and both sides have one degree in those.

    To show it for |v0 − w0| = 1 from bounds that scale alike is then to show it for every v0 other than w0.
    """
    try:
        _degree(centre(claim.written_out(claim.comparison.tree), frozenset(), True))
    except _Inhomogeneous:
        return False
    return claim.let.keys().isdisjoint({"w0", "v0", "v", "w"}) and not claim.estimators


def _degree(tree: sympy.Basic) -> Fraction:
    name = head(tree)
    if mentions(tree).isdisjoint(_SECOND_CHAIN):
        return Fraction(0)
    if tree == sympy.Symbol(V_MINUS_W) or is_start_distance(tree):
        return Fraction(1)
    if name in ("W1", "W2"):  # by the cost of running both chains on the same batches
        return _degree(difference(*tree.args))
    if name in ("Mul", "dot"):
        return sum(map(_degree, tree.args), Fraction(0))
    if name == "Pow" and tree.exp.is_Rational:
        return _degree(tree.base) * Fraction(str(tree.exp))
    degrees = {_degree(part) for part in tree.args if part != 0}
    if len(degrees) == 1 and (name in _KEEP_THE_DEGREE or tree.is_Relational or degrees == {0}):
        return Fraction(0) if tree.is_Relational else degrees.pop()
    raise _Inhomogeneous
