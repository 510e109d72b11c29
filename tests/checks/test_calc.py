import math

import mpmath
import pytest
from known import double_well, noncommuting, two_curvatures

import boundcheck as bc

GIVEN = {"eta": "1/4", "alpha_i": [1, 3], "beta_i": [1, 3], "sigma": "3/4"}


def test_a_rational_bound_is_exact():
    assert bc.calc("stationary-error", **GIVEN).exact == bc.calc("stationary-error", two_curvatures()).exact == "27/64"


def test_many_digits_are_right():
    found = bc.calc("stationary-distance", digits=300, eta="1/4", alpha_i=[2, 3], beta_i=[1, 1], sigma=1)
    with mpmath.workdps(320):
        truth = 0.25 / (1 - (mpmath.sqrt(0.625) + mpmath.sqrt(0.6875)) / 2)
        assert abs(mpmath.mpf(found.digits) - truth) < 1e-299


def test_precision_is_raised_where_terms_cancel():
    found = bc.calc("stationary-distance", eta="1e-200", alpha_i=2, beta_i=1, sigma=1)
    assert found.value == pytest.approx(1) and found.digits == "1.00000000000000"


def test_a_billion_samples():
    found = bc.calc("logistic-dimension", n_data=10**9, batch=1024, eta=1e-10, l2=1e-10, x_max=1)
    log_maps = sum(math.log((10**9 - j) / (j + 1)) for j in range(1024))
    assert found.value == pytest.approx(log_maps * 1e20, rel=1e-12)
    assert [hypothesis.status for hypothesis in found.hypotheses] == ["assumed", "true", "true"]


def test_a_let_name_may_be_given_directly():
    found = bc.calc("stationary-distance", eta=0.1, sigma=2, rate=0.5)
    assert found.value == 0.4 and {hypothesis.status for hypothesis in found.hypotheses} == {"assumed"}


def test_a_failed_hypothesis_gives_no_value():
    found = bc.calc("stationary-error", **GIVEN | {"eta": "3/4"})
    assert found.value is None and [hypothesis.text for hypothesis in found.unmet] == ["eta < 2/max(alpha_i)"]


def test_a_setting_given_beside_a_problem_changes_the_constants_that_depend_on_it():
    assert bc.calc("stationary-error", noncommuting(), batch=2) == bc.calc("stationary-error", noncommuting(batch=2))


def test_a_claim_on_each_set_agrees_with_verify():
    found = bc.calc("local-error", double_well())
    assert found.value == pytest.approx(bc.verify("local-error", double_well()).bound.value) and found.set
    assert bc.calc("local-error", noncommuting()).unmet


@pytest.mark.parametrize(
    ("claim", "given", "message"),
    [
        ("stationary-error", {"eta": 0.1, "alpha_i": 1, "beta_i": 1}, "needs sigma"),
        ("stationary-error", GIVEN | {"sigmaa": 1}, "Did you mean 'sigma'"),
        ("stationary-error", GIVEN | {"alpha_i": [3, 3, 3]}, "one length"),
        ("stationary-error", GIVEN | {"beta_i": [2, 3]}, "beta_i <= alpha_i"),
        ("stationary-error", GIVEN | {"eta": -1}, "eta > 0"),
        ("stationary-error", GIVEN | {"sigma": [1, 2]}, "sigma must be a number"),
        ("stationary-error", GIVEN | {"digits": 5000}, "limit is 1000"),
        ("stationary-error-printed", GIVEN | {"eta": "2/3"}, "denominator is 0"),
        ("logistic-dimension", {"n_data": 5, "batch": 6, "eta": 1, "l2": 1}, "batch <= n_data"),
    ],
)
def test_bad_values(claim, given, message):
    with pytest.raises(bc.BoundcheckError, match=message):
        bc.calc(claim, **given)


def test_one_entry_stands_for_every_batch_or_every_sample():
    total = bc.Claim("L <= sum(alpha_j) + 100*sum(alpha_i)")
    assert bc.calc(total, alpha_j=2, alpha_i=1, n_data=4, batch=2).value == 608
    assert bc.calc(total, noncommuting(), alpha_j=2, alpha_i=1).value == 306


@pytest.mark.parametrize(
    ("bound", "given", "message"),
    [
        ("W1(w, v)", {"k": 1}, "v0="),
        ("E(F(w))", {}, "k="),
        ("E(F(avg(w)))", {"k": 0}, "no steps"),
        ("F(w_star)", {"w_star": [1, 2]}, "length"),
    ],
)
def test_a_measured_bound_says_what_it_lacks(bound, given, message):
    with pytest.raises(bc.BoundcheckError, match=message):
        bc.calc(bc.Claim(f"L <= {bound}"), two_curvatures(), **given)
