import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy
from flint import fmpq_mpoly_ctx

import boundcheck as bc
from boundcheck.exponents import arcs
from boundcheck.exponents.coefficients import Exact
from boundcheck.exponents.expansion import expand
from boundcheck.exponents.plane import in_the_plane
from boundcheck.exponents.series import Ring
from boundcheck.formula.algebra import by_cases
from boundcheck.formula.parser import parse
from boundcheck.formula.sorts import NUMBER, Vocabulary

X, Y = sympy.symbols("x y")


def tree_of(formula):
    return parse(formula, Vocabulary(dict.fromkeys("xyz", NUMBER)), "test").tree


@pytest.mark.parametrize(
    ("formula", "at", "theta"),
    [
        ("x^100", 0, "99/100"),
        ("x^4", 1, "1/2"),
        ("(x - 0.1)^3", 0.1, "2/3"),
        ("(1 + cos(x))^2", "pi", "3/4"),
        ("(x^2 - 2)^3", "sqrt(2)", "2/3"),
        ("sin(tan(x)) - tan(sin(x))", 0, "6/7"),
        ("sin(x)/x + x^2/6", 0, "3/4"),
        ("abs(x)^(5/2)", 0, "3/5"),
        ("where(x < 0, x^2, x^5)", 0, "4/5"),
        ("max(0, x)^3", 0, "2/3"),
        ("x^4 + exp(-1/x^2)", 0, "3/4"),
        ("x^4 + 1e-60*x^2", 0, "1/2"),
        ("x - x", 0, "1/2"),
        ("x + y^4", 0, "1/2"),
        ("cos(x) + cos(y)", ["pi", 0], "1/2"),
        ("x^2*y^3", 0, "4/5"),
        ("(x^2 + y^2 - 1)^2", [1, 0], "1/2"),
        ("x^2 - y^3 + z^6", 0, "5/6"),
        ("(y^2 - 2*x^4)^2 + x^12", 0, "11/12"),  # in the valley y = 2^(1/2)·x², F is x^12
        ("(y^2 + 2*x^4)^2 + x^12", 0, "7/8"),  # that valley is not real
        ("(y^3 - 2*x^3)^2 + x^10", 0, "9/10"),
        ("((y^2 - 2*x^2)^2 - 3*x^6)^2 + x^14", 0, "13/14"),  # the valley needs both 2^(1/2) and 3^(1/2)
        ("(y^2 - x^3)^2", 0, "5/6"),  # on y = 0
        ("(x^2 + y^2)^2", 0, "3/4"),
        ("(y - sin(x))^2 + x^8", 0, "7/8"),
    ],
)
def test_exact_exponents(formula, at, theta):
    found = bc.lojasiewicz(formula, at)
    assert (found.fraction, found.evidence) == (theta, "exact")
    assert found.theta.low <= Fraction(theta) <= found.theta.high < found.theta.low + 1e-15


@pytest.mark.parametrize("seed", range(8))
def test_a_change_of_coordinates_keeps_the_exponent(seed):
    """u^a ± v^b has the exponent 1 − 1/max(a, b), and so has its image under a diffeomorphism."""
    a, b, c, e, f = np.random.default_rng(seed).integers([2, 5, -3, -3, 1], [4, 12, 4, 4, 4])
    found = bc.lojasiewicz(f"(y + {c}*x + {f}*x^2 + {e}*x^3)^{a} {'+-'[seed % 2]} x^{b}")
    assert (Fraction(found.fraction), found.evidence) == (1 - Fraction(1, int(b)), "exact")


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_the_plane_agrees_with_itself_in_other_coordinates_and_with_the_search(seed, monkeypatch):
    random, (x, y) = np.random.default_rng(seed), fmpq_mpoly_ctx.get(("x", 2)).gens()

    def terms(lowest, highest, count):
        degrees = random.integers(lowest, highest, count).tolist()
        powers = [int(random.integers(degree + 1)) for degree in degrees]
        return sum(int(random.choice([-2, 1, 3])) * x**i * y ** (n - i) for i, n in zip(powers, degrees, strict=True))

    polynomial = terms(2, 5, 3) ** 2 + terms(7, 13, 2)
    theta = in_the_plane(polynomial, math.inf).theta
    assert in_the_plane(polynomial.compose(x + 2 * y + y**2, y - x), math.inf).theta == theta
    monkeypatch.setattr(arcs, "_MOST_WORK", 3e5)
    assert arcs.best_arc(polynomial, math.inf)[0] <= theta


@pytest.mark.parametrize(
    ("formula", "low"), [("(y - sin(x))^2 + x^40", "1/2"), ("(y - x^2)^2 + (z - x*y)^2 + x^6", "5/6")]
)
@pytest.mark.slow
def test_what_is_not_settled_stays_a_lower_limit(formula, low, monkeypatch):
    """The first is 39/40, which shows only beyond the degree at which the series is cut."""
    monkeypatch.setattr(arcs, "_MOST_ARCS", 12)
    found = bc.lojasiewicz(formula)
    assert (found.evidence, found.fraction, found.theta.high) == ("lower-limit", low, 1)


