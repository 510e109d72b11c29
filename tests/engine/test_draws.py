"""The batches are uniform, and independent between chains, steps and seeds."""

from fractions import Fraction
from math import comb

import numpy as np
import pytest
from scipy.stats import chisquare, kstest, multinomial

from boundcheck.engine.alias import alias_table
from boundcheck.engine.chains import advance, batches, start
from boundcheck.problems.gradients import PolynomialGradients

LEVEL = 1e-5


def subsets(n, batch, *, chains, steps, seed=0):
    """Indexed [step, chain]: each batch as a bit mask, read off chains that jump to Σ 2^j over their batch."""
    gradients = PolynomialGradients(np.stack([-batch * 2.0 ** np.arange(n), np.ones(n)], axis=1)[:, None])
    state, masks = start([0], chains), []
    for _ in range(steps):
        state = advance(gradients, state, 1, eta=1, batch=batch, seed=seed)
        masks.append(np.rint(state.w[:, 0]).astype(np.int64))
    return np.array(masks)


def assert_uniform(outcomes, possible):
    _, counts = np.unique(outcomes, return_counts=True)
    assert len(counts) == possible
    assert LEVEL < chisquare(counts).pvalue < 1 - LEVEL


SHAPES = [(2, 1), (3, 1), (4, 1), (8, 1), (15, 1), (32, 1), (5, 2), (7, 4), (6, 5), (34, 33)]


@pytest.mark.parametrize(("n", "batch"), [*SHAPES, (12, 6), (36, 34)])
def test_all_subsets_are_equally_likely(n, batch):
    masks = subsets(n, batch, chains=4096, steps=20)
    assert (np.bitwise_count(masks) == batch).all()
    assert_uniform(masks, comb(n, batch))


@pytest.mark.parametrize(("n", "batch"), SHAPES)
def test_neighbours_are_independent(n, batch):
    both = [subsets(n, batch, chains=512, steps=128, seed=seed) for seed in (0, 1)]
    possible = comb(n, batch)
    here, next_seed = np.unique(both, return_inverse=True)[1].reshape(2, 128, 512)
    pairs = [
        (here[:, ::2], here[:, 1::2]),
        (here[:, :256], here[:, 256:]),
        (here[::2], here[1::2]),
        (here[:64], here[64:]),
        (here[1::2, ::2], here[::2, 1::2]),
        (here, next_seed),
        (here[:, 1:], next_seed[:, :-1]),
        (here[1:], next_seed[:-1]),
    ]
    for left, right in pairs:
        assert_uniform(left * possible + right, possible**2)


@pytest.mark.parametrize(("n", "batch"), [(1, 1), (9, 9), (40, 40), (10**6, 32), (10**6, 33), (10**6, 999_999)])
def test_a_batch_has_no_repeats(n, batch):
    picks = batches(n, batch, seed=3, chain=2**40, step=2**40)
    assert len(np.unique(picks)) == batch and picks.min() >= 0 and picks.max() < n


@pytest.mark.parametrize(("n", "batch"), [(3 * 2**22, 1), (2**20, 1), (10**6 + 3, 100)])
def test_large_data_is_covered_evenly(n, batch):
    picks = np.concatenate([batches(n, batch, seed=0, chain=0, step=step) for step in range(1, 1000)])
    assert kstest(picks / n, "uniform").pvalue > LEVEL
    assert_uniform(picks % 12, 12)


def tallies(n, batch, **sampling):
    """How often each chain drew each sample in one step."""
    gradients = PolynomialGradients(-batch * np.eye(n)[:, :, None])
    return np.rint(advance(gradients, start(np.zeros(n), 50_000), 1, eta=1, batch=batch, **sampling).w).astype(int)


@pytest.mark.parametrize(
    ("probabilities", "batch"),
    [(None, 2), (None, 5), ([0.5, 0.3, 0.2], 1), ([0.6, 0.0, 0.4], 3), ([0.15, 0.45, 0.4], 4)],
)
def test_draws_with_replacement_are_multinomial(probabilities, batch):
    outcomes, counts = np.unique(
        tallies(3, batch, replacement=True, probabilities=probabilities), axis=0, return_counts=True
    )
    expected = multinomial.pmf(outcomes, batch, probabilities or [1 / 3] * 3)
    assert expected.min() > 0 and expected.sum() == pytest.approx(1)
    assert LEVEL < chisquare(counts, expected * counts.sum()).pvalue < 1 - LEVEL


@pytest.mark.parametrize("n", [1, 2, 7, 64, 1000])
@pytest.mark.parametrize("power", [0, 1, 30])
def test_the_alias_table_holds_the_probabilities(n, power):
    weights = np.random.default_rng(n).random(n) ** power * (np.arange(n) % 3 < 2 if power else 1)
    probabilities, held = weights / weights.sum(), [0] * n
    for column, (threshold, alias) in enumerate(alias_table(probabilities, n).tolist()):
        held[column] += threshold
        held[alias] += 2**64 - threshold
    for words, probability in zip(held, probabilities, strict=True):
        assert abs(Fraction(words, n * 2**64) - Fraction(probability)) <= (2**-50 + n / 2**62 if probability else 0)
