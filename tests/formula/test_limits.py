"""Hostile formulas end quickly, in an answer or in a message. Nothing here is timed: a failure would not end."""

import sys
from collections import Counter
from contextlib import suppress
from functools import reduce

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import boundcheck as bc
from boundcheck.formula.effort import TooHard, limited
from boundcheck.report.statement import as_dict, statement


def nested(form, depth, inner):
    return reduce(lambda text, j: form.format(text, j=j + 2), range(depth), inner)


HUGE = ["9^9^9", "sin(9^9^9)", "floor(exp(exp(19)))", "2^(-10^9)", "1.0000001^(10^9)", "exp(x + 10^9*log(9))"]


@pytest.mark.parametrize(
    "text",
    [
        *HUGE,
        "x^9^9",
        "(2 + x)^(10^9)",
        "binomial(floor(x) + 10^6, 10^5)",
        "max(2^(1/x), 1)",
        nested("exp({})", 30, "x"),
    ],
)
def test_a_huge_bound_is_shown_and_evaluated_or_refused(text):
    for bound in (text, f"mu^(k*{text})"):
        claim = bc.Claim(f"E(F(w)) <= {bound}".replace("x ", "eta ").replace("x)", "eta)").replace("x^", "eta^"))
        assert list(statement(claim)) and as_dict(claim)["latex"] and isinstance(claim.bound, sympy.Expr)
        with suppress(bc.BoundcheckError):
            bc.calc(claim, eta="1/3", mu=2)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        *((f"x*{text}", "too long to write out") for text in HUGE),
        (nested("abs({} - {j})", 30, "x"), "limit of 6 deep"),
        (nested("where({} < {j}, 1, x)", 30, "x"), "limit of 6 deep"),
        (f"min({', '.join(f'(x - {j})^2' for j in range(200))})", "more algebra than the limit"),
        ("x" + "*9^-9999" * 2000, "too long to write out"),
        ("9^9^9^9", "an exponent beyond"),
        ("*".join(f"(x + {j})" for j in range(200)), "40 functions in a term"),
        ("+".join(f"abs(x - {j})^3" for j in range(101)), "100 conditions"),
        ("(1 + x)^1001", "limit of 1,000"),
        (r"\left(" * 1000 + "x" + r"\right)" * 1000, "nested 40 deep"),
        ("{" * 10_000 + "x", "nested 40 deep"),
        (r"\bar" * 4000 + " x", "nested 40 deep"),
        ("√" * 10_000 + "x", "nested 40 deep"),
        (r"\frac1" * 3000 + " x", "nested 40 deep"),
        (r"\max_i " * 2000 + "x", "nested 40 deep"),
    ],
    ids=lambda text: text[:20],
)
def test_a_loss_past_a_limit_is_refused(loss, message):
    with pytest.raises(bc.BoundcheckError, match=message):
        bc.Symbolic(["x"], [loss], eta=1)


def test_a_tiny_exponential_is_no_long_number():
    assert bc.Symbolic(["x"], ["x^4 + exp(-10000)*x"], eta=1).d == 1


def test_a_tower_has_no_value_however_it_is_built():
    for claim in ("9^9^9^9", "exp(exp(exp(9)))", bc.Claim("0 <= 9^a", let={"a": "9^9^9"})):
        with pytest.raises(bc.BoundcheckError, match="too large"):
            bc.calc(claim)
    assert bc.calc("9^9^9").digits == "4.28124773175747e+369693099"


def test_claims_and_problems_past_their_sizes_are_refused():
    with pytest.raises(bc.BoundcheckError, match="1,000 hypotheses and names"):
        bc.Claim("1 <= 2", let={f"a{j}": "1" for j in range(1001)})
    with pytest.raises(bc.BoundcheckError, match="100,000 characters"):
        bc.Claim("1 <= 2", assume=["eta > 0" + " + 0" * 4000] * 7)
    with pytest.raises(bc.BoundcheckError, match="times that of the variables"):
        bc.Symbolic([f"x{j}" for j in range(2000)], ["x0"] * 501, eta=1)


def test_a_constant_that_only_one_case_makes_huge_is_not_worked_out():
    problem = bc.Symbolic(["x"], ["floor(exp(max(x, 1e30))) + x^4", "x^4 + x"], eta="1/20", steps=2)
    assert bc.verify("handbook-distance", problem, method="exact").verdict == "not-applicable"


def test_the_least_of_many_has_a_case_for_each():
    wells = ", ".join(f"(x - {j})^2" for j in range(6))
    for name, pick in (("min", min), ("max", max)):
        (loss,) = bc.Symbolic(["x"], [f"{name}({wells})"], eta=1).losses.formulas
        for x in (sympy.Rational(j, 2) for j in range(-2, 13)):
            assert loss.subs("x", x) == pick((x - j) ** 2 for j in range(6))


