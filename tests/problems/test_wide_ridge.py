"""Ridge regression with far more features than rows forms no d × d matrix."""

import tracemalloc

import numpy as np
import pytest
from known import contains, regression_data

import boundcheck as bc
from boundcheck.arithmetic.intervals import Intervals

L2 = 0.5


def test_constants_agree_with_the_dual_solution():
    x, y = regression_data(4, 1200)
    problem = bc.Ridge(x, y, l2=L2, eta=1e-4)
    w = x.T @ np.linalg.solve(x @ x.T + 4 * L2 * np.eye(4), y)
    assert problem.w_star.tolist() == pytest.approx(w, abs=1e-10) and problem.w_star.array.radius.max() < 1e-6
    assert contains(problem.F_star, np.mean((x @ w - y) ** 2) / 2 + L2 * w @ w / 2, 1e-12)
    assert contains(problem.L, np.linalg.norm(x, 2) ** 2 / 4 + L2, 1e-14) and float(problem.mu) == L2
    gap = problem.losses.gap(Intervals.of(-w[None]), problem.w_star.array)
    assert gap.middle == pytest.approx(np.mean(y**2) / 2 - float(problem.F_star))
    batch = problem.losses.gradient(Intervals.of(w[None]), [1, 3])[0]
    assert batch.middle == pytest.approx(x[1::2].T @ (x[1::2] @ w - y[1::2]) / 2 + L2 * w, abs=1e-12)
    flattest, _ = problem.losses.extremal_directions()
    assert np.abs(x @ flattest).max() < 1e-6 * np.linalg.norm(flattest)


def test_memory_stays_far_below_the_hessian():
    x, y = regression_data(3, 3000)
    tracemalloc.start()
    try:
        found = bc.analyze(bc.Ridge(x, y, l2=L2, eta=1e-4), simulate=False)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert found.constants["F_star"] > 0 and peak < 8 * 3000**2 / 2
