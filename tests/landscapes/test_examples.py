"""The example landscapes do what their files say."""

import numpy as np
import pytest
import sympy
from known import EXAMPLES, differences
from scipy.integrate import solve_ivp

import boundcheck as bc
from boundcheck.estimators.dynamics.explore import explore


def test_four_wells():
    problem = bc.load_problem(EXAMPLES / "four-wells.toml")
    found, ends = bc.analyze(problem), bc.simulate(problem, chains=20_000, steps=100, seed=1).w
    assert [each.w_star for each in found.absorbing_sets] == [[-1, -1], [-1, 1], [1, -1], [1, 1]]
    for each in found.absorbing_sets:
        assert each.probability.value == pytest.approx((np.sign(ends) == each.w_star).all(axis=1).mean(), abs=0.012)


def test_gradient_flow_winds_round_the_spiral():
    """Time is stretched by a positive factor, which keeps the path. In real time the turns slow down exponentially."""
    losses = bc.load_problem(EXAMPLES / "spiral.toml").losses
    gradient = sympy.lambdify(losses.variables, list(losses.partials[0]), "math", cse=True)

    def flow(_, w):
        s = 1 / (1 - w @ w)
        return -np.exp(s) * s**4 * np.array(gradient(*w))

    path = solve_ivp(flow, (0, 35), [0.1, 0.5], method="LSODA", rtol=1e-8, atol=1e-10).y
    angle, s = np.unwrap(np.arctan2(path[1], path[0])), 1 / (1 - (path**2).sum(axis=0))
    assert angle[-1] - angle[0] > 3 * 2 * np.pi and (s > 0).all()
    assert (angle - s)[s > 6] == pytest.approx(np.pi / 2, abs=0.01)  # the floor of the valley, which has no end
    assert (np.diff(losses.loss(path.T[:: path.shape[1] // 20])) < 0).all()


@pytest.mark.slow
def test_the_network_has_several_minima_and_sgd_converges_to_one():
    t, y = np.array([0.5, 1, 2, 3]), np.array([1, 1, 0, -0.5])

    def loss(w):
        return np.mean((w[2:] @ np.tanh(np.outer(w[:2], t)) - y) ** 2) / 2 + w @ w / 200

    problem = bc.load_problem(EXAMPLES / "tanh-network.toml")
    basins = explore(problem.replace(w0_spread=1), 0).basins
    assert len({round(basin.F, 8) for basin in basins[:4]}) == 1 and len(basins) >= 4
    for basin in basins[:4]:
        assert pytest.approx(loss(np.array(basin.point))) == basin.F and basin.kind == "minimum"
        assert differences(loss, np.array(basin.point)) == pytest.approx(0, abs=1e-5)
    found = bc.schedule("7/10", p=3, problem=problem.replace(noise=0), chains=16, C=1)
    assert found.iterates_converge and pytest.approx(basins[0].F, rel=0.02) == found.runs.checkpoints[-1].F
