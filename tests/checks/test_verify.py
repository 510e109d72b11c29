import json

import numpy as np
import pytest
from known import EXAMPLES, double_well, noncommuting, two_curvatures

import boundcheck as bc
from boundcheck.estimators.quantity import Quantity


@pytest.mark.parametrize(
    ("comparison", "verdict"),
    [
        ("<= 9/176", "holds"),
        ("< 9/176", "violated"),
        (">= 9/176", "holds"),
        ("> 9/176", "violated"),
        ("== 9/176", "holds"),
        ("<= 9/176 - 1e-40", "violated"),
        ("<= exp(log(9/176))", "not-refuted"),
        ("<= 1/(eta - 1/4)", "not-refuted"),
    ],
)
def test_a_verdict_needs_the_enclosures_to_show_it(comparison, verdict):
    assert bc.verify(bc.Claim(f"E(F(w_inf) - F_star) {comparison}"), two_curvatures()).verdict == verdict


def test_a_result_gives_its_numbers_hypotheses_and_names():
    result = bc.verify("stationary-error", two_curvatures())
    assert (result.measured.value, result.bound.value) == (9 / 176, 27 / 64)
    assert result.ratio == pytest.approx(4 / 33) and not result.vacuous
    assert str(result.hypotheses[1]) == "eta < 2/max(alpha_i) is true: eta = 0.25, 2/max(alpha_i) = 0.666667"
    assert {name.name: name.value for name in result.names}["gamma_i"] == [9 / 16, 1 / 16]


@pytest.mark.parametrize(
    ("assume", "problem", "status", "words"),
    [
        (["eta < 2/max(alpha_i)"], two_curvatures(eta="2/3"), "false", "eta = 0.666667"),
        (["beta_i >= 2"], two_curvatures(), "false", "beta_i = (1, 3)"),
        (["exp(log(eta)) <= 1/4"], two_curvatures(), "undecided", "0.25"),
        (["l2 > 0"], two_curvatures(), "undecided", "only ridge and logistic"),
        (["k > 200"], two_curvatures(), "false", "k = 100"),
        ([], two_curvatures(eta="1/k"), "undecided", "varies"),
        ([], bc.Quadratic([1, -3], [0, 1], eta=0.1), "undecided", "no minimum"),
    ],
)
def test_a_false_claim_is_not_violated_unless_every_hypothesis_is_shown(assume, problem, status, words):
    result = bc.verify(bc.Claim("E(norm(w - w_star)) <= -1", assume=assume), problem)
    assert result.verdict == "not-applicable" and result.unmet[0].status == status and words in result.unmet[0].numbers


def test_the_worst_step_is_reported_and_the_range_stated():
    late = bc.verify(bc.Claim("E(norm(w - w_star)^2) <= 0.9^k"), two_curvatures(steps=60))
    assert (late.verdict, late.at) == ("violated", {"k": 60}) and "k from 1 to 60." in late.notes[0]
    early = bc.verify(bc.Claim("E(norm(w - w_star)^2) <= 1", assume=["k >= 3"]), two_curvatures(steps=5000))
    assert (early.verdict, early.at) == ("holds", {"k": 3}) and "k from 3 to 5000, on a grid" in early.notes[0]


def test_default_second_starts_find_the_expanding_direction():
    problem = bc.Quadratic([np.eye(6), np.diag([1, 1, 1, 1, 1, 7])], np.zeros((2, 6)), eta="2/5")
    result = bc.verify("average-contraction-printed", problem)
    assert result.verdict == "violated" and np.abs(result.at["v0"]).tolist() == [0, 0, 0, 0, 0, 1]


def test_a_claim_on_each_set_gives_a_result_for_each():
    left, right = bc.verify_all(["local-error"], double_well())
    assert left.at["box"][0][1] < 0 < right.at["box"][0][0] and right.vacuous and right.verdict == "holds"
    largest_gap = (1 - 0.878885066249973**2) ** 2 / 4
    for factor, vacuous in [(0.999, False), (1.001, True)]:
        claim = bc.Claim(f"E(F(w_inf) - F_star) <= {factor * largest_gap}", each="absorbing-set")
        assert bc.verify(claim, double_well()).vacuous == vacuous


def test_a_step_too_long_to_keep_the_set_makes_any_such_claim_inapplicable():
    result = bc.verify(bc.Claim("E(F(w_inf)) <= -1", each="absorbing-set"), double_well(eta="1/2"))
    assert result.verdict == "not-applicable"


def test_the_risk_of_a_command_is_shared_out_before_sampling(monkeypatch):
    risks = {}
    monkeypatch.setattr(
        Quantity, "__setattr__", lambda q, k, v: (vars(q).update({k: v}), risks.update({q: q.__dict__}))
    )
    claims = ["stationary-error", "w1-contraction", "average-contraction", bc.Claim("E(norm(w)) <= 9 + E(norm(v))")]
    bc.verify_all(claims, noncommuting(), method="monte-carlo", risk=0.01)
    assert sum(fields["risk"] for fields in risks.values()) == pytest.approx(0.01)


def test_every_theorem_that_applies_to_iris():
    results = {result.claim: result for result in bc.verify_all(None, EXAMPLES / "iris.toml")}
    assert results["local-error"].verdict == "not-applicable"
    assert results["logistic-dimension"].vacuous and results["logistic-dimension"].evidence == "exact"
    for name in ("average-contraction", "w1-contraction", "stationary-distance", "stationary-error"):
        assert results[name].verdict == "holds" and 0 < results[name].ratio < 1
    problem = bc.load_problem(EXAMPLES / "iris.toml")
    gaps = problem.losses.loss(bc.simulate(problem, chains=3000, steps=8000, seed=5).w) - float(problem.F_star)
    assert results["stationary-error"].measured.value == pytest.approx(gaps.mean(), abs=4 * gaps.std() / 3000**0.5)
    assert "NaN" not in json.dumps([result.as_dict() for result in results.values()], allow_nan=False)


@pytest.mark.parametrize("options", [{"risk": 0}, {"risk": 1}, {"seed": -1}, {"budget": 0}, {"method": "exactly"}])
def test_bad_options(options):
    with pytest.raises(bc.BoundcheckError, match=next(iter(options))):
        bc.verify("stationary-error", two_curvatures(), **options)