def test_limited_work_stops_and_leaves_any_debugger_in_place():
    before, x = sys.gettrace(), sympy.symbols("x:8")
    with pytest.raises(TooHard), limited("expanding", 10_000):
        sympy.expand(sum(x) ** 12)
    assert sys.gettrace() is before


FORMS = "({}+{}) ({}-{}) {}*{} {}/{} ({})^({}) max({},{}) min({},{}) where({}<1,{},1) where({}==0,1,{}) binomial({},{})"
CALLS = "abs sqrt exp log floor ceil sin cos tan atan sinh cosh tanh - 1/"


def formulas(*leaves, more=""):
    forms = st.sampled_from(
        [*FORMS.split() * 2, *(name + "({})" for name in (CALLS + more).split()), "({})^2", "({})^4"]
    )
    leaf = st.sampled_from([*leaves * 3, "0", "1", "2", "1/3", "pi", "1e30", "1e-300"])
    return st.recursive(leaf, lambda parts: st.builds(str.format, forms, parts, parts), max_leaves=5)


BOUNDS = formulas("eta", "mu", "k", "a", "max(alpha_i)", "E(F(w))", "norm(w0)", "sum(1/beta_i)")
JUNK = st.sampled_from(
    ["1", "-1.5", "true", "[]", "[1, 2]", "['a', 'k']", "{a = 1}", "''", "1979-05-27", "[[1]]", "'a'"]
)


def outcomes(attempt, *strategies, examples=1):
    """How often `attempt` gave each answer, or was refused. Any other error fails the test."""
    seen = Counter()

    @settings(max_examples=int(examples * settings().max_examples))
    @given(st.tuples(*strategies))
    def run(arguments):
        try:
            seen[attempt(*arguments)] += 1
        except bc.BoundcheckError:
            seen["refused"] += 1

    run()
    return seen


def test_any_claim_is_shown_calculated_and_verified_or_refused():
    problem = bc.Quadratic([1, 3], [0, 1], eta="1/4", steps=2)

    def attempt(bound, condition, let):
        claim = bc.Claim(f"E(F(w)) <= {bound}", assume=[f"{condition} > -1"], let={"a": let.replace("(a)", "(1)")})
        assert list(statement(claim))
        with suppress(bc.BoundcheckError):  # it has no value for a measured term
            bc.calc(claim, eta=0.5, mu=1, k=2, alpha_i=[1, 2], beta_i=[0, 1], w0=1)
        return bc.verify(claim, problem, method="exact").verdict

    seen = outcomes(attempt, BOUNDS, BOUNDS, BOUNDS, examples=2)
    assert seen["holds"] and seen["violated"]


KEYS = "title source about expect each allows schedule assume claim let.a let parameters.t parameters inputs.b example"


def test_any_claim_file_loads_or_is_refused(tmp_path):
    def attempt(keys):
        file = tmp_path / "fuzzed.toml"
        file.write_text("".join(f"{key} = {value}\n" for key, value in ({"claim": "'1 <= 2'"} | keys).items()))
        assert list(statement(bc.load_claim(file)))
        return "loaded"

    keys = st.dictionaries(st.sampled_from(KEYS.split()), JUNK | BOUNDS.map(repr), min_size=1, max_size=3)
    seen = outcomes(attempt, keys, examples=3)
    assert seen["loaded"] and seen["refused"]


VALUES = st.sampled_from(
    [0, -1, 0.5, 10**400, float("nan"), True, None, "", "1/0", "k", "η", [], [1, 2], [[1], [2]], {}]
)
GIVEN = st.sampled_from(["eta", "η", "mu", "k", "a", "alpha_i", "beta_i", "w0", "w", "a_i", "", "\\", "or", "n_maps"])


def test_any_calculation_has_a_value_or_is_refused():
    def attempt(formula, odd):
        usual = {name: 1 for name in ("eta", "k", "a_i", "w0") if name in formula}
        assert bc.calc(formula, **usual | odd).as_dict()
        return "calculated"

    texts = formulas("eta", "k", "a", "max(a_i)", "norm(w0)") | st.text(max_size=5)
    seen = outcomes(attempt, texts, st.dictionaries(GIVEN, VALUES, max_size=2), examples=3)
    assert seen["calculated"] and seen["refused"]


@pytest.mark.slow
def test_any_loss_is_analyzed_and_verified_or_refused():
    def attempt(loss, other):
        problem = bc.Symbolic(["x", "y"], [f"{loss} + {other}", other], eta="1/20", steps=2)
        assert bc.analyze(problem).constants
        return bc.verify("handbook-distance", problem, method="exact").verdict

    seen = outcomes(attempt, formulas("x", "x", "y"), st.sampled_from(["x^2 + y^2", "x^4 + y^4 + x"]), examples=1 / 4)
    assert seen["holds"]
    assert not seen["violated"]  # the theorem is true
