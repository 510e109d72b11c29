"""Noise added to the gradient: a pure function of (seed, chain, step, coordinate)."""

from collections.abc import Callable
from functools import cache

import numpy as np

from boundcheck.engine.compiler import compiled, entry_point
from boundcheck.engine.elementary import as_float, exp, log, sin_pi
from boundcheck.engine.kernel import Tile, round_up
from boundcheck.engine.simd import LANES, fma, load, reinterpret, sqrt, store, where
from boundcheck.engine.streams import NOISE_CHAINS, NOISE_STEPS, Words, sources, word
from boundcheck.errors import BoundcheckError
from boundcheck.problems.gradients import Floats

GAUSSIAN = np.inf  # as a number of moments


def moment_count(noise_moments: float | None) -> float:
    if noise_moments is not None and not 1 < noise_moments < np.inf:
        raise BoundcheckError(f"Noise has a finite number of moments above 1, but noise_moments={noise_moments}.")
    return GAUSSIAN if noise_moments is None else float(noise_moments)


@compiled
def key_entries(keys: Words, source: Words, first: int, chains: int, tile: Tile) -> None:
    """Give each coordinate of the chains from `first` on its key. The padding keeps the key 0, and gets no noise."""
    for lane in range(chains):
        chain_key = word(source[NOISE_CHAINS], first + lane)
        for c in range(len(tile.columns)):
            keys[lane * tile.lane_stride + tile.columns[c]] = word(chain_key, c) | np.uint64(1)


@compiled
def perturb(w: Floats, v: Floats, keys: Words, source: Words, step: int, scale: float, moments: float) -> None:
    """Add scale·ξ to `w`, and to `v` unless it is empty."""
    step_key = word(source[NOISE_STEPS], step)
    for at in range(0, len(keys), LANES):
        key = load(keys, at, LANES)
        bits = word(key ^ step_key, 0)
        log_u = log((as_float(bits >> 12) + 0.5) * 2.0**-52)
        if moments == GAUSSIAN:  # Box and Muller
            xi = sqrt(-2.0 * log_u) * sin_pi((as_float(word(key ^ step_key, 1) >> 12) + 0.5) * 2.0**-52 - 0.5)
        else:
            xi = reinterpret(reinterpret(exp(fma(2.0, log(1.0 - log_u), log_u) / -moments)) | (bits << 63))
        xi = where(key == 0, 0.0, xi)
        store(w, at, fma(scale, xi, load(w, at, LANES)))
        if len(v):
            store(v, at, fma(scale, xi, load(v, at, LANES)))


def noises(d: int, *, seed: int, chain: int, step: int, noise_moments: float | None = None) -> Floats:
    """The ξ that a chain uses in the step from w_(step−1) to w_step."""
    tile = Tile(1, 0, np.arange(d), round_up(d))
    xi, keys = np.zeros(tile.size), np.zeros(tile.size, np.uint64)
    _noise_once()(xi, keys, sources(seed), int(chain), int(step), tile, moment_count(noise_moments))
    return xi[:d]


@cache
def _noise_once() -> Callable[..., None]:
    def once(xi: Floats, keys: Words, source: Words, chain: int, step: int, tile: Tile, moments: float) -> None:
        key_entries(keys, source, chain, 1, tile)
        perturb(xi, xi[:0], keys, source, step, 1.0, moments)

    return entry_point(once, "noise_once")
