"""A claim's formulas for a reader, with each name in the form that its declaration gives."""

import sympy

from boundcheck.claims.vocabulary import ALL_NAMES, FUNCTIONS
from boundcheck.formula.printing import drawn, in_latex

_NAMES = {name: entry.latex for name, entry in ALL_NAMES.items() if entry.latex}
_CALLS = {name: function.latex for name, function in FUNCTIONS.items() if function.latex}
_SYMBOLS = {name: entry.symbol for name, entry in ALL_NAMES.items() if entry.symbol}


def latex(tree: sympy.Basic) -> str:
    return in_latex(tree, _NAMES, _CALLS)


def typeset(tree: sympy.Basic, unicode: bool = True) -> str:
    """Several lines for a terminal."""
    return drawn(tree, _SYMBOLS, unicode)
