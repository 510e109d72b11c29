"""Decaying steps and the other variants of SGD, against a plain statement of the step."""

import math
from fractions import Fraction

import numpy as np
import pytest
from known import contains, double_well, two_curvatures

import boundcheck as bc
from boundcheck.claims.vocabulary import VARIANTS
from boundcheck.search.working import working

HESSIANS = np.array([[[2, 1], [1, 1]], [[1, 0], [0, 3]], [[1, -1], [-1, 2]]])
CENTERS = np.array([[0, 1], [2, 0], [-1, -1]])
SETTINGS = [
    {"eta": "1/(k + 2)"},
    {"eta": "0.4*k^-0.7", "batch": "k/4"},
    {"batch": 2, "replacement": True},
    {"batch": "k", "replacement": True},
    {"probabilities": [0.6, 0.1, 0.3]},
    {"probabilities": [0.6, 0.1, 0.3], "batch": 2},
    {"noise": 0.7},
    {"noise": "k^(1/4)", "eta": "1/(k + 2)", "noise_moments": 6},
    {"w0_spread": 2},
    {"momentum": 0.6},
    {"momentum": 0.5, "noise": 1, "w0_spread": 1, "probabilities": [0.2, 0.2, 0.6]},
]


def quadratics(**run):
    return bc.Quadratic(HESSIANS, CENTERS, **{"eta": 0.2, "w0": [1, 2], "v0": [0, 0]} | run)


def plain_run(settings, steps, chains=20_000):
    """w, v and the mean of w."""
    random, p = np.random.default_rng(0), settings.get("noise_moments")

    def at(key, k, default):
        value = settings.get(key, default)
        return eval(value.replace("^", "**"), {"k": k}) if isinstance(value, str) else value

    x = np.array([[1, 2] + settings.get("w0_spread", 0) * random.uniform(-1, 1, (chains, 2)), np.zeros((chains, 2))])
    velocity, total = 0 * x, 0
    for k in range(1, steps + 1):
        size = math.ceil(at("batch", k, 1))
        if settings.get("replacement") or "probabilities" in settings:
            picks = random.choice(3, (chains, size), p=settings.get("probabilities"))
        else:
            picks = random.random((chains, 3)).argsort(axis=1)[:, :size]
        gradient = np.einsum("cjab,scjb->sca", HESSIANS[picks], x[:, :, None] - CENTERS[picks]) / picks.shape[1]
        u, normal = random.random((chains, 2)), random.normal(size=(chains, 2))
        noise = at("noise", k, 0) * (np.sign(normal) * (u * (1 - np.log(u)) ** 2) ** (-1 / p) if p else normal)
        velocity = settings.get("momentum", 0) * velocity - at("eta", k, 0.2) * (gradient + noise)
        x, total = x + velocity, total + x[0]
    return x[0], x[1], total / steps


def measured(term, problem, method, k=None):
    claim = bc.Claim(f"E({term}) <= 1e9", assume=[f"k == {k}"] * bool(k), allows=VARIANTS)
    return bc.verify(claim, problem.replace(steps=k), method=method, budget=0.02).measured


def assert_agree(term, problem, samples, k=None):
    exact, sampled = (measured(term, problem, method, k) for method in ("exact", "monte-carlo"))
    assert exact.high - exact.low < 1e-8
    assert abs(exact.value - samples.mean()) <= 4.5 * samples.std() / np.sqrt(len(samples)) + 1e-9
    assert sampled.low <= exact.value <= (sampled.high or np.inf)
    assert sampled.value == pytest.approx(exact.value, rel=0.04)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_moments_and_sampling_agree_with_a_plain_run(settings):
    w, v, mean = plain_run(settings, 9)
    for term, points in [("w", w), ("w - v", w - v), ("avg(w)", mean)]:
        assert_agree(f"norm({term})^2", quadratics(**settings), (points**2).sum(axis=1), 9)


