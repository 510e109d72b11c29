"""Simulated spectra, synchronization and basins, on problems whose answers follow from a rotation or a determinant."""

import numpy as np
import pytest
from known import CENTERS, HESSIANS, double_well, regression_data

import boundcheck as bc
from boundcheck.estimators.dynamics.explore import explore


def values(basin):
    return [each.value for each in basin.spectrum]


def assert_near(found, wanted):
    assert abs(found.value - wanted) < 4 * found.standard_error + 1e-9
    assert found.standard_error < 0.05 * abs(wanted)


def rotated(diagonals, **run):
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(len(diagonals[0]),) * 2)).Q
    centers = np.random.default_rng(2).normal(size=np.shape(diagonals))
    return bc.Quadratic([turn * diagonal @ turn.T for diagonal in diagonals], centers, **run)


def test_commuting_hessians_have_the_exponents_of_their_axes():
    diagonals = np.array([[0.1, 1, 3.9, 7], [0.3, 2, 3.6, 1]])
    found = bc.analyze(rotated(diagonals, eta=0.25)).dynamics
    (basin,), wanted = found.basins, sorted(np.log(abs(1 - diagonals / 4)).mean(axis=0), reverse=True)
    for each, exponent in zip(basin.spectrum, wanted, strict=True):
        assert_near(each, exponent)
    assert_near(basin.synchronization.rate, wanted[0])
    assert (found.evidence, basin.synchronization.merged, basin.probability.value) == ("estimate", 64, 1)


def test_the_exponents_add_up_to_the_mean_log_determinant():
    (basin,) = explore(bc.Quadratic(HESSIANS, CENTERS, eta=0.25), 0).basins
    assert sum(values(basin)) == pytest.approx(
        np.log(np.linalg.det(np.eye(2) - np.array(HESSIANS) / 4)).mean(), abs=0.01
    )
    x, y = regression_data(30, 6)
    (basin,) = explore(bc.Ridge(x, y, l2=0.5, eta=0.02), 0).basins
    assert sum(values(basin)) == pytest.approx(5 * np.log(0.99) + np.log(0.99 - 0.02 * (x**2).sum(1)).mean(), rel=0.01)


def test_softmax_regression_forgets_a_shift_of_all_classes_most_slowly():
    x, y = regression_data(40, 2)
    (basin,) = explore(bc.Logistic(x, y > 0, l2=0.2, eta=0.1, batch=4), 0).basins
    assert values(basin)[:2] == pytest.approx([np.log(0.98)] * 2, rel=1e-3) and values(basin)[2] < -0.025


def test_momentum_doubles_the_spectrum():
    problem = bc.Quadratic([1, 1], [-1, 1], eta=0.05, momentum=0.25)
    found = bc.analyze(problem)
    assert (found.absorbing_sets, found.diffusion) == ([], None)
    assert values(found.dynamics.basins[0]) == pytest.approx(np.log(np.roots([1, -1.2, 0.25])), rel=1e-6)


def test_a_rotated_double_well_behaves_as_the_separable_one():
    u, v = "(3*x + 4*y)/5", "(4*x - 3*y)/5"
    losses = [f"(1 - ({u})^2)^2/4 + ({v})^2/2 {sign} ({u})/5" for sign in "+-"]
    found = explore(bc.Symbolic(["x", "y"], losses, eta="1/4", w0=[0.03, 0.04]), 0)
    sets = bc.analyze(double_well(w0=0.05)).absorbing_sets
    assert (found.switched, found.diverged) == (0, 0)
    for basin, part, sign in zip(found.basins, sets[::-1], (1, -1), strict=True):
        assert basin.kind == "minimum" and basin.point == pytest.approx([0.6 * sign, 0.8 * sign], abs=1e-6)
        assert abs(basin.probability.value - part.probability.value) < 4 * basin.probability.standard_error
        assert abs(basin.error.value - part.error.value) < 4 * basin.error.standard_error
        assert values(basin) == pytest.approx([np.log(0.75), part.lyapunov.value], abs=0.003)


def test_chains_that_hop_between_wells_are_counted():
    found = explore(double_well(noise=1, eta=0.1), 0)
    rate = 2**0.5 / (2 * np.pi) * np.exp(-0.25 / (0.1 * 1.04 / 2))  # Kramers's, for a unit of time
    assert len(found.basins) == 2
    assert found.switched / found.chains == pytest.approx((1 - np.exp(-rate * 0.1 * found.steps)) / 2, rel=0.3)


def test_chaos_has_a_positive_exponent():
    """A step is the logistic map x → 4x(1 − x) slightly tamed, and the chain is deterministic."""
    problem = bc.Symbolic(["x"], ["x^2/2 - 3.9*(x^2/2 - x^3/3)"], eta=1, w0=0.3, w0_spread=0.1)
    x, logs = np.linspace(0.2, 0.4, 64), []
    for _ in range(3000):
        logs.append(np.log(abs(3.9 * (1 - 2 * x))).mean())
        x = 3.9 * x * (1 - x)
    basin = explore(problem, 0).basins[0]
    assert basin.spectrum[0].value == pytest.approx(np.mean(logs), abs=0.01)
    assert basin.synchronization.merged < basin.synchronization.pairs / 2


@pytest.mark.parametrize(
    ("losses", "w0"),
    [
        ([f"(x^2 + y^2 - 1)^2/4 {tilt}" for tilt in ("+ x/9", "- x/9", "+ y/9", "- y/9")], 0),
        (["(x*y - 1)^2", "(x*y - 2)^2"], [2, 0.1]),
    ],
)
def test_a_curved_valley_is_one_basin(losses, w0):
    found = explore(bc.Symbolic(["x", "y"], losses, eta=0.02, w0=w0, steps=4000), 0)
    assert ([basin.kind for basin in found.basins], found.switched) == (["degenerate point"], 0)
    assert any("one value of F" in note for note in found.notes)


def test_steps_that_crush_a_direction_or_overflow():
    crushed = explore(bc.Ridge([[0.6, 0.8]], [1], l2=0, eta=1, steps=100), 0).basins[0]
    assert values(crushed) == [pytest.approx(0, abs=1e-12), None]
    lost = explore(bc.Quadratic(HESSIANS, CENTERS, eta=5), 0)
    assert (lost.diverged, lost.basins) == (lost.chains, [])


def test_limits_are_said():
    found = explore(bc.Ridge(*regression_data(8, 70), l2=0.001, eta=0.001, steps=200), 0)
    assert len(found.basins[0].spectrum) == 4
    assert "the limit is 64" in found.notes[0] and "not told apart" in found.notes[1]
    varying = bc.analyze(bc.Quadratic(HESSIANS, CENTERS, eta="1/k"))
    assert varying.dynamics is None and "no stationary law" in varying.notes[-1]
