import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import boundcheck as bc
from boundcheck.problems.files import problem_text

NAMES = {"m": "min(beta_i)", "M": "max(alpha_i)", "R": "norm(w0 - w_star)"}
DISTANCE = "E(norm(w - w_star)^2)"


def attack(claim, rounds=12, **options):
    """Ended by its rounds and never by the clock, so that a slow machine finds the same."""
    return bc.falsify(claim, **{"seconds": 300, "rounds": rounds, "diagnose": False, **options})


def replayed(claim, found, tmp_path):
    (tmp_path / "found.toml").write_text(problem_text(found.counterexample))
    return bc.verify(claim, tmp_path / "found.toml", seed=7).verdict


def lowered(name):
    claim = bc.load_claim(name)
    left, right = claim.comparison.text.split(" <= ", 1)
    return claim.changed(claim=f"{left} <= 0.999*({right})")


@pytest.mark.parametrize("name", ["one-step", "stationary-error-sharp", "w1-contraction-sharp", "batch-variance"])
def test_a_tight_bound_lowered_by_a_thousandth_is_caught(name, tmp_path):
    found = attack(lowered(name))
    assert found.verdict == "violated" == replayed(lowered(name), found, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["one-step", "stationary-error-sharp", "batch-variance", "needell-distance"])
@pytest.mark.parametrize("seed", [1, 2])
def test_a_tight_true_bound_raises_no_alarm_and_is_reported_tight(name, seed):
    found = attack(name, rounds=2, seed=seed)
    assert (found.verdict, found.counterexample) == ("not-refuted", None) and found.problems_tried > 1000
    assert 0.999 < found.worst_ratio <= 1 + 1e-9
    assert bc.verify(name, found.worst_problem).ratio == pytest.approx(found.worst_ratio, rel=1e-5)


@pytest.mark.slow
def test_the_search_climbs_to_a_worst_case_that_only_the_plane_has():
    """The closed form is that of the one-step theorem, at L = 1, mu = 1/10, eta = 1, sigma = 1 and R = 1."""
    claim = bc.Claim(
        f"{DISTANCE} <= 3", assume=["M <= 1", "m >= 1/10", "eta == 1", "sigma <= 1", "R <= 1", "k == 1"], let=NAMES
    )
    assert attack(claim, rounds=4).result.measured.value == pytest.approx((0.45 + math.hypot(0.45, 1)) ** 2, rel=1e-3)


def test_a_claim_true_of_every_quadratic_falls_to_a_kink(tmp_path):
    let = {"rho": "mean(max(abs(1 - eta*alpha_i), abs(1 - eta*beta_i))^2)"}
    claim = bc.Claim("E(norm(w_inf - w_star)^2) <= eta^2*sigma^2/(1 - rho)", assume=["quadratic", "rho < 1"], let=let)
    assert attack(claim, rounds=2).verdict == "not-refuted"
    found = attack(claim, without=["quadratic"])
    assert found.counterexample.kind == "symbolic" and replayed(found.claim, found, tmp_path) == "violated"


def test_a_counterexample_is_small_and_in_small_fractions():
    found = attack("stationary-error-printed")
    problem = found.counterexample
    assert (problem.n_data, problem.d, found.result.evidence) == (2, 1, "exact")
    assert all(
        getattr(x, "denominator", 1) <= 10
        for key in ("hessians", "centers", "eta")
        for x in np.ravel(problem.settings[key])
    )


@pytest.mark.parametrize(
    "assume",
    [
        ["sigma == 0", "n_data >= 2", "batch == 1"],
        ["batch == n_data", "n_data == 3"],
        ["eta == 1/L"],
        ["1.9999/L < eta < 2/L"],
        ["0.9 < mean((1 - eta*alpha_i)^2) < 0.9001"],
        ["L == 7", "mu == 1/3", "R == 5"],
        ["sigma == 3/2", "M == 2"],
        ["min(beta_i) == 0", "mu > 0"],
        ["min(beta_i) < 0", "mu > 0"],
        ["mu >= 10^4"],
        ["L > 500*mu", "mu > 0"],
        ["d == 5", "n_data == 2"],
        ["n_data >= 8", "batch == 7"],
        ["k == 40"],
        ["logistic", "l2 == 2"],
        ["ridge", "x_max <= 1/100"],
        ["separable", "not quadratic", "mu < 0"],
    ],
    ids=" and ".join,
)
@pytest.mark.slow
def test_awkward_hypotheses_are_met_by_construction(assume, tmp_path):
    claim = bc.Claim(f"{DISTANCE} <= -1", assume=assume, let=NAMES)
    found = attack(claim, rounds=0)
    assert found.verdict == "violated" == replayed(claim, found, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("assume", "words"),
    [
        (["mu > 0", "eta > 1/mu", "eta < 1/L"], "at once"),
        (["mu > 0", "mu > L"], "met: mu > L"),
        (["n_data >= 1000"], "sizes"),
    ],
)
def test_hypotheses_that_nothing_meets_are_named_and_nothing_passes(assume, words):
    found = attack(bc.Claim(f"{DISTANCE} <= 0", assume=assume), rounds=2)
    assert (found.verdict, found.problems_tried) == ("not-applicable", 0) and words in found.notes[-1]


