"""Formulas as MathML, which browsers set without any script."""

import re

import sympy
from latex2mathml.converter import convert
from markupsafe import Markup

from boundcheck.formula.evaluator import head
from boundcheck.formula.printing import latex

_RELATIONS = {"<=": r"\leq", ">=": r"\geq", "==": "=", "!=": r"\neq"}


def _pieces(tree: sympy.Basic) -> list[str]:
    """Between which a line may break: browsers break none inside a formula."""
    joint = {"Equal": "=", "Both": ",", "Since": r",\text{ as}"}.get(head(tree))
    if tree.is_Relational:
        joint = _RELATIONS.get(tree.rel_op, tree.rel_op)
    if joint:
        first, *rest = map(_pieces, tree.args)
        for pieces in rest:
            if joint.startswith(","):
                first[-1] += rf"{joint}\;"
            first += pieces if joint.startswith(",") else [f"{{}} {joint} {pieces[0]}", *pieces[1:]]
        return first
    if tree.is_Add and not any(term.is_Add for term in tree.args):
        lead, *terms = map(latex, tree.args)
        return [lead, *("{} " + (term if term.startswith("-") else f"+ {term}") for term in terms)]
    return [latex(tree)]


def mathml(tree: sympy.Basic | str) -> Markup:
    """Of a tree or a name. Only parsed formulas reach the converter, and they hold no markup."""
    pieces = _pieces(sympy.Symbol(tree) if isinstance(tree, str) else tree)
    return Markup(f'<span class="formula">{"<wbr>".join(map(_converted, pieces))}</span>')


def _converted(piece: str) -> str:
    drawn = convert(re.sub(r"\\operatorname\{(\w)\\_(\d+)\}", r"\1_{\2}", piece))  # the maps g_1, g_2
    # The namespace is implied in HTML, and a page that names no address plainly fetches none.
    drawn = drawn.replace(' xmlns="http://www.w3.org/1998/Math/MathML"', "", 1)
    return re.sub(r"<mo>(?=[a-zA-Z])", '<mo lspace="0.1em" rspace="0">', drawn)  # max and log are no relations
