import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.signal import lfilter
from scipy.stats import kstest

from boundcheck.errors import BoundcheckError
from boundcheck.stats.stationarity import geweke_score, stationary_rows

STEPS = np.arange(4000)


def chain(shape, *memory, seed=0):
    """Stationary and autoregressive, along the first axis."""
    rows, *columns = np.atleast_1d(shape)
    noise = np.random.default_rng(seed).standard_normal((rows + 300, *columns))
    return lfilter([1], [1, *-np.array(memory)], noise, axis=0)[300:]


@pytest.mark.parametrize(("rows", "memory"), [(200, [0]), (2000, [0.9]), (1000, [-0.8]), (2000, [1.7, -0.9])])
def test_the_geweke_score_is_standard_normal(rows, memory):
    scores = np.array([geweke_score(series) for series in chain((rows, 1000), *memory).T])
    assert kstest(scores, "norm").pvalue > 0.001
    assert scores.std() == pytest.approx(1, abs=0.08)
    assert np.mean(np.abs(scores) > 1.96) == pytest.approx(0.05, abs=0.025)


@pytest.mark.parametrize("memory", [0, 0.5, 0.95])
def test_the_time_is_that_of_the_theory_and_thinning_removes_the_memory(memory):
    series = chain(100_000, memory)
    found = stationary_rows(series)
    assert found.stationary
    assert found.autocorrelation_time == pytest.approx((1 + memory) / (1 - memory), rel=0.2)
    assert found.stride == pytest.approx(found.autocorrelation_time, abs=0.75)
    assert abs(np.corrcoef(series[found.rows[1:]], series[found.rows[:-1]])[0, 1]) < 0.2


@pytest.mark.parametrize("columns", [1, 3, 300])
@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_a_transient_in_one_coordinate_is_cut(columns, scale):
    states = chain((4000, columns), 0.5)
    states[:, 0] += 1000 * 0.99**STEPS  # under the noise of a coordinate from step 690, and of all 300 from step 390
    found = stationary_rows(scale * states)
    assert found.stationary
    assert 400 <= found.burn_in == found.rows[0] <= 1400


def test_the_slowest_coordinate_sets_the_thinning():
    states = np.column_stack([100 * chain(20_000, 0), chain(20_000, 0.9, seed=1), np.ones(20_000)])
    assert stationary_rows(states).autocorrelation_time == pytest.approx(19, rel=0.25)


def test_a_chain_that_alternates_is_thinned_until_it_forgets():
    found = stationary_rows(chain(20_000, -0.9))
    assert found.stationary
    assert 0.9**found.stride < 0.2


@pytest.mark.parametrize(
    ("series", "statuses"),
    [
        (chain(99, 0), {"too-short"}),
        (chain(500, 0.98), {"too-short"}),
        (chain(4000, 1), {"too-short", "drifting"}),
        (chain(4000, 0) + STEPS / 500, {"drifting"}),
        (0.99**STEPS, {"drifting"}),
        (np.zeros(500), {"constant"}),
        (np.ones((500, 20)), {"constant"}),
        (1 + 0.9**STEPS, {"constant"}),
        (STEPS % 2, {"oscillating"}),
        (np.sin(STEPS / 7) + chain(4000, 0) / 3, {"oscillating"}),
    ],
)
def test_chains_without_independent_draws(series, statuses):
    assert stationary_rows(series).status in statuses


@given(arrays(float, st.tuples(st.integers(1, 130), st.sampled_from([1, 2, 9])), elements=st.floats(-1e308, 1e308)))
def test_never_a_nan_or_a_negative_time(series):
    found = stationary_rows(series)
    assert 1 <= found.autocorrelation_time < np.inf
    assert 0 <= found.burn_in == found.rows[0] <= found.rows[-1] < len(series)


@pytest.mark.parametrize(("series", "cause"), [([1, 2, np.nan], "Row 3 "), ([], "no rows"), ([[[1]]], "shape")])
def test_bad_chains(series, cause):
    with pytest.raises(BoundcheckError, match=cause):
        stationary_rows(series)
