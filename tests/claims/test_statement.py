import io
import sys

import pytest
from sympy.printing.pretty.pretty_symbology import pretty_use_unicode

import boundcheck as bc
from boundcheck.claims.typesetting import typeset
from boundcheck.report import statement, terminal

BOUNDS = ["floor(k/2)", "ceil(1/eta)", "sqrt(2/L)*abs(mu/L)", "binomial(k, 2)*exp(-k)*pi", "E(norm(w_inf - w_star))"]


@pytest.fixture
def ascii_at_start():
    """SymPy looks at the terminal once, on import."""
    before = pretty_use_unicode(False)
    yield
    pretty_use_unicode(before)


@pytest.mark.usefixtures("ascii_at_start")
@pytest.mark.parametrize("bound", BOUNDS)
def test_a_formula_is_drawn_for_any_terminal(bound):
    tree = bc.Claim(f"eta <= {bound}").comparison.tree
    assert "≤" in typeset(tree) and typeset(tree, unicode=False).isascii() and not pretty_use_unicode()


@pytest.mark.usefixtures("ascii_at_start")
@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_statement_loses_nothing_on_a_terminal_without_unicode(monkeypatch, encoding):
    monkeypatch.setattr(sys, "stdout", screen := io.TextIOWrapper(io.BytesIO(), encoding))
    terminal.show(statement.statement(bc.Claim("eta*L <= ceil(eta*L)/floor(k/2)")))
    screen.seek(0)
    shown = screen.read()
    assert "floor" in shown and "As k -> inf" in shown


def test_names_of_unknown_scale_are_not_said_to_scale_alike():
    (line,) = statement.symbolic_check(bc.Claim("eta <= c*L", inputs={"c": "a constant"}))
    assert "how c should scale is not known" in line
