import math
from itertools import combinations

import numpy as np
import pytest
from known import contains, double_well, two_curvatures

import boundcheck as bc
from boundcheck.errors import Nonexistent
from boundcheck.landscapes.absorbing import absorbing_sets
from boundcheck.landscapes.admissible import best_margin
from boundcheck.landscapes.splitting import splitting_length
from boundcheck.landscapes.transfer import lyapunov, operators, stationary_gap


def slopes_along_paths(tilt, eta, steps, chains=20_000):
    """g' at each step of stationary chains in the right-hand well, and their last points."""
    random, x, slopes = np.random.default_rng(0), np.ones(chains), []
    for _ in range(150 + steps):
        slopes.append(1 - eta * (3 * x * x - 1))
        x = x - eta * (x**3 - x + tilt * random.choice([-1, 1], chains))
    return np.array(slopes[-steps:]), x


def test_closed_forms_for_quadratics():
    (only,) = absorbing_sets(two_curvatures())
    assert contains(stationary_gap(only), 9 / 176) and stationary_gap(only).estimate == pytest.approx(9 / 176, rel=1e-4)
    assert contains(lyapunov(only), math.log(3 / 16) / 2)
    assert operators(only)[0].square_growth.floats == pytest.approx((5 / 16, 5 / 16))


@pytest.mark.parametrize(("text", "tilt", "eta"), [("1/5", 0.2, 0.25), ("2*sqrt(3)/9", 2 * math.sqrt(3) / 9, 0.25)])
def test_the_grid_agrees_with_plain_simulation(text, tilt, eta):
    well = absorbing_sets(double_well(text))[1]
    slopes, points = slopes_along_paths(tilt, eta, 40)
    for found, samples in [(stationary_gap(well), (1 - points**2) ** 2 / 4), (lyapunov(well), np.log(slopes).mean(0))]:
        assert abs(found.estimate - samples.mean()) < 4 * samples.std() / math.sqrt(len(samples))
        assert found.floats[1] - found.floats[0] < 2e-3 * abs(found.estimate)


@pytest.mark.parametrize(("text", "tilt"), [("1/5", 0.2), ("2*sqrt(3)/9", 2 * math.sqrt(3) / 9), ("0.38", 0.38)])
def test_the_limits_on_c0_hold_its_simulated_value(text, tilt):
    well = absorbing_sets(double_well(text))[1]
    epsilon, c0 = best_margin(well)
    q = math.exp(float(lyapunov(well) + epsilon))
    backward = np.cumprod((slopes_along_paths(tilt, 0.25, 60)[0][::-1] / q) ** 2, axis=0)
    assert float(epsilon) > 0 and q < 1 and contains(c0, np.maximum(backward.max(0), 1).mean())
    assert c0.floats[1] <= 1.05 * (1 + backward.sum(0).mean())


def test_the_margin_passes_the_critical_one():
    assert float(best_margin(absorbing_sets(two_curvatures())[0]).epsilon) > math.log(5 / 3) / 2


def test_no_margin_is_admissible_where_the_mean_square_grows():
    problem = double_well("0.897", eta="1/5")
    with pytest.raises(Nonexistent):
        best_margin(absorbing_sets(problem)[0])
    assert operators(absorbing_sets(problem)[0])[0].square_growth.floats[0] > 1.148
    assert bc.verify("local-error", problem).verdict == "not-applicable"


def test_the_largest_exponent_is_taken_after_averaging():
    losses = [f"(1 - x^2)^2/4 + (1 - y^2)^2/4 {sign} 120*{name}/343" for name in "xy" for sign in "+-"]
    problem = bc.Symbolic(["x", "y"], losses, eta="1/3", w0=[1, 1])
    simulated = bc.simulate(problem, chains=64, steps=200_000, lyapunov=True).lyapunov.mean()
    assert lyapunov(absorbing_sets(problem)[3]).estimate == pytest.approx(simulated, abs=3e-3)


def test_splitting_lengths_match_a_search_of_all_words():
    def least(maps, low, high):
        images = [(np.array(low), np.array(high))]
        for k in range(1, 8):
            images = [(g(a), g(b)) for g in maps for a, b in images]
            if any(((b <= c) | (d <= a)).all() for (a, b), (c, d) in combinations(images, 2)):
                return k
        return None

    for tilts, eta in [([[0.2], [-0.2]], 0.25), ([[0.3], [0], [-0.1]], 0.1), ([[0.3, 0], [0, 0.3], [-0.3, -0.2]], 0.2)]:
        names = "xy"[: len(tilts[0])]
        losses = [" + ".join(f"(1 - {x}^2)^2/4 + {t}*{x}" for x, t in zip(names, row, strict=True)) for row in tilts]
        part = absorbing_sets(bc.Symbolic(list(names), losses, eta=eta))[-1]
        maps = [lambda w, row=row, eta=eta: w - eta * (w**3 - w + row) for row in tilts]
        assert splitting_length(part) == least(maps, *np.transpose(part.ends))


@pytest.mark.parametrize("start", [0.1, 0, -0.3, 1, 1.1])
@pytest.mark.slow
def test_basin_probabilities_match_plain_simulation(start):
    random, x = np.random.default_rng(0), np.full(100_000, float(start))
    for _ in range(150):
        x = x - (x**3 - x + 0.2 * random.choice([-1, 1], len(x))) / 4
    left, right = (each.probability for each in bc.analyze(double_well(w0=start)).absorbing_sets)
    assert right.low - 0.006 <= (x > 0).mean() <= right.high + 0.006 and right.high - right.low < 0.005
    assert left.low + right.low <= 1 <= left.high + right.high


def test_coordinates_that_share_their_tilts_end_in_the_same_wells():
    losses = [f"(1 - x^2)^2/4 + (1 - y^2)^2/4 {sign} (x + y)/5" for sign in "+-"]
    sets = bc.analyze(bc.Symbolic(["x", "y"], losses, eta="1/4")).absorbing_sets
    assert [each.probability.value for each in sets] == pytest.approx([0.5, 0, 0, 0.5], abs=0.01)
    assert all(contains(each.probability, truth) for each, truth in zip(sets, [0.5, 0, 0, 0.5], strict=True))


def test_the_global_minimum_may_lie_in_no_absorbing_set():
    (only,) = bc.analyze(bc.Symbolic(["x"], ["x^4/4 - x^3/3 - x^2", "x^2/4 + x/4"], eta="1/10")).absorbing_sets
    assert not only.holds_global_minimum and only.probability.value == 1
    assert all(each.holds_global_minimum for each in bc.analyze(double_well()).absorbing_sets)