@pytest.mark.parametrize("settings", [s for s in SETTINGS if not quadratics(**s).method.varying], ids=str)
def test_stationary_laws_agree_with_a_plain_run(settings):
    assert_agree("norm(w_inf)^2", quadratics(**settings), (plain_run(settings, 60, 8000)[0] ** 2).sum(axis=1))


@pytest.mark.slow
def test_steps_of_one_over_k_give_the_running_mean_exactly():
    problem = bc.Quadratic([1, 1], [0, 1], eta="1/k", w0=7, steps=30)
    assert bc.verify(bc.Claim("E(norm(w - w_star)^2) == 1/(4*k)"), problem).verdict == "holds"
    assert contains(measured("norm(w - w_star)^2", problem, "exact", 100_003), 1 / 400_012)
    harmonic = sum(Fraction(1, 4 * j) for j in range(1, 300))
    assert contains(measured("avg(norm(w - w_star)^2)", problem, "exact", 300), float((harmonic + 6.5**2) / 300))


@pytest.mark.slow
def test_averaging_reaches_the_rate_that_the_iterate_misses():
    problem = bc.Quadratic([1, 1], [0, 1], eta="k^(-2/3)", w0=0.5)
    last, mean = (measured(f"norm({x} - w_star)^2", problem, "exact", 50_000).value for x in ("w", "avg(w)"))
    assert mean * 50_000 == pytest.approx(1 / 4, rel=0.05) and last > 15 * mean


def test_paths_are_listed_under_a_decaying_step():
    x = np.array([0.1])
    for k in range(1, 7):
        x = np.concatenate([x - (x**3 - x + tilt) / (k + 3) for tilt in (0.2, -0.2)])
    found = measured("F(w)", double_well(eta="1/(k + 3)", w0=0.1), "exact", 6)
    assert (found.low, found.high) == pytest.approx([((1 - x * x) ** 2 / 4).mean()] * 2)


@pytest.mark.parametrize("settings", [s for s in SETTINGS if s != {"batch": 2, "replacement": True}], ids=str)
def test_no_theorem_applies_to_a_variant_that_it_does_not_allow(settings):
    results = bc.verify_all(None, quadratics(**settings))
    applied = {result.claim for result in results if result.verdict != "not-applicable"}
    assert applied <= {"ifs-dimension", "jacobian-dimension", "average-contraction"}
    assert "violated" not in {result.verdict for result in results}
    assert "allows" in str(next(result for result in results if result.claim == "handbook-distance").unmet[0])


@pytest.mark.slow
def test_replacement_changes_the_noise_and_keeps_the_theorems():
    problem = quadratics(batch=2, replacement=True, eta=0.1)
    assert float(problem.sigma / problem.replace(replacement=False).sigma) == pytest.approx(math.sqrt(2))
    verdicts = {result.claim: result.verdict for result in bc.verify_all(None, problem)}
    assert (verdicts["handbook-distance"], verdicts["batch-variance"]) == ("holds", "not-applicable")
    assert "violated" not in verdicts.values()


def test_a_condition_on_the_step_must_hold_at_every_earlier_step():
    claim = bc.Claim("E(norm(w - w_star)^2) <= 0", assume=["eta <= 1/10"])
    result = bc.verify(claim, two_curvatures(eta="1/(2*k)"))
    assert result.verdict == "not-applicable" and "at k = 1, eta = 0.5" in str(result.unmet[0])
    spike = two_curvatures(eta="where(k == 333, 1, 1/(k + 10))", steps=1000)
    assert bc.verify(claim.changed(assume=["eta <= 1/10", "k > 400"]), spike).verdict == "not-applicable"
    assert bc.verify(claim.changed(assume=["eta <= 1/10", "k > 200"]), spike).at["k"] < 333
    pinned = claim.changed(assume=["eta == 2/(mu*(k + 5))", "k == 50"])
    assert bc.verify(pinned, two_curvatures(eta="1/(k + 5)")).verdict == "violated"
    assert bc.verify(pinned, two_curvatures(eta="where(k == 7, 1/9, 1/(k + 5))")).verdict == "not-applicable"


