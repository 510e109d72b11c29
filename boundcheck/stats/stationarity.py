"""Nearly independent draws from one trajectory: a sliding Geweke test for the burn-in, then thinning."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from boundcheck.arithmetic.intervals import Floats
from boundcheck.errors import BoundcheckError
from boundcheck.stats.autocorrelation import memory_of
from boundcheck.stats.rows import Indices, as_rows, blocks, finite_size, generator

ChainStatus = Literal["stationary", "too-short", "drifting", "oscillating", "constant"]

MIN_ROWS = 100
MIN_TIMES = 50  # a chain must be this many autocorrelation times long for that time to be trusted
STARTS = 20  # the burn-ins tried are multiples of 1/20 of the chain, up to half of it
LEVEL = 0.05
DIRECTIONS = 8
TIMES_PER_COSINE, FEWEST_COSINES, MOST_COSINES = 4, 4, 40
ROUNDING = 4 * np.finfo(np.float64).eps


@dataclass(frozen=True, eq=False)
class Stationarity:
    """What `stationary_rows` found.

    Unless the status is "stationary", the numbers are best guesses and `rows` are not independent draws.

    Attributes:
        status: "stationary", "too-short", "drifting", "oscillating" or "constant".
        reason: one sentence that explains the status.
        burn_in: how many rows are left out at the start.
        autocorrelation_time: in rows. It is finite, and at least 1.
        rows: the indices of the rows to keep, from 0.
    """

    status: ChainStatus
    reason: str
    burn_in: int
    autocorrelation_time: float
    rows: Indices

    @property
    def stationary(self) -> bool:
        return self.status == "stationary"

    @property
    def stride(self) -> int:
        return _stride(self.autocorrelation_time)

    def as_dict(self) -> dict[str, object]:
        names = ("status", "reason", "burn_in", "autocorrelation_time", "stride")
        return {name: getattr(self, name) for name in names} | {"rows_kept": len(self.rows)}


def stationary_rows(series: ArrayLike, *, seed: int = 0) -> Stationarity:
    """Find which rows of a chain are nearly independent draws from its stationary law.

    Geweke's test finds the burn-in, and the autocorrelation time sets the thinning. Every column must pass, and the
    slowest sets the thinning.

    Args:
        series: a scalar along the chain, such as the loss, or the trajectory itself with a state in each row.
        seed: fixes the 8 random directions on which more than 8 columns are projected.

    Returns:
        A `Stationarity`. Use its `rows` only if its `stationary` is true.

    Raises:
        BoundcheckError: if the series is empty, or an entry is not a finite number.

    Example:
        >>> stationary_rows(np.random.default_rng(0).normal(size=1000)).status
        'stationary'
        >>> stationary_rows(np.arange(1000)).stationary
        False
    """
    columns = _scalars(series, seed)
    count = columns.shape[1]

    def answer(status: ChainStatus, reason: str, burn_in: int = 0, time: float = 1.0) -> Stationarity:
        return Stationarity(status, reason, burn_in, time, np.arange(burn_in, count, _stride(time)))

    if count < MIN_ROWS:
        return answer("too-short", f"The chain has {count} rows, and the test needs at least {MIN_ROWS}.")
    moves = np.abs(columns - columns[:, -1:]) > ROUNDING * np.abs(columns[:, -1:])
    last_moves = (moves * np.arange(1, count + 1)).max(axis=1)
    varies = last_moves > 3 * count // 4  # so every stretch that is tested does
    still = int(last_moves[~varies].max(initial=0))
    if not varies.any():
        return answer("constant", f"The chain is constant from row {still + 1:,} on.", still)
    columns = columns[varies]

    critical = -NormalDist().inv_cdf(LEVEL / 2 / len(columns))
    starts = (start for step in range(STARTS // 2 + 1) if (start := count * step // STARTS) >= still)
    passed = next((s for s in starts if all(abs(geweke_score(x[s:])) < critical for x in columns)), None)
    burn_in = count // 2 if passed is None else passed
    memories = [memory_of(column[burn_in:]) for column in columns]
    time = max(memory.time for memory in memories)
    if any(memory.oscillates and not memory.fades for memory in memories):
        return answer("oscillating", "The chain oscillates, and its autocorrelation does not die out.", burn_in, time)
    if passed is None:
        reason = "The chain still drifts: its start differs from its end, even without its first half."
        return answer("drifting", reason, burn_in, time)
    if count - burn_in < MIN_TIMES * time or not all(memory.fades for memory in memories):
        reason = (
            f"The chain is too short, or still drifts: its autocorrelation time is {time:,.1f} rows or more, which "
            f"takes {MIN_TIMES} times as many to measure, and it has {count - burn_in:,} after the burn-in."
        )
        return answer("too-short", reason, burn_in, time)
    reason = f"The chain passes Geweke's test from row {burn_in + 1:,} on, and its autocorrelation time is {time:,.1f}."
    return answer("stationary", reason, burn_in, time)


def geweke_score(series: Floats) -> float:
    """The mean of the first tenth against that of the last half. Standard normal if the series is stationary.

    The variance of such a mean comes from the last half alone, so that a transient cannot hide behind its own spread.
    It is the spectral density at 0, read from the slowest cosines, which leaves a ratio with Student's law.
    """
    from scipy.fft import dct
    from scipy.special import ndtri, stdtr

    first, last = series[: len(series) // 10], series[len(series) // 2 :]
    if not len(first) or not (unit := np.ptp(last)):
        raise BoundcheckError("A Geweke score needs a series of 10 rows or more, whose last half varies.")
    centre = last.mean()
    freedom = int(np.clip(len(last) / (TIMES_PER_COSINE * memory_of(last).time), FEWEST_COSINES, MOST_COSINES))
    density = np.mean(dct((last - centre) / unit, norm="ortho")[1 : freedom + 1] ** 2)
    with np.errstate(over="ignore"):
        ratio = (first.mean() - centre) / unit / np.sqrt((density + ROUNDING**2) * (1 / len(first) + 1 / len(last)))
    return math.copysign(ndtri(max(stdtr(freedom, -abs(ratio)), 1e-300)), ratio)


def _stride(time: float) -> int:
    """Rounded up, but not for the noise in a time that is really 1."""
    return math.ceil(time - 0.25)


def _scalars(series: ArrayLike, seed: int) -> Floats:
    """A row for each scalar that is tested, in units that cannot overflow."""
    states = as_rows(series, "chain")
    if not len(states):
        raise BoundcheckError("The chain has no rows.")
    size = max(finite_size(states, "chain"), 1e-300)
    if states.shape[1] <= DIRECTIONS:
        return np.asarray(np.ldexp(states.T.astype(np.float64, order="C"), -np.frexp(size)[1]))
    directions, end = generator(seed).standard_normal((states.shape[1], DIRECTIONS)), states[-1].astype(float) / size
    return np.hstack([directions.T @ (block / size - end).T for block in blocks(states)])
