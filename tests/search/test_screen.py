"""The screen restates constants and laws in floats. It must agree with `verify`, family by family."""

import numpy as np
import pytest

import boundcheck as bc
from boundcheck.search.screen import Screen
from boundcheck.search.space import spaces

SHAPES = [
    ("quadratic", 3, 2, 2),
    ("quadratic", 2, 3, 1),
    ("kinked", 3, 1, 2),
    ("ridge", 3, 2, 1),
    ("logistic", 2, 1, 1),
    ("well", 2, 2, 1),
]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def screened_and_verified(claim, shape):
    space = next(s for s in spaces(claim) if (s.family.kind, s.family.n_data, s.family.width, s.family.batch) == shape)
    candidates = space.candidates(space.decoded(np.random.default_rng(3).uniform(0.25, 0.7, (12, space.width))))
    sides = Screen(space)(candidates, fine=True)
    rows = np.flatnonzero(np.isfinite(sides.relative_excess[:, -1]))[:2]
    assert len(rows)
    for row in rows:
        result = bc.verify(claim, space.problem(candidates, row), budget=0.1)
        yield (sides.measured[row, -1], sides.bound[row, -1]), (result.measured.value, result.bound.value)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize(
    "text",
    [
        "E(F(w) - F_star) <= L + mean(alpha_i) + min(beta_i)/7 + max(alpha_j) + sum(beta_j)/9 + mu/3",
        "E(norm(avg(w) - v)^2 + avg(norm(grad(w))^2)) <= sigma + mean(noise_i) + max(noise_j) + sigma_sample",
        "E(norm(w - v)) <= variance_at_w0 + F(w0) + norm(grad(v0)) + n_maps*d + median(alpha_i, noise_i)",
    ],
)
def test_constants_and_early_steps(shape, text):
    for screened, verified in screened_and_verified(bc.Claim(text, assume=["k == 3", "eta < 1/max(alpha_j)"]), shape):
        assert screened == pytest.approx(verified, rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES[:5], ids=str)
def test_the_stationary_law_and_the_rarer_constants(shape):
    text = "E(F(w_inf) - F_star) <= L_expected + mu_pl + growth_A + growth_B"
    claim = bc.Claim(text, assume=["min(beta_j) > 0", "eta*mu > 1/20", "eta < 1/max(alpha_j)"])
    for screened, verified in screened_and_verified(claim, shape):
        assert screened[0] == pytest.approx(verified[0], rel=1e-6 if shape[0] in ("quadratic", "ridge") else 0.05)
        assert screened[1] == pytest.approx(verified[1], rel=1e-5)


@pytest.mark.parametrize("shape", [SHAPES[0], SHAPES[3]], ids=str)
def test_late_steps_by_moments(shape):
    claim = bc.Claim("E(F(avg(w)) - F_star) <= delta_star", assume=["k == 77", "eta < 1/max(alpha_j)"])
    for screened, verified in screened_and_verified(claim, shape):
        assert screened == pytest.approx(verified, rel=1e-6)