def test_names_that_follow_the_step():
    problem = quadratics(eta="1/k", batch="k/2", noise="k^2")
    for name, k, value in [
        ("eta_sum", 3, 11 / 6),
        ("eta_square_sum", 10**5, np.pi**2 / 6 - 1e-5),
        ("batch", 3, 2),
        ("batch", 99, 3),
        ("noise_scale", 4, 16),
    ]:
        assert bc.calc(bc.Claim(f"0 <= {name}", allows=VARIANTS), problem, k=k).value == pytest.approx(value)
    assert bc.calc(bc.Claim("0 <= eta_sum"), two_curvatures(), k=8).exact == "2"


def test_a_varying_step_has_no_stationary_law():
    result = bc.verify(bc.Claim("E(norm(w_inf)) <= 0", allows=VARIANTS), two_curvatures(eta="1/(k + 9)"))
    assert result.verdict == "not-applicable" and "no stationary law" in str(result.unmet[0])


def test_unbounded_noise_leaves_no_range():
    claim = bc.Claim("P(norm(w) > 1e6) <= 0", allows=["noise"])
    assert bc.verify(claim, two_curvatures(noise=1, steps=3), budget=0.01).verdict == "not-refuted"
    assert bc.verify(claim, two_curvatures(steps=3)).verdict == "holds"


def test_a_claim_sets_its_schedule_from_its_constants():
    claim = bc.Claim("E(norm(w - w_star)^2) == sigma^2/(mu^2*k)", schedule="1/(mu*k)")
    assert bc.verify(claim, bc.Quadratic([3, 3], [0, 1], eta=99, steps=20)).verdict == "holds"
    assert bc.verify(claim, two_curvatures(steps=20)).verdict == "violated"
    assert bc.verify(claim, double_well()).verdict == "not-applicable"


def test_bottou_s_bound_against_a_plain_run():
    problem = quadratics(parameters={"margin": 2, "first": 1}, steps=40)
    result = bc.verify("bottou-decaying", problem.replace(parameters={"margin": 2, "first": 0.9}))
    names = {name.name: name.value for name in result.names}
    w = plain_run({"eta": f"{names['beta']}/({names['a']} + k)"}, result.at["k"])[0]
    gaps = problem.losses.loss(w) - float(problem.F_star)
    assert result.verdict == "holds" and result.measured.value == pytest.approx(gaps.mean(), rel=0.03)
    given = {"beta": 1, "a": 9, "L": 2, "mu": 2, "growth_A": 3, "growth_B": 1, "k": 10}
    assert bc.calc("bottou-decaying", two_curvatures(w0=0.75), **given).exact == "3/20"


@pytest.mark.parametrize(
    "claim",
    [
        bc.Claim(
            "E(norm(w - w_star)^2) <= (norm(w0 - w_star)^2 + sigma^2/mu^2)/k",
            assume=["min(beta_i) > 0"],
            schedule="1/(L*k)",
        ),
        bc.load_claim("handbook-distance").changed(allows=["varying-step"]),
        bc.load_claim("handbook-distance").changed(allows=["noise"]),
        bc.load_claim("handbook-distance").changed(allows=["random-start"]),
        bc.load_claim("handbook-distance").changed(allows=["momentum"]),
        bc.load_claim("stationary-mean").changed(allows=["probabilities"]),
        bc.load_claim("batch-variance").changed(allows=["replacement"]),
    ],
    ids=lambda claim: "-".join(claim.allows) or "schedule",
)
@pytest.mark.slow
def test_the_search_breaks_a_bound_that_claims_too_much(claim):
    found = bc.falsify(claim, seconds=100, rounds=60, diagnose=False)
    assert found.verdict == "violated" and set(claim.allows) <= found.counterexample.variants
    assert working(claim, found.counterexample, found.result)[-1].heading == "So the claim fails"


