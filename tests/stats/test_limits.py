"""Calibration: the limits must cover a known mean at least as often as they promise."""

import math

import numpy as np
import pytest
import scipy.optimize
import scipy.stats

from boundcheck.stats.limits import LowerLimit, MeanLimits
from boundcheck.stats.running import RunningMean

# draw, mean, top
LAWS = {
    "uniform": (lambda random, n: random.uniform(size=n), 0.5, 1),
    "coin": (lambda random, n: 1.0 * (random.uniform(size=n) < 0.5), 0.5, 1),
    "rare event": (lambda random, n: 1.0 * (random.uniform(size=n) < 0.004), 0.004, 1),
    "skewed left": (lambda random, n: random.beta(5, 0.05, n), 5 / 5.05, 1),
    "lognormal": (lambda random, n: random.lognormal(0, 2, n), math.exp(2), math.inf),
    "infinite variance": (lambda random, n: 1 + random.pareto(1.3, n), 1.3 / 0.3, math.inf),
}
RISK, TRIALS = 0.2, 300


@pytest.mark.parametrize("law", LAWS)
def test_the_mean_is_covered_at_every_look_at_the_stated_rate(law):
    draw, mean, top = LAWS[law]
    random, misses = np.random.default_rng(0), 0
    for _ in range(TRIALS):
        limits, missed = MeanLimits(0, top), False
        for size in (30, 170, 2400):  # the last is past the size at which samples are binned
            samples = draw(random, size)
            limits.add(samples, samples)
            low, high = limits.at(RISK)
            missed |= not low <= mean <= high
        misses += missed
    assert misses <= RISK * TRIALS
    assert low > 0 and (high < top or top == math.inf)


def test_the_calibration_would_catch_students_t():
    draw, mean, _ = LAWS["rare event"]
    samples = draw(np.random.default_rng(0), (TRIALS, 200))
    reach = scipy.stats.t.ppf(1 - RISK / 2, 199) * scipy.stats.sem(samples, axis=1)
    assert (abs(samples.mean(1) - mean) > reach).sum() > RISK * TRIALS


@pytest.mark.parametrize("size", [20, 1000, 50_000])
def test_the_limit_is_just_below_the_root_of_the_mixed_wealth(size):
    samples, stakes = np.random.default_rng(1).exponential(size=size), 0.9 * 0.5 ** np.arange(16)[:, None]

    def excess(m):
        return np.logaddexp.reduce(np.log(1 - stakes + stakes * samples / m).sum(1)) - math.log(16 / 1e-4)

    root, limit = scipy.optimize.brentq(excess, 1e-3, samples.mean()), LowerLimit()
    limit.add(samples)
    assert root - 0.05 * (samples.mean() - root) < limit.at(1e-4) <= root


def test_memory_does_not_grow_and_infinite_samples_are_capped():
    limit = LowerLimit()
    for _ in range(20):
        limit.add(np.r_[np.random.default_rng(0).uniform(1, 2, 10_000), np.inf, np.nan, 0])
    assert len(limit._values) < 200 and 1.45 < limit.at(1e-6) < math.inf


def test_without_an_end_to_the_range_there_is_no_limit():
    limits = MeanLimits(-math.inf, math.inf)
    limits.add(np.ones(1000), np.ones(1000))
    assert limits.at(0.1) == (-math.inf, math.inf)


def test_running_mean_matches_one_pass():
    samples, running = 1e9 + np.random.default_rng(0).normal(size=1000), RunningMean()
    for block in np.split(samples, [10, 400]):
        running.add(block)
    assert (running.mean, running.standard_error) == pytest.approx((samples.mean(), scipy.stats.sem(samples)), rel=1e-6)
