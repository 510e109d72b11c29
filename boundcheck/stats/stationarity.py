"""Nearly independent draws from one trajectory: a sliding Geweke test for the burn-in, then thinning."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtr

from boundcheck.errors import BoundcheckError
from boundcheck.stats.autocorrelation import Floats, memory_of

Status = Literal["stationary", "too-short", "drifting", "oscillating", "constant"]

MIN_ROWS = 100
MIN_TIMES = 50  # a chain must be this many autocorrelation times long for that time to be trusted
STARTS = 20  # the burn-ins tried are multiples of 1/20 of the chain, up to half of it
LEVEL = 0.05
DIRECTIONS = 8
ROUNDING = 4 * np.finfo(np.float64).eps


@dataclass(frozen=True, eq=False)
class Stationarity:
    """Unless the status is "stationary", the numbers are best guesses and `rows` are not independent draws."""

    status: Status
    reason: str  # one sentence for the user
    burn_in: int  # rows left out at the start
    autocorrelation_time: float  # in rows; finite, and at least 1
    rows: NDArray[np.int64]  # from 0

    @property
    def stationary(self) -> bool:
        return self.status == "stationary"

    def as_dict(self) -> dict[str, Any]:
        names = ("status", "reason", "burn_in", "autocorrelation_time")
        return {name: getattr(self, name) for name in names} | {"rows_kept": len(self.rows)}


def stationary_rows(series: ArrayLike, *, seed: int = 0) -> Stationarity:
    """Which rows of a chain are nearly independent draws from its stationary law.

    `series` is a scalar along the chain, such as the loss, or the trajectory itself with a state in each row.
    Every column must pass, and the slowest sets the thinning. More than 8 columns are projected on 8 random directions.

    Example:
        found = stationary_rows(losses)
        draws = weights[found.rows] if found.stationary else None
    """
    columns = _scalars(series, seed)
    count = columns.shape[1]

    def answer(status: Status, reason: str, burn_in: int = 0, time: float = 1.0) -> Stationarity:
        return Stationarity(status, reason, burn_in, time, np.arange(burn_in, count, math.ceil(time)))

    if count < MIN_ROWS:
        return answer("too-short", f"The chain has {count} rows, and the test needs at least {MIN_ROWS}.")
    moves = np.abs(columns - columns[:, -1:]) > ROUNDING * np.abs(columns[:, -1:])
    if not moves[:, 3 * count // 4 - 1 :].any():
        still = int(np.flatnonzero(moves.any(axis=0)).max(initial=-1)) + 1
        return answer("constant", f"The chain is constant from row {still + 1:,} on.", still)
    columns = columns[moves[:, 3 * count // 4 - 1 :].any(axis=1)]

    critical = -ndtri(LEVEL / 2 / len(columns))
    starts = (count * step // STARTS for step in range(STARTS // 2 + 1))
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

    Both variances come from the last half, so that a transient cannot hide behind its own spread.
    """
    first, last = series[: len(series) // 10], series[len(series) // 2 :]
    memory, centre, unit = memory_of(last), last.mean(), np.ptp(last)
    error = np.std((last - centre) / unit) * math.sqrt(memory.time * (1 / len(first) + 1 / len(last)))
    with np.errstate(over="ignore"):
        t = (first.mean() - centre) / unit / error
    freedom = len(last) / (2 * memory.window + 1)  # of the estimated variance
    return math.copysign(ndtri(max(stdtr(freedom, -abs(t)), 1e-300)), t)


def _scalars(series: ArrayLike, seed: int) -> Floats:
    """A row for each scalar that is tested."""
    states = np.asarray(series, dtype=np.float64)
    if states.ndim == 1:
        states = states[:, None]
    if states.ndim != 2 or not states.size:
        raise BoundcheckError(f"A chain has one state in each row, but this array has shape {states.shape}.")
    if (bad := np.flatnonzero(~np.isfinite(states).all(axis=1))).size:
        raise BoundcheckError(f"Row {bad[0] + 1} of the chain is not finite.")
    if states.shape[1] > DIRECTIONS:
        states = (states - states[-1]) @ np.random.default_rng(seed).standard_normal((states.shape[1], DIRECTIONS))
    return np.ascontiguousarray(states.T)
