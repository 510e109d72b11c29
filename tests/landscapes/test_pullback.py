"""The pullback attractor, against sums and iterations in fractions."""

from fractions import Fraction

import numpy as np
import pytest
from known import double_well

import boundcheck as bc
from boundcheck.landscapes.absorbing import Landscape
from boundcheck.landscapes.pullback import Past, past_batches


@pytest.mark.parametrize("seed", range(4))
def test_on_the_cantor_set_the_past_gives_the_digits(seed):
    """The maps are x/3 and x/3 + 2/3."""
    problem = bc.Quadratic([1, 1], [0, 1], eta="2/3")
    found = bc.analyze(problem, seed=seed)
    digits = past_batches(problem, seed, 200)[:, 0].tolist()
    point = sum(Fraction(2 * digit, 3**place) for place, digit in enumerate(digits, start=1))
    pullback = found.absorbing_sets[0].pullback
    ((low, high),) = pullback.box
    assert low <= point <= high < low + 1e-9 and pullback.point == [pytest.approx(float(point), abs=1e-9)]
    assert pullback.steps_back == 32  # the first power of two with 3^−k below 1e-9
    assert found.landscape.past_batches == [[digit + 1] for digit in digits[:16]]


@pytest.mark.parametrize("run", [{}, {"batch": 2}, {"batch": 3, "replacement": True}])
def test_any_start_in_the_set_arrives_from_further_back(run):
    tilts = np.array([[0.2, 0], [-0.2, 0.1], [0, -0.1]])
    losses = [f"(1 - x^2)^2/4 + log(cosh(y)) + ({a})*x + ({b})*y" for a, b in tilts]
    problem = bc.Symbolic(["x", "y"], losses, eta="1/4", **run)
    landscape, past = Landscape(problem), past_batches(problem, 7, 1000)
    for part in landscape.sets:
        w = np.random.default_rng(0).uniform(*np.transpose(part.ends))
        for batch in past[::-1]:
            w = w - (np.array([w[0] ** 3 - w[0], np.tanh(w[1])]) + tilts[batch].mean(axis=0)) / 4
        for c, well in enumerate(part.wells):
            image = Past(landscape, c, 7).image(well)
            assert image.is_narrow and image.low <= w[c] <= image.high


def test_over_the_seeds_the_point_has_the_stationary_law():
    problem = bc.Quadratic([1, 3], [0, 1], eta="1/4")
    (well,) = Landscape(problem).wells[0]
    points = [Past(Landscape(problem), 0, seed).image(well).low for seed in range(300)]
    variance = (3 / 16) ** 2 / (1 - (9 / 16 + 1 / 16) / 2)  # (eta·sigma)² over 1 − the mean squared multiplier
    assert np.mean(points) == pytest.approx(3 / 4, abs=3 * (variance / 300) ** 0.5)
    assert np.var(points) == pytest.approx(variance, rel=0.25)


def test_a_past_that_is_too_short_leaves_a_box():
    problem = double_well(eta=1e-4)
    image = Past(Landscape(problem), 0, 0).image(Landscape(problem).wells[0][1], among=256)
    assert (image.is_narrow, image.steps_back) == (False, 512)
    assert 0.8789 < image.low < 1 < image.high < 1.088
