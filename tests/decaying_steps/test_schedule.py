import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import boundcheck as bc

GAMMAS = [Fraction(n, 12) for n in range(-1, 15)]
NOISES = list(itertools.product([Fraction(n, 4) for n in (-6, -2, -1, 0, 1, 2)], [1, Fraction(3, 2), 2, 3, 4]))


def as_printed(gamma, sigma, p):
    """The theorems in their published form. Any moment in (1, 2] up to p may serve for the values."""
    moments = [q for q in (Fraction(5, 4), Fraction(3, 2), 2) if q <= p]
    classical = Fraction(1, 2) < gamma <= 1
    return {
        "robbins_monro": classical,
        "values_converge": 0 < gamma <= 1 and any(q * (sigma - gamma) < -1 for q in moments),
        "iterates_converge": p >= 2 and classical and 2 * (sigma + 1) / 3 < gamma and 1 / (2 * gamma - sigma - 1) < p,
    }


@pytest.mark.parametrize(("sigma", "p"), NOISES)
def test_verdicts_and_thresholds_agree_with_the_theorems(sigma, p):
    for gamma in GAMMAS:
        found = bc.schedule(gamma, sigma, p, age=[])
        for name, met in as_printed(gamma, sigma, p).items():
            criterion = found.criteria[name]
            floor, least = criterion.gamma_above, criterion.least_p
            assert getattr(found, name) == met == bool(floor and Fraction(floor.text) < gamma <= 1)
            if name != "robbins_monro":
                assert met == bool(least and (p > Fraction(least.text) or (least.included and p == least.value)))


def test_the_failing_inequality_is_named_with_its_numbers():
    conditions = bc.schedule("3/4").criteria["iterates_converge"].conditions
    assert [str(c) for c in conditions if c.status == "false"] == ["p*(2*gamma - sigma - 1) > 1 is false: 1 <= 1"]
    assert bc.schedule("3/4 + 1e-40").iterates_converge


@pytest.mark.parametrize("gamma", [-0.5, 0, 0.3, 0.75, 1, 1.1])
def test_steps_to_an_age_agree_with_a_running_sum(gamma):
    sums = np.cumsum(0.7 * np.arange(1.0, 10**5) ** -gamma)
    for age in bc.schedule(gamma, C=0.7, age=[0.1, 2.2, 5.1]).ages:
        assert age.steps == np.searchsorted(sums, age.age) + 1


def test_ages_that_tie_are_far_or_are_never_reached():
    tie, far = bc.schedule(1, age=["11/6", 100]).ages
    assert (tie.steps, far.steps) == (3, None)
    assert far.log10_steps == pytest.approx((100 - np.euler_gamma) / math.log(10))
    assert bc.schedule("1/2", age=2e10).ages[0].log10_steps == pytest.approx(20)
    assert [age.log10_steps is None for age in bc.schedule(2, age=[1.64, 1.65]).ages] == [False, True]


def test_rates_at_a_minimum_are_those_of_the_central_limit_theorems():
    problem = bc.Quadratic(hessians=[1, 1], centers=[-1, 1], eta=1, steps=2**14)
    found = bc.schedule(0.6, problem=problem, chains=1024)
    assert found.runs.evidence == "estimate"
    assert found.runs.ends["minimum"] > 1000  # the spread of w is still 0.04, so a few lie beyond 0.1
    assert found.runs.iterate_rate == pytest.approx(0.3, abs=0.06)
    assert found.runs.averaged_rate == pytest.approx(0.5, abs=0.06)
    assert found.runs.noise is None


@pytest.mark.parametrize("sigma", [-0.25, 0, 0.2])
def test_added_noise_has_the_variance_that_its_recursion_gives(sigma):
    problem = bc.Quadratic(hessians=[1], centers=[0], eta=1, noise=3, steps=512)
    runs, variances = bc.schedule(0.7, sigma, C=0.5, problem=problem, chains=8192).runs, [0]
    for k in range(1, 513):
        variances.append((1 - 0.5 * k**-0.7) ** 2 * variances[-1] + (0.5 * k**-0.7 * 3 * k**sigma) ** 2)
    medians = [0.6745 * variances[at.k] ** 0.5 for at in runs.checkpoints]  # of |N(0, variance)|
    assert [at.gradient for at in runs.checkpoints] == pytest.approx(medians, rel=0.05)


def test_noise_with_p_moments_has_its_own_law():
    """|ξ| = (u·(1 − ln u)²)^(−1/p) for a uniform u, and one step of size 1 leaves w = −ξ."""
    problem = bc.Quadratic(hessians=[1], centers=[0], eta=1, steps=1)
    runs = bc.schedule(0.6, p=1.5, problem=problem, chains=2**14).runs
    assert (runs.noise, runs.noise_moments) == ("1", 1.5)
    u = np.linspace(0, 1, 10**5)[1:]
    assert runs.checkpoints[0].gradient == pytest.approx(np.median(u * (1 - np.log(u)) ** 2) ** (-1 / 1.5), rel=0.01)


def test_runs_honour_the_keys_of_the_problem():
    problem = bc.Quadratic([1, 1], [-1, 1], eta=1, steps=1024, batch="k^(1/2)", replacement=True, noise=0)
    found = bc.schedule(0.6, "-1/4", problem=problem, chains=2048)
    assert found.runs.noise is None and found.runs.iterate_rate == pytest.approx(0.3 + 0.25, abs=0.06)
    assert not any("does not shrink" in note for note in found.notes)
    assert any("does not shrink" in note for note in bc.schedule(0.6, -1, problem=problem.replace(batch=1)).notes)


def test_a_run_without_noise_is_a_product():
    problem = bc.Quadratic(hessians=[1], centers=[0], eta=1, w0=1, steps=100)
    last = bc.schedule(1, C="1/2", problem=problem, chains=1).runs.checkpoints[-1]
    w = np.cumprod([1, *(1 - 0.5 / np.arange(1, 101))])
    found = last.F, last.gradient, last.movement, last.averaged_gradient
    assert found == pytest.approx((w[100] ** 2 / 2, w[100], w[50] - w[100], w[:100].mean()))


@pytest.mark.parametrize(
    ("loss", "w0", "end"),
    [
        ("x^2 - y^2", [1, 0], "saddle"),
        ("-x^2 - y^2", [0, 0], "maximum"),
        ("x^2 + y", [0, 0], "no critical point"),
        ("x^3 + y^2", [0.1, 0], "degenerate point"),
    ],
)
def test_where_chains_end(loss, w0, end):
    problem = bc.Symbolic(variables=["x", "y"], losses=[loss], eta=1, w0=w0, steps=1000)
    assert bc.schedule(0.6, C=0.3, problem=problem, chains=2).runs.ends == {end: 2}


def test_chains_that_overflow_are_counted():
    found = bc.schedule(0.1, C=100, problem=bc.Quadratic(hessians=[1], centers=[1], eta=1, steps=1000), chains=3)
    assert (found.runs.diverged, found.runs.ends, found.runs.averaged_rate) == (3, {}, None)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"gamma": 11}, "gamma must lie"),
        ({"gamma": 1, "p": 0}, "p must be"),
        ({"gamma": 1, "C": 0}, "C must be positive"),
        ({"gamma": 1, "age": -1}, "age must be positive"),
        ({"gamma": "pi/pi"}, "to within rounding"),
    ],
)
def test_bad_input(given, message):
    with pytest.raises(bc.BoundcheckError, match=message):
        bc.schedule(**given)
