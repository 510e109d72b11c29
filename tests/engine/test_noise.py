"""Noise and random starts have their stated laws, and are independent of each other and of the batches."""

import numpy as np
import pytest
from scipy.stats import chi2_contingency, kstest, norm

from boundcheck.engine.chains import advance, noises, start
from boundcheck.engine.streams import NOISE_CHAINS, NOISE_STEPS, sources, word
from boundcheck.errors import BoundcheckError
from boundcheck.problems.gradients import PolynomialGradients

LEVEL = 1e-5
CHAINS = 20_000


def added(step=1, d=2, **options):
    """ξ for each chain, read off one step on a flat loss."""
    state = start(np.zeros(d), CHAINS)
    state.step = step - 1
    return -advance(PolynomialGradients(np.zeros((1, d, 1))), state, 1, eta=0.5, noise=2, **options).w


def test_gaussian_noise_is_standard():
    xi = added(d=50).ravel()
    assert kstest(xi, "norm").pvalue > LEVEL
    assert np.mean(abs(xi) > 3.5) == pytest.approx(2 * norm.sf(3.5), rel=0.2)  # 4 standard errors


@pytest.mark.parametrize("p", [1.01, 2, 7.5])
def test_heavy_noise_has_its_law(p):
    xi = added(d=10, noise_moments=p).ravel()
    u = (np.arange(10**6) + 0.5) / 10**6
    sizes = (u * (1 - np.log(u)) ** 2) ** (-1 / p)
    law = np.sort(np.concatenate([-sizes, sizes]))
    assert kstest(xi, lambda x: np.searchsorted(law, x) / len(law)).pvalue > LEVEL


def test_the_vector_functions_agree_with_numpy():
    source, d = sources(3), 10_000
    keys = (word(word(source[NOISE_CHAINS], [4]), np.arange(d)) | 1) ^ word(source[NOISE_STEPS], [5])
    u, t = (((word(keys, [position]) >> 12) + 0.5) / 2**52 for position in (0, 1))
    gaussian, heavy = (noises(d, seed=3, chain=4, step=5, noise_moments=p) for p in (None, 1.5))
    np.testing.assert_allclose(gaussian, np.sqrt(-2 * np.log(u)) * np.sin(np.pi * (t - 0.5)), rtol=2e-15)
    np.testing.assert_allclose(abs(heavy), (u * (1 - np.log(u)) ** 2) ** (-1 / 1.5), rtol=1e-14)


def test_a_random_start_is_uniform_on_its_cube():
    state = start([1, -3], CHAINS, v0=[1, -3], spread=0.25, seed=7)
    assert kstest((state.w - [1, -3]).ravel(), "uniform", (-0.25, 0.5)).pvalue > LEVEL
    assert (state.v == [1, -3]).all()
    np.testing.assert_array_equal(start([1, -3], 5, first=19_000, spread=0.25, seed=7).w, state.w[19_000:19_005])
    with pytest.raises(BoundcheckError, match="spread=-1"):
        start([0], 1, spread=-1)


@pytest.mark.parametrize("p", [None, 2])
def test_all_draws_are_independent(p):
    xi, starts = added(noise_moments=p), start([0, 0], CHAINS, spread=1).w
    samples = PolynomialGradients(np.arange(64.0)[:, None, None])
    draws = [*xi.T, np.roll(xi[:, 0], 1), added(2, noise_moments=p)[:, 0], added(seed=1, noise_moments=p)[:, 0]]
    draws += [*starts.T, np.roll(starts[:, 0], 1), start([0], CHAINS, spread=1, seed=1).w[:, 0]]
    draws += [advance(samples, start([0], CHAINS), 1, eta=1, batch=batch).w[:, 0] for batch in (1, 2)]
    bins = [np.searchsorted(np.quantile(draw, np.arange(1, 8) / 8), draw) for draw in draws]
    for i, left in enumerate(bins):
        for right in bins[:i]:
            assert chi2_contingency(np.bincount(8 * left + right).reshape(8, 8)).pvalue > LEVEL