@pytest.mark.slow
def test_the_search_spares_a_true_bound_for_any_steps():
    claim = bc.Claim(
        "E(norm(w - w_star)^2) <= exp(-mu*eta_sum)*norm(w0 - w_star)^2 + 2*sigma^2*eta_square_sum",
        assume=["min(beta_i) >= 0", "mu > 0", "eta <= 1/(2*max(alpha_i))"],
    )
    found = bc.falsify(claim, seconds=100, rounds=1)
    assert found.verdict == "not-refuted" and found.problems_tried > 500


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"probabilities": [0.5, 0.6, 0]}, "add up to 1.1"),
        ({"probabilities": [0.5, 0.5]}, "each of the 3"),
        ({"probabilities": [0.5, 0.25, 0.25], "batch": 2, "replacement": False}, "cannot be false"),
        ({"momentum": 1}, "below 1"),
        ({"noise_moments": 3}, "needs noise"),
        ({"noise": 1, "noise_moments": 1}, "above 1"),
        ({"noise": -1}, "negative"),
        ({"eta": "1/(k - 3)"}, "k = 1"),
        ({"batch": 4}, "only 3 samples"),
    ],
)
def test_bad_settings_name_their_cause(settings, words):
    with pytest.raises(bc.BoundcheckError, match=words):
        bc.simulate(quadratics(**settings), chains=1, steps=5)


def test_a_claim_s_own_names_win_over_those_of_the_variants():
    claim = bc.Claim("E(norm(w)) <= 2 + momentum + epsilon", parameters={"momentum": [1, 2], "epsilon": [0, 1]})
    assert bc.verify(claim, two_curvatures(steps=3)).bound.value == 3


@pytest.mark.parametrize("settings", [{"batch": "2^floor(log(k)/log(2))"}, {"eta": "1/2^(2 + floor(log(k)/log(2)))"}])
def test_a_setting_that_cannot_be_told_at_some_step_is_not_guessed(settings):
    with pytest.raises(bc.BoundcheckError, match="cannot be told at k = 2"):
        bc.simulate(quadratics(**settings), steps=4)
    nudged = {key: text.replace("log(2))", "log(2) + 1e-9)") for key, text in settings.items()}
    assert np.isfinite(bc.simulate(quadratics(**nudged), steps=4).w).all()


def test_the_mean_drop_to_a_batch_s_minimum_is_unweighted():
    problem = bc.Quadratic([1] * 100, [10] + [0] * 99, eta="1/4", probabilities=["1/2"] + ["1/198"] * 99)
    assert bc.calc(bc.Claim("0 <= delta_star", allows=VARIANTS), problem).value == pytest.approx(0.495)


def test_unequal_probabilities_with_a_growing_batch():
    problem = two_curvatures(v0=1, steps=3, probabilities=["1/4", "3/4"], batch="k")
    assert bc.verify(bc.Claim("W1(w, v) <= 1", allows=VARIANTS), problem).verdict == "holds"


def test_schedules_at_the_edge_of_what_floats_can_follow():
    assert bc.simulate(quadratics(batch="2^k", eta="1/binomial(k + 2, 2)"), chains=2, steps=400).w.shape == (2, 2)
    ending = two_curvatures(eta="sqrt(1 - k/60)/4", steps=50)
    total = sum(math.sqrt(1 - k / 60) / 4 for k in range(1, 51))
    assert bc.calc(bc.Claim("0 <= eta_sum"), ending, k=50).value == pytest.approx(total)
    result = bc.verify(bc.Claim("t <= 2", parameters={"t": ["eta", 1]}), ending)
    assert result.verdict == "not-applicable" and "cannot bound the parameter t" in str(result.unmet[0])
