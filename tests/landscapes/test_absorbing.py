import math
from itertools import pairwise

import numpy as np
import pytest
from known import double_well, many_wells, two_curvatures

import boundcheck as bc
from boundcheck.errors import Unknown
from boundcheck.landscapes.absorbing import Landscape, absorbing_sets
from boundcheck.problems.values import constant


def test_rational_critical_points_give_exact_sets():
    left, right = absorbing_sets(double_well("120/343", eta="1/3"))
    assert [str(end) for end in (*left.box[0], *right.box[0])] == ["-8/7", "-5/7", "5/7", "8/7"]
    assert [str(x) for x in (right.H, right.R, right.alpha_i.max(), right.F_star)] == ["48/7", "3/7", "143/49", "0"]
    assert right.w_star.tolist() == [1] and str(right.noise_i.max()) == "120/343"
    assert str(right.largest_gap) == "144/2401"


def test_a_double_root_still_ends_a_set():
    sets = absorbing_sets(double_well("2*sqrt(3)/9"))
    assert np.array([each.ends[0] for each in sets]) == pytest.approx(np.array([[-2, -1], [1, 2]]) / math.sqrt(3))


def test_the_wells_merge_just_past_the_double_root():
    assert len(absorbing_sets(double_well("2*sqrt(3)/9 + 1e-20"))) == 1
    assert len(absorbing_sets(double_well("2*sqrt(3)/9 - 1e-20"))) == 2


def test_a_local_minimum_that_the_chain_leaves_has_no_set():
    (only,) = absorbing_sets(bc.Symbolic(["x"], ["x^4/4 - x^3/3 - x^2", "x^2/4 + x/4"], eta="1/8"))
    assert only.ends == [[-1, -0.5]]


def test_sets_are_products_in_order():
    losses = [f"(1 - x^2)^2/4 + (1 - y^2)^2/4 {sign} 120*{name}/343" for name in "xy" for sign in "+-"]
    sets = absorbing_sets(bc.Symbolic(["x", "y"], losses, eta="1/3"))
    assert [each.w_star.tolist() for each in sets] == [[-1, -1], [-1, 1], [1, -1], [1, 1]]
    assert float(sets[3].R) == pytest.approx(3 * math.sqrt(2) / 7)


def test_batches_are_the_maps():
    (only,) = absorbing_sets(bc.Quadratic([1, 1, 1], [0, 3, 9], eta="1/2", batch=2))
    assert only.ends == [[1.5, 6]]
    assert absorbing_sets(two_curvatures())[0].ends == [[0, 1]]


def test_simulated_chains_stay_in_their_set_and_come_near_its_ends():
    (low, high), *_ = absorbing_sets(double_well())[1].ends
    points = bc.simulate(double_well(w0=1), chains=20_000, steps=60).w
    assert low <= points.min() < low + 0.01 and high - 0.01 < points.max() <= high


@pytest.mark.parametrize(
    ("losses", "reason"),
    [
        (["x^4 - x^2", "x^4 - 2*x^2"], "share the critical point"),
        (["x^4 + x^2", "x^3"], "do not grow"),
        (["abs(x)", "(x - 1)^2"], "not shown to be smooth"),
        (["sin(x)", "x^2"], "one sign far from 0"),
        (["cosh(x)", "2*cosh(x)"], "share the critical point"),
    ],
)
def test_landscapes_outside_the_theory_say_why(losses, reason):
    with pytest.raises(Unknown, match=reason):
        absorbing_sets(bc.Symbolic(["x"], losses, eta=0.01))


def by_scanning(slopes, batch, reach):
    """The wells, from the signs of every batch's slope on a fine grid."""
    x = np.linspace(-reach, reach, 400_001)
    ordered = np.sort([slope(x) for slope in slopes], axis=0)
    push = (ordered[-batch:].sum(0) < 0).astype(int) - (ordered[:batch].sum(0) > 0)
    changes = np.flatnonzero(np.diff(push))
    return [[x[a], x[b]] for a, b in pairwise(changes) if (push[a], push[b], push[b + 1]) == (1, 0, -1)]