def test_the_constant_is_sampled_in_an_irrational_valley():
    found = bc.lojasiewicz("(y^2 - 2*x^4)^2 + x^12")  # on the valley's floor |∇F| = 12·F^(11/12)
    assert found.arc is None and found.constant.value <= 12 * (1 + 1e-9)


@pytest.mark.slow
def test_an_arc_bends_in_several_coordinates():
    assert bc.lojasiewicz("(y - sin(x))^2 + (z - exp(x) + 1)^2 + x^8").fraction == "7/8"


@pytest.mark.parametrize("formula", ["(y - x^2)^2 + x^6", "(y^2 - x^3)^2 + x^7", "(y - sin(x))^2 + x^8"])
def test_the_arc_attains_the_exponent(formula):
    found, function = bc.lojasiewicz(formula), by_cases(tree_of(formula))
    names = Vocabulary({"t": NUMBER})
    t = sympy.Rational(1, 10**40)
    place = {sympy.Symbol(n): by_cases(parse(x, names, "arc").tree).subs("t", t) for n, x in found.arc.items()}
    with mpmath.workdps(600):
        numbers = [mpmath.mpf(x.p) / x.q for x in place.values()]
        value, *slopes = sympy.lambdify([X, Y], [function, function.diff(X), function.diff(Y)], "mpmath")(*numbers)
        slope = mpmath.log(mpmath.norm(slopes)) / mpmath.log(abs(value))
    assert float(slope) == pytest.approx(found.theta.value, abs=0.005)
    assert found.theta.value > 0.83


@pytest.mark.parametrize(
    "formula", ["exp(-1/abs(x))", "1 - x*exp(-1/x^2)", "where(x > 0, exp(-1/x), 0)", "exp(-1/(x^2 + y^2))"]
)
def test_flat_functions_have_none(formula):
    found = bc.lojasiewicz(formula)
    assert (found.theta, found.evidence) == (None, "exact")


@pytest.mark.parametrize(
    "formula",
    [
        "x^4*sin(1/x)",
        "x^2*log(abs(x))",
        "sqrt(x)",
        "where(x > 0, 1, 0)",
        "exp(-1/x^2) - exp(-1/x^2)",
        "y - exp(-1/x^2)",
        "abs(x) + y^2",
        "x^4 + (sin(1)^2 + cos(1)^2 - 1)*x^2",
        "9^9^9*x",
        "x^(10^9)",
        "exp(exp(exp(exp(x + 5))))",
        "(1 + 1e-18)^(1e20 + x)",
        "(a + b + c + d + e + f + g + h + i + j + k + l)^40",
    ],
)
def test_it_says_when_it_cannot_tell(formula):
    found = bc.lojasiewicz(formula)
    assert (found.evidence, found.theta.value, found.theta.high) == ("unknown", None, None)


@pytest.mark.parametrize(
    "formula", ["tan(x)*exp(x)", "atan(x^2)/cosh(x)", "log(1 + exp(x))", "x^x", "tanh(x) + sinh(x)*x^(-2/3)"]
)
def test_series_agree_with_numerical_derivatives(formula):
    series = expand(tree_of(formula), {X: sympy.Rational(1, 2)}, Ring(Exact(1e8), 1, 4))
    wanted = mpmath.taylor(sympy.lambdify(X, by_cases(tree_of(formula)), "mpmath"), 0.5, 3)
    assert [float(series.terms[n,]) for n in range(4)] == pytest.approx([float(c) for c in wanted])


@pytest.mark.parametrize(
    ("formula", "at"),
    [("x^4", [0]), ("sin(x) - x", [0]), ("exp(x)", [1]), ("x + y^2", [0, 0]), ("x*y + x^3 + 1 - cos(y)", [0, 0])],
)
def test_a_proved_constant_holds_on_its_cube_and_is_not_far_off(formula, at):
    found, function, variables = bc.lojasiewicz(formula, at), by_cases(tree_of(formula)), [X, Y][: len(at)]
    evaluate = sympy.lambdify(variables, [function, sympy.sqrt(sum(function.diff(x) ** 2 for x in variables))])
    offsets = found.constant.radius * np.random.default_rng(0).uniform(-1, 1, (2000, len(at)))
    values, slopes = evaluate(*(at + offsets).T)
    least = (slopes / np.abs(values - evaluate(*at)[0]) ** found.theta.value).min()
    assert found.constant.evidence == "exact"
    assert least / 3 < found.constant.value <= least * (1 + 1e-9)


def test_a_sampled_constant_is_an_estimate():
    constant = bc.lojasiewicz("x^2*y^2").constant  # the ratio is least where |x| = |y|
    assert (constant.value, constant.evidence) == (pytest.approx(8**0.5, rel=0.01), "estimate")


@pytest.mark.parametrize(
    ("formula", "at", "message"),
    [
        ("x*y", [0, 0, 0], "the variables are x, y"),
        ("3", 0, "0 variables"),
        ("x > 0", 0, "not a condition"),
        ("open(x)", 0, "unknown function"),
        ("x" + " + x" * 600, 0, "the limit is 2,000"),
        ("x", "y", "unknown name"),
    ],
    ids=range(6),
)
def test_bad_input(formula, at, message):
    with pytest.raises(bc.BoundcheckError, match=message):
        bc.lojasiewicz(formula, at)
