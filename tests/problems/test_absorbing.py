import math

import numpy as np
import pytest
from known import double_well, two_curvatures

import boundcheck as bc
from boundcheck.errors import Unknown
from boundcheck.problems.absorbing import absorbing_sets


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
        (["cosh(x)", "cosh(x - 1)"], "polynomial"),
    ],
)
def test_landscapes_outside_the_theory_say_why(losses, reason):
    with pytest.raises(Unknown, match=reason):
        absorbing_sets(bc.Symbolic(["x"], losses, eta=0.01))
