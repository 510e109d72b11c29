import random

import pytest
import sympy

import boundcheck as bc
from boundcheck.claims.asymptotics import asymptotics
from boundcheck.claims.signs import Fact, Signs

LATE, SMALL = "k → ∞", "eta → 0"


def limit(which, bound, *assume, **keys):
    return asymptotics(bc.Claim(f"E(norm(w)) <= {bound}", assume=assume, **keys)).get(which)


@pytest.mark.parametrize(
    ("bound", "assume", "fate"),
    [
        ("(1 + eta*L)^k*R0 + eta", [], "grows like R0*(L*eta + 1)^k"),
        ("exp(eta*L*k)", [], "grows like exp(L*eta*k)"),
        ("(1 - eta*mu)^k + 1", ["mu < 0"], "grows like (-eta*mu + 1)^k"),
        ("(1 - eta*L)^k + 1", ["eta > 2/L"], "grows like (-L*eta + 1)^k"),
        ("(1 - eta*mu)^k + 1", ["mu > 0 and eta*L <= 1"], "tends to 1"),
        ("(1 + eta*mu)^k + 1", ["mu < 0", "eta < -1/mu"], "tends to 1"),
        ("(1 + eta*L)^(-k) + sigma", [], "tends to sigma"),
        ("exp(-eta*mu*k) + 1/k", ["mu > 0"], "tends to 0 like 1/k"),
        ("(1/2)^floor(k/3)", [], "tends to 0"),
        ("(1 - eta*mu)^k + 1", ["eta <= 1/L"], "tends to 1, if abs(-eta*mu + 1) < 1"),
        ("(1 - eta*mu)^k + 1", ["mu >= 0", "eta <= 1/L"], "tends to 1, if abs(-eta*mu + 1) < 1"),
        ("(1 - eta*L)^k + 1", ["eta <= 2/L"], "tends to 1, if abs(-L*eta + 1) < 1"),
        ("exp(-eta*mu*k)", [], "tends to 0, if eta*mu > 0"),
        ("log(k)/k", [], "tends to 0 like log(k)/k"),
        ("log(k)", [], "grows like log(k)"),
        ("1/log(k + 1)", [], "tends to 0 like 1/log(k)"),
        ("min(1/k, 1/sqrt(k))", [], "tends to 0 like 1/k"),
        ("where(k > 10, 1/k, 5)", [], "tends to 0 like 1/k"),
        ("(1 + 1/k)^k", [], "tends to e"),
    ],
)
def test_the_limit_in_k(bound, assume, fate):
    assert limit(LATE, bound, *assume, inputs={"R0": "a distance"}) == fate


@pytest.mark.parametrize(
    ("bound", "assume"),
    [
        ("(1 + eta*(L - mu))^k", []),
        ("(1 - eta*L)^k", ["eta*L >= 2"]),
        ("(1 - eta*mu)^k*(1 + eta*L)^k", ["mu > 0", "eta < 1/L"]),
        ("sigma*(1 + eta*L)^k", ["sigma == 0"]),
        *((bound, []) for bound in ("(-1)^k", "k/log(2^(-k))", "k*(1/2)^log(k)", "k^k/2^k", "cosh(k)/2^k", "sin(k)")),
        *((bound, []) for bound in ("eta_sum/k", "E(F(w)) + 1/k")),
        *(("1/k", [condition]) for condition in ("k <= 10", "1 == k", "eta <= 1/sqrt(k)")),
    ],
)
def test_no_limit_in_k_is_given_where_none_is_shown(bound, assume):
    assert limit(LATE, bound, *assume) is None


def test_a_parameter_has_the_sign_of_its_range():
    assert limit(LATE, "(1 + p)^k", parameters={"p": ["1/2", 1]}).startswith("grows")
    assert limit(LATE, "(1 + p)^k", parameters={"p": ["-1/2", "-1/4"]}).startswith("tends to 0")
    assert limit(LATE, "eta + 1/k", schedule="1/(k + 1)") is None


@pytest.mark.parametrize(
    ("bound", "assume", "fate"),
    [
        ("sigma*log(1/eta)", [], "grows like -sigma*log(eta)"),
        ("abs(mu) + eta", [], "tends to abs(mu)"),
        ("max(mu, L + eta)", [], "tends to L"),
        ("max(sigma, L + eta)", ["sigma > L"], "tends to sigma"),
        ("max(sigma, L + eta)", [], None),
        ("where(eta < mu, 1, 2)", [], None),
        ("eta", ["eta == 1/L"], None),
        ("norm(w0 - eta*grad(w0)) + eta", [], None),
    ],
)
def test_the_limit_in_the_step(bound, assume, fate):
    assert limit(SMALL, bound, *assume) == fate


def test_a_sign_that_is_shown_is_true_wherever_the_facts_are():
    draw, shown = random.Random(0), 0
    names = [*sympy.symbols("eta a", positive=True), sympy.Symbol("b", real=True)]
    monomials = [1, *names, names[0] * names[1], names[0] * names[2], 1 / names[1]]
    grid = [sympy.Rational(n, 2) for n in (-4, -1, 0, 1, 2, 6)]
    points = [dict(zip(names, (x, y, z), strict=True)) for x in grid[3:] for y in grid[3:] for z in grid]

    def formula():
        return sympy.S(sum(draw.choice([-2, -1, 1, 2]) * term for term in draw.sample(monomials, 2)))

    for _ in range(60):
        facts = [Fact(formula(), draw.choice([">", ">=", ">=", "=="])) for _ in range(2)]
        signs = Signs(facts, names[0])
        inside = [at for at in points if all(sympy.Rel(x.xreplace(at), 0, relation) for x, relation in facts)]
        for asked in (formula(), facts[0].margin, facts[0].margin + facts[1].margin):
            values = [asked.xreplace(at) for at in inside]
            if values and signs.is_nonnegative(asked):
                shown += 1
                assert min(values) > 0 if signs.is_positive(asked) else min(values) >= 0, (facts, asked)
    assert shown > 30
