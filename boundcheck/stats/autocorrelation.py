"""How long a series remembers: Sokal's integrated autocorrelation time, with a window that oscillation cannot cut."""

from dataclasses import dataclass

import numpy as np

from boundcheck.arithmetic.intervals import Floats

WINDOW_TIMES = 5


@dataclass(frozen=True)
class Autocorrelation:
    time: float  # at least 1. If the window does not close, the true time is probably longer
    fades: bool  # whether the window closes within a quarter of the series
    oscillates: bool


def memory_of(series: Floats) -> Autocorrelation:
    """τ = 1 + 2 Σ ρ(k), summed to the first lag M with M ≥ 5τ. The series must vary.

    Where ρ changes sign, that sum can be 0 or negative while rows still depend on each other. 1 + 4 Σ ρ(k)² cannot,
    and is about the same for an exponential decay. So the window waits for both, and an oscillation gets the second.
    """
    count = len(series)
    rho = autocorrelation(series)[1 : max(2, count // 4)]
    signed, squared = 1 + 2 * np.cumsum(rho), 1 + 4 * np.cumsum(rho**2)
    closed = np.arange(1, len(rho) + 1) >= WINDOW_TIMES * np.maximum(signed, squared)
    window = int(closed.argmax()) + 1 if closed.any() else len(rho)
    # Subtracting the series' own mean lowers every ρ(k) by τ/count.
    time = float(signed[window - 1]) / (1 - (2 * window + 1) / (count + 2))
    cancels = time < squared[window - 1] / 2
    trough = int(rho[:window].argmin())
    swings_back = -rho[trough] > 0.3 and rho[trough:window].max() > -rho[trough] / 2
    time = float(squared[window - 1]) if cancels else max(1.0, time)
    return Autocorrelation(time, bool(closed.any()), bool(cancels and swings_back))


def autocorrelation(series: Floats) -> Floats:
    """ρ(k) for every lag k from 0."""
    centred = series - series.mean()
    size = 1 << (2 * len(series) - 1).bit_length()
    covariance = np.fft.irfft(np.abs(np.fft.rfft(centred / np.abs(centred).max(), size)) ** 2)[: len(series)]
    return np.asarray(covariance / covariance[0])
