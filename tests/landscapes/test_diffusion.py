"""The diffusion's stationary law, against closed forms, SciPy's quadrature and its own simulation."""

import numpy as np
import pytest
from known import EXAMPLES, double_well, two_curvatures
from scipy import integrate, stats

import boundcheck as bc
from boundcheck.landscapes.absorbing import Landscape
from boundcheck.landscapes.diffusion import Diffusion
from boundcheck.landscapes.diffusion_error import compare


def compared(problem):
    """Without SGD's own law, which takes the time."""
    landscape = Landscape(problem)
    return compare(landscape, [[None] * len(row) for row in landscape.wells])


def outside_the_double_well(eta, variance):
    """By the density of Remark 4.6."""
    inner, outer = sorted(abs(np.roots([1, 0, -1, 0.2])))[1:]

    def mass(low, high):
        def density(x):
            return np.exp(-2 * ((1 - x**2) ** 2 / 4 + eta / 4 * (x**3 - x) ** 2) / (eta * variance))

        return integrate.quad(density, low, high, epsabs=0, epsrel=1e-10)[0]

    outside = mass(0, inner) + mass(outer, 2)
    return outside / (outside + mass(inner, outer))


@pytest.mark.parametrize(
    ("run", "variance"), [({"eta": 0.25}, 0.04), ({"eta": 0.01}, 0.04), ({"batch": 2, "replacement": True}, 0.02)]
)
def test_the_double_well(run, variance):
    found = compared(double_well(**run))
    assert found.mass_outside == pytest.approx(outside_the_double_well(run.get("eta", 0.25), variance), rel=1e-6, abs=0)
    left, right = found.coordinates[0].well_masses
    assert left == pytest.approx(right)


def test_losses_that_are_no_polynomials():
    x = np.linspace(-4, 4, 80_001)
    slopes = np.tanh([x - 1, x + 1])
    slope, variance = slopes.mean(axis=0), slopes.var(axis=0)
    drift = slope * (1 + (1 - slopes**2).mean(axis=0) / 4)
    potential = integrate.cumulative_trapezoid(4 * drift / variance, x, initial=0)
    below = integrate.cumulative_trapezoid(np.exp(potential.min() - potential) / variance, x, initial=0)
    found = bc.analyze(bc.Symbolic(["x"], ["log(cosh(x - 1))", "log(cosh(x + 1))"], eta="1/2"))
    assert found.diffusion.mass_outside == pytest.approx(2 * np.interp(-1, x, below) / below[-1], rel=1e-5)


def test_in_example_4_1_the_coordinates_are_independent():
    found, each = compared(bc.load_problem(EXAMPLES / "four-wells.toml")), outside_the_double_well(0.25, 0.02)
    assert found.independent and found.mass_outside == pytest.approx(1 - (1 - each) ** 2, rel=1e-6)


def test_correlated_coordinates_get_only_limits():
    found = compared(bc.Quadratic([np.eye(2)] * 2, [[0, 0], [1, 2]], eta="2/3"))
    each = 2 * stats.norm.sf(2)  # each coordinate is Gaussian, and its well is four standard deviations wide
    assert (found.mass_outside, found.independent) == (None, False)
    assert (found.at_least, found.at_most) == pytest.approx((each, 2 * each))


@pytest.mark.parametrize("w0", [0, 1.5, 4])
def test_a_variance_that_vanishes_gives_an_inverse_gamma_law(w0):
    """Σ = (x − 3/2)² and the drift is −(5/2)(x − 3/4), so y = 3/2 − x has the density y^−22·exp(−15/y)."""
    along, law = compared(two_curvatures(w0=w0)).coordinates[0], stats.invgamma(21, scale=15)
    assert along.mass_outside == pytest.approx(law.cdf(0.5) + law.sf(1.5), rel=1e-6)
    wanted = -np.diff(law.cdf(1.5 - np.array(along.edges))) / np.diff(along.edges)
    assert along.diffusion_density == pytest.approx(wanted, rel=1e-2, abs=1e-4)


def test_zeros_of_the_variance_can_split_the_line():
    """The slopes are x³ − x ± (x² − 1/4)/2. From between ±1/2 the diffusion leaves either way, and never returns."""
    problem = bc.Symbolic(["x"], [f"(1 - x^2)^2/4 {sign} (x^3/6 - x/8)" for sign in "+-"], eta="1/4", w0=0.03)
    landscape = Landscape(problem)
    law = Diffusion(landscape, 0).settled(0.03, [-1.5, 0, 1.5])
    random, x = np.random.default_rng(0), np.full(20_000, 0.03)
    for _ in range(300):  # Euler and Maruyama
        drift = -(x**3 - x) * (1 + (3 * x**2 - 1) / 8)
        x += drift * 0.02 + (0.25 * 0.02) ** 0.5 * (x**2 - 0.25) / 2 * random.normal(size=len(x))
    assert law.laws == 2 and law.within(0, np.inf) == pytest.approx((x > 0).mean(), abs=0.012)
    assert np.diff(law.below(np.array([-0.5, 0.5]))) == 0


def test_the_law_of_sgd_agrees_with_its_chains():
    problem = double_well(w0=0.05)
    along = bc.analyze(problem).diffusion.coordinates[0]
    ends = np.sort(bc.simulate(problem, chains=40_000, steps=200).w[:, 0])
    below = np.searchsorted(ends, along.edges[1:]) / len(ends)
    assert np.cumsum(along.sgd_density * np.diff(along.edges)) == pytest.approx(below, abs=0.012)
    assert along.distance > 0.2  # the diffusion forgets the start, and weighs both wells alike
