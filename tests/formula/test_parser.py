import re
from contextlib import suppress
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boundcheck import BoundcheckError
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.claims.typesetting import latex, typeset
from boundcheck.errors import Unknown
from boundcheck.formula.evaluator import evaluate
from boundcheck.formula.parser import parse
from boundcheck.formula.printing import plain
from boundcheck.formula.sorts import NUMBER, Vocabulary

VALUES = {"x": 3, "lambda": 5, "gamma": 7, "N": 11, "I": 13, "eta": Fraction(1, 2)}
VOCABULARY = Vocabulary(dict.fromkeys(VALUES, NUMBER))


def value(text):
    tree = parse(text, VOCABULARY, "test").tree
    return evaluate(tree, lambda part: Enclosure.of(VALUES[part.name]) if part.is_Symbol else None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2", "-9"),
        ("2^3^2", "512"),
        ("2**-x", "1/8"),
        ("1/2/x", "1/6"),
        ("x/2*4", "6"),
        ("2^1/2", "1"),
        ("x - (1 - x) - -1", "6"),
        ("1e-3*.5", "1/2000"),
        ("lambda + gamma + N + I", "36"),
        ("1 < x <= 3 and not eta == 1", "1"),
        ("x +\n 1", "4"),
    ],
)
def test_precedence_and_ordinary_names(text, expected):
    assert str(value(text)) == expected


def test_nothing_is_cancelled():
    with pytest.raises(Unknown, match="denominator is 0"):
        value("(x - 3)/(x - 3)")


@pytest.mark.parametrize(
    ("text", "message", "culprit"),
    [
        ("2*etta + 1", "Did you mean 'eta'", "etta"),
        ("sqr(x)", "Did you mean 'sqrt'", "sqr"),
        ("2 eta", "write * for a product", "eta"),
        ("eta(1 - x)", "write eta*(...)", "eta"),
        ("x = 1", "write ==", "="),
        ("(x + 1", "closing bracket", ""),
        ("x + ", "ends too soon", ""),
        ("sqrt(x, 2)", "takes a number", "sqrt"),
        ("mean(x)", "takes one list", "mean"),
        ("(x < 1) + 2", "condition", "+"),
        ("__import__('os').system('true')", "unknown function '__import__'", "__import__"),
        ("x.real", "expected an operator", "."),
        ("1e99999999", "exponent", "1e99999999"),
    ],
)
def test_an_error_names_the_cause_and_points_at_the_place(text, message, culprit):
    with pytest.raises(BoundcheckError, match=re.escape(message)) as caught:
        parse(text, VOCABULARY, "claim")
    first, line, pointer = str(caught.value).splitlines()
    assert first.startswith("claim: ")
    assert line[pointer.index("^") : len(pointer)] == culprit


@pytest.mark.parametrize(
    "text", ["(" * 5000 + "x" + ")" * 5000, "-" * 5000 + "x", "x^" * 5000 + "x", "x+" * 20000 + "x"]
)
def test_formulas_past_the_limits_are_refused(text):
    with pytest.raises(BoundcheckError, match="a formula may"):
        parse(text, VOCABULARY, "claim")


def _grow(parts):
    two = st.tuples(parts, st.sampled_from(["+", "-", "*", "/"]), parts).map(" ".join)
    return two | st.tuples(st.sampled_from(["({})", "-{}", "({})^2", "({})^-1", "abs({})", "max({}, 1)"]), parts).map(
        lambda pair: pair[0].format(pair[1])
    )


@settings(max_examples=300)
@given(st.recursive(st.sampled_from(["x", "eta", "1", "2", "0.25"]), _grow, max_leaves=8))
def test_a_formula_means_what_it_does_in_python_and_prints_back(text):
    python = re.sub(r"[\d.]+", lambda number: f"Fraction('{number[0]}')", text).replace("^", "**")
    try:
        expected = eval(python, {"Fraction": Fraction, "x": Fraction(3), "eta": Fraction(1, 2)})
    except ZeroDivisionError:
        with pytest.raises(Unknown):
            value(text)
        return
    tree = parse(text, VOCABULARY, "test").tree
    assert str(value(text)) == str(value(plain(tree))) == str(expected)
    assert latex(tree).count("{") == latex(tree).count("}") and typeset(tree)


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"()+-*/^,<=.0 9", "x", "min", "where", "and", "not", "sqrt", "e", "²", "\0"])))
def test_only_the_packages_own_error_comes_out(pieces):
    with suppress(BoundcheckError):
        assert isinstance(value("".join(pieces)), Enclosure)


def test_latex_reads_as_the_paper_would():
    tree = parse("(1 - eta*gamma)^N/(2*x) - sqrt(x)", VOCABULARY, "test").tree
    assert latex(tree) == r"\frac{\left(1 - \eta \gamma\right)^{N}}{2 x} - \sqrt{x}"
