"""Whether two chains on the same batches merge, and how fast."""

from dataclasses import dataclass

import numpy as np

from boundcheck.arithmetic.intervals import EPSILON, Floats
from boundcheck.engine.state import ChainState
from boundcheck.estimators.dynamics.sampled import Sampled
from boundcheck.estimators.dynamics.spectrum import Carry

NEAR, MERGED = 1e-4, 1e-8  # shares of a pair's first distance


@dataclass(frozen=True)
class Synchronization:
    pairs: int
    steps: int  # for which they were followed
    merged: int  # how many came within `MERGED` of their first distance
    median_steps: int | None  # that this took, if most pairs merged
    rate: Sampled  # the change in log distance a step
    median_distances: list[tuple[int, float]]  # steps, and the share of its first distance that a pair has left


@dataclass(frozen=True)
class Distances:
    """The logarithm of each pair's distance, as a share of its first, with a row for each of the steps `ks`."""

    ks: Floats
    logs: Floats

    def among(self, pairs: slice) -> "Distances":
        return Distances(self.ks, self.logs[:, pairs])


@np.errstate(all="ignore")
def follow_pairs(carry: Carry, state: ChainState, steps: int) -> Distances:
    """At steps that grow by an eighth, so that a pair is seen to have merged before rounding takes over."""

    def log_distances(now: ChainState) -> Floats:
        assert now.v is not None
        return np.log(np.linalg.norm(now.w - now.v, axis=1))  # type: ignore[no-any-return]

    first, ks, logs = log_distances(state), [0], [np.zeros(len(state.w))]
    apart = np.ones(len(state.w), bool)
    while ks[-1] < steps and apart.any():
        ks.append(min(steps, ks[-1] + 1 + ks[-1] // 8))
        state = carry(state, ks[-1] - ks[-2])
        logs.append(log_distances(state) - first)
        apart &= logs[-1] > np.log(MERGED)
    return Distances(np.array(ks, float), np.array(logs))


@np.errstate(all="ignore")
def synchronization(distances: Distances) -> Synchronization:
    """The rate is taken between the times at which a pair is first near and first merged.

    Those are stopping times, so the pooled ratio favours neither quick pairs nor slow ones. A pair that is never
    seen in between counts from halfway, when the quick directions have died down.
    """
    ks, logs = distances.ks, distances.logs
    near, merged = logs <= np.log(NEAR), logs <= np.log(MERGED)
    has_merged, pairs = merged.any(axis=0), np.arange(logs.shape[1])
    end = np.where(has_merged, merged.argmax(axis=0), len(ks) - 1)
    halfway = np.searchsorted(ks, ks[end] / 2, side="right") - 1
    begin = np.where(near.any(axis=0) & (near.argmax(axis=0) < end), near.argmax(axis=0), halfway)
    falls = logs[end, pairs] - logs[begin, pairs]
    if np.isneginf(falls).mean() < 0.5:  # rounding has joined a few; if it is most, some map is constant
        falls = np.maximum(falls, np.log(EPSILON))
    kept = falls < np.inf  # not those that overflowed
    medians = np.exp(np.median(logs, axis=1))
    middle = np.sort(np.where(has_merged, ks[end], np.inf))[len(pairs) // 2]
    return Synchronization(
        len(pairs),
        int(ks[end].max()),
        int(has_merged.sum()),
        int(middle) if middle < np.inf else None,
        Sampled.of(falls[kept], (ks[end] - ks[begin])[kept]),
        [
            (int(k), float(x))
            for k, x in zip(ks, medians, strict=True)
            if k <= ks[end].max() and MERGED / 1e4 < x < np.inf
        ],
    )