@pytest.mark.parametrize(
    ("losses", "slopes"),
    [
        (
            ["x^2/50 + cos(x) + x/9", "x^2/50 + cos(x) - x/7"],
            [lambda x, t=t: x / 25 - np.sin(x) + t for t in (1 / 9, -1 / 7)],
        ),
        (
            ["log(cosh(x - 1))", "log(1 + (x + 1)^2)"],
            [lambda x: np.tanh(x - 1), lambda x: 2 * (x + 1) / (1 + (x + 1) ** 2)],
        ),
        (
            ["x^4/4 + exp(-4*x^2) + x/5", "x^4/4 + exp(-4*x^2)"],
            [lambda x, t=t: x**3 - 8 * x * np.exp(-4 * x * x) + t for t in (0.2, 0)],
        ),
        (
            ["where(abs(x) < 1, x^2/2, abs(x) - 1/2)", "(x - 3)^2 + max(x - 2, 0)^2"],
            [lambda x: x.clip(-1, 1), lambda x: 2 * (x - 3) + 2 * np.maximum(x - 2, 0)],
        ),
        (
            ["log(1 + exp(x)) + x^2/20", "exp(x) - 2*x"],
            [lambda x: 1 / (1 + np.exp(-x)) + x / 10, lambda x: np.exp(x) - 2],
        ),
    ],
)
def test_losses_that_are_no_polynomials(losses, slopes):
    found = [each.ends[0] for each in absorbing_sets(bc.Symbolic(["x"], losses, eta=0.01))]
    assert np.array(found) == pytest.approx(np.array(by_scanning(slopes, 1, 40)), abs=5e-4)


@pytest.mark.parametrize(("n_data", "batch"), [(7, 3), (30, 5), (120, 32)])
def test_maps_too_many_to_list(n_data, batch):
    random = np.random.default_rng(n_data)
    pairs = list(zip(random.integers(50, 150, n_data), random.integers(-30, 30, n_data), strict=True))
    problem = bc.Symbolic(["x"], [f"x^4/4 - {a}*x^2/200 + {t}*x/100" for a, t in pairs], eta="1/9", batch=batch)
    slopes = [lambda x, a=a, t=t: x * (x * x - a / 100) + t / 100 for a, t in pairs]
    found = [each.ends[0] for each in absorbing_sets(problem)]
    assert len(found) == 2 and np.array(found) == pytest.approx(np.array(by_scanning(slopes, batch, 2)), abs=3e-5)


def test_with_replacement_a_batch_can_repeat_its_steepest_sample():
    assert absorbing_sets(bc.Quadratic([1, 1, 1], [0, 3, 9], eta="1/2", batch=2, replacement=True))[0].ends == [[0, 9]]


def test_a_sample_that_ignores_a_coordinate_does_not_widen_its_well():
    problem = bc.Symbolic(["x", "y"], ["(x - 1)^2 + y^2", "(x - 2)^2 + (y - 1)^2", "(y - 5)^2"], eta="1/9")
    assert absorbing_sets(problem)[0].ends == [[1, 2], [0, 5]]
    assert absorbing_sets(problem.replace(batch=2))[0].ends == [[1, 2], [0.5, 3]]


def test_a_million_sets_are_counted_and_not_listed():
    problem = many_wells(20, w0=[1] * 19 + [-1])
    landscape = Landscape(problem)
    assert landscape.count == 2**20 and len({well for wells in landscape.wells for well in wells}) == 2
    with pytest.raises(Unknown, match="1,048,576"):
        absorbing_sets(problem)
    checked, rest = bc.verify_all(["local-error-sharp"], problem)
    assert (checked.verdict, checked.at["set"], rest.verdict) == ("holds", 2**20 - 1, "not-refuted")


@pytest.mark.parametrize(
    ("losses", "exponent", "slope", "gap"),
    [
        (["(x - 1)^2", "(x + 1)^2"], "1/2", lambda x: 2 * x, lambda x: x * x),
        (["x^4 + x", "x^4 - 2*x", "x^4 + x"], "3/4", lambda x: 4 * x**3, lambda x: x**4),
        (["x^4 + x", "x^4 - x"], "9/10", lambda x: 4 * x**3, lambda x: x**4),
        (["cosh(x) + x", "cosh(x) - x"], "0.6", np.sinh, lambda x: np.cosh(x) - 1),
    ],
)
def test_the_lojasiewicz_constant_is_just_below_the_least_ratio(losses, exponent, slope, gap):
    (only,) = absorbing_sets(bc.Symbolic(["x"], losses, eta=0.01))
    x, delta = np.linspace(*only.ends[0], 10_000), constant(exponent, "delta")
    least = (np.abs(slope(x)) / gap(x) ** float(delta)).min()
    assert 0.995 * least <= float(only.lojasiewicz(delta)) <= least


def test_a_flat_minimum_has_no_constant_at_too_small_an_exponent():
    (only,) = absorbing_sets(bc.Symbolic(["x"], ["x^4 + x", "x^4 - x"], eta=0.01))
    assert only.lojasiewicz(constant("0.7", "delta")).exact == 0