def test_a_free_parameter_is_searched_and_replayed(tmp_path):
    """Young's inequality needs 1 + 1/t, which is less than 3 only for t above 1/2."""
    text = f"{DISTANCE} <= (1 + t)*(1 - eta*m)^2*R^2 + 3*eta^2*sigma^2"
    assume = ["m > 0", "eta <= 1/M", "k == 1"]
    assert (
        attack(bc.Claim(text, assume=assume, let=NAMES, parameters={"t": ["1/2", 2]}), rounds=2).verdict
        == "not-refuted"
    )
    claim = bc.Claim(text.replace("3*", ""), assume=assume, let=NAMES, parameters={"t": [0, "eta*M/100"]})
    found = attack(claim)
    assert "t" in found.counterexample.parameters and replayed(claim, found, tmp_path) == "violated"


@pytest.mark.slow
def test_a_lower_bound_and_a_claim_on_each_absorbing_set():
    assert (
        attack(bc.Claim(f"{DISTANCE} >= (1 - eta*mu)^(2*k)*R^2", assume=["m > 0", "eta < 1/M"], let=NAMES)).verdict
        == "violated"
    )
    assert attack(bc.Claim("E(F(w_inf) - F_star) <= eta*sigma^2/5", each="absorbing-set")).verdict == "violated"


@pytest.mark.slow
def test_a_lost_factor_is_told_from_a_shifted_index():
    halved = bc.Claim(
        f"{DISTANCE} <= (1 - eta*mu)^(2*k)*R^2/2", assume=["batch == n_data", "mu > 0", "eta <= 1/L"], let=NAMES
    )
    repair = attack(halved, diagnose=True).repair
    assert repair.factor == pytest.approx(2, rel=1e-3) and repair.shift == 0
    early = halved.changed(claim=f"{DISTANCE} <= (1 - eta*mu)^(2*(k + 1))*R^2")
    repair = attack(early, diagnose=True).repair
    assert (repair.factor, repair.shift) == (math.inf, -1)


@pytest.mark.slow
def test_a_custom_estimator_is_searched():
    def moved(problem, k, chains, seed):
        return (
            np.abs(bc.simulate(problem, chains=chains, steps=k, seed=seed).w - problem.w0.tolist())
            .max(axis=1)
            .clip(0, 1)
        )

    claim = bc.Claim("moved <= 1/100", estimators={"moved": bc.Estimator(moved, 0, 1)}, assume=["eta < 1/max(alpha_i)"])
    assert attack(claim).verdict == "violated"


@pytest.mark.slow
def test_a_seed_repeats_the_search():
    first, second = (attack("handbook-averaged", rounds=1, seed=3) for _ in range(2))
    assert first.as_dict() == second.as_dict()


def test_an_unknown_hypothesis_cannot_be_dropped():
    with pytest.raises(bc.BoundcheckError, match="Did you mean 'mu > 0'"):
        attack("needell-distance", without=["mu >= 0"])
    assert attack("needell-distance", without=["3"]).verdict == "violated"


@settings(max_examples=2)
@given(st.integers(0, 9))
def test_a_search_runs_inside_a_property_test(seed):
    assert attack(bc.Claim(f"{DISTANCE} <= -1"), seed=seed).verdict == "violated"


@pytest.mark.slow
def test_a_search_leaves_nothing_in_the_folder(tmp_path):
    program = "import boundcheck as bc; assert bc.falsify(bc.Claim('L <= 1'), diagnose=False).counterexample"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert list(tmp_path.iterdir()) == []
