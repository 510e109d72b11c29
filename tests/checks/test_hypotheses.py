"""What is assumed must be shown: at every earlier step, and never by taking "cannot tell" for "false"."""

import numpy as np
import pytest
from known import two_curvatures

import boundcheck as bc

SETTLES = bc.Claim("E(norm(w_inf - w_star)) <= 0.001")


@pytest.mark.parametrize(
    "problem",
    [
        bc.Quadratic([1, 3], [0, 0], eta=5, w0=1),
        bc.Quadratic([1, 1], [0, 0], eta=2, w0=1),
        bc.Symbolic(["x"], ["x^2/20 + sqrt(1 + x^2)", "x^2/20 + 2*sqrt(1 + x^2)"], eta=3, w0=1),
    ],
    ids=["diverges", "swings", "bounces"],
)
@pytest.mark.slow
def test_a_shared_fixed_point_that_the_chain_never_reaches(problem):
    assert np.abs(bc.simulate(problem, chains=50, steps=200).w).mean() > 0.5
    for claim in (
        SETTLES,
        bc.Claim("dim(w_inf) <= 0"),
        bc.Claim("E(norm(w_inf)) <= 1e300", assume=[SETTLES.comparison.text]),
    ):
        assert bc.verify(claim, problem, budget=0.02).verdict != "holds"
    assert bc.verify(bc.Claim("E(norm(w_inf - w_star)) >= 0.5"), problem, budget=0.02).verdict != "violated"


@pytest.mark.parametrize(
    "problem",
    [
        bc.Quadratic([1, 3], [0, 0], eta=0.9, w0=1),
        bc.Quadratic([np.diag([1, 0]), np.diag([0, 1])], np.zeros((2, 2)), eta=1.9, w0=1),
        bc.Symbolic(["x"], ["x^2 + 3*cos(x)/2", "x^2 - 3*cos(x)/2"], eta=0.1, w0=1),
    ],
    ids=["one map expands", "no map contracts", "no quadratic"],
)
def test_a_shared_fixed_point_that_it_does_reach(problem):
    assert np.abs(bc.simulate(problem, chains=50, steps=2000).w).max() < 1e-9
    result = bc.verify(SETTLES, problem)
    assert (result.verdict, result.evidence, result.measured.high) == ("holds", "exact", 0)


def halving(**run):
    """|w_k| = 4/2^k."""
    return bc.Quadratic([1], [0], **{"eta": "1/2", "w0": 4} | run)


@pytest.mark.parametrize(
    ("assume", "verdict", "words"),
    [
        ("E(norm(w)) <= 3", "not-applicable", "at k = 0, E(norm(w)) = 4"),
        ("k > 3 and E(norm(w)) <= 3", "not-applicable", "at k = 0"),
        ("k > 3 and E(norm(w)) <= 4", "violated", ""),
        ("E(norm(w)) <= 2/k", "violated", ""),
        ("E(avg(norm(w))) <= 3", "not-applicable", "at k = 1"),
    ],
)
def test_a_measured_hypothesis_must_hold_from_step_zero(assume, verdict, words):
    result = bc.verify(bc.Claim("E(norm(w)) <= 0", assume=[assume]), halving(steps=8))
    assert result.verdict == verdict and words in "".join(each.numbers for each in result.unmet)


def test_the_claim_ends_where_a_measured_hypothesis_first_fails():
    claim = bc.Claim("k <= 2", assume=["E(norm(w)) >= 1 or k >= 5"])
    result = bc.verify(claim, halving())
    assert result.verdict == "holds" and result.coverage.is_complete
    assert bc.calc(claim, halving(), k=2).value == 2 and bc.calc(claim, halving(), k=6).value is None


def test_a_bound_on_all_gradients_so_far_is_not_a_bound_on_the_last():
    """Karimi, Nutini and Schmidt's rate for decaying steps, which is true."""
    claim = bc.Claim(
        "E(F(w) - F_star) <= L*C^2/(2*k*mu_pl^2)",
        assume=["mu_pl > 0", "E(norm(grad(w))^2 + variance(w)) <= C^2"],
        schedule="(2*k - 1)/(2*mu_pl*k^2)",
        parameters={"C": [0, 100]},
    )
    problem = bc.Quadratic([1], [0], eta=1, w0=4, steps=6)
    assert bc.verify(claim, problem.replace(parameters={"C": 1})).verdict == "not-applicable"
    assert bc.verify(claim, problem).verdict == "holds"


def test_a_condition_on_k_beside_one_on_the_step_is_about_this_step_alone():
    claim = bc.Claim("E(norm(w)) <= 0", assume=["eta <= 1/10 and k > 5"])
    assert bc.verify(claim, two_curvatures(eta="1/(k + 10)", steps=9)).verdict == "violated"


@pytest.mark.parametrize(
    ("name", "hidden", "absent"),
    [("quadratic", "log(exp(x^2)) + y^2", "x^4 + y^2"), ("separable", "log(exp(x^2)*exp(y^4))", "(x*y)^2 + x^2")],
)
def test_a_property_that_a_formula_hides_is_not_denied(name, hidden, absent):
    claim = bc.Claim("eta <= 0", assume=[f"not {name}"])
    assert bc.verify(claim, bc.Symbolic(["x", "y"], [hidden], eta=0.1)).unmet[0].status == "undecided"
    assert bc.verify(claim, bc.Symbolic(["x", "y"], [absent], eta=0.1)).verdict == "violated"


def test_reasons_that_are_no_formulas_read_as_sentences():
    reasons = {
        each.claim: str(each.unmet[0]) for each in bc.verify_all(None, two_curvatures(momentum=0.5), method="exact")
    }
    assert reasons["bottou-decaying"] == "it sets its own step size, so it runs only when it is named"
    assert reasons["needell-distance"] == "the claim does not list momentum under allows"


def test_a_term_that_is_too_large_to_measure_stops_only_its_own_claim():
    problem = bc.Ridge(np.eye(300), np.ones(300), l2=1, eta=0.1, steps=1)
    results = bc.verify_all([bc.Claim("norm(E(w)) <= 1"), bc.Claim("eta <= 1")], problem)
    assert [each.verdict for each in results] == ["not-applicable", "holds"] and "256" in str(results[0].unmet[0])


def test_a_constant_cannot_equal_a_formula_in_k():
    claim = bc.Claim("E(norm(w)) <= 1", assume=["momentum == (k - 1)/(k + 1)"], allows=["momentum"])
    with pytest.raises(bc.BoundcheckError, match="momentum"):
        bc.verify(claim, two_curvatures())


def test_an_exponent_of_minus_infinity_is_shown():
    result = bc.verify(bc.Claim("lyapunov <= 0"), bc.Quadratic([1, 1], [0, 1], eta=1))
    assert result.measured.value == -np.inf and result.as_dict()["measured"]["infinite"] == "-inf"


def test_infinity_over_infinity_is_not_zero():
    assert bc.verify(bc.Claim("log(sigma)/log(2*sigma) <= 1/2"), halving()).verdict == "not-refuted"
    assert bc.verify(bc.Claim("sigma*log(sigma) + 1/log(sigma) == 0"), halving()).verdict == "holds"
