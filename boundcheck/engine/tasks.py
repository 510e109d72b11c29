"""How a segment of steps is shared among threads, in tasks short enough for Ctrl-C."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from boundcheck.engine.driver import RUN, Fields, Segment, Workspace, driver, workspace
from boundcheck.engine.interrupts import between_passes
from boundcheck.engine.kernel import Tile, round_up
from boundcheck.executor import in_turns

# In nanoseconds, by step_cost.
_USUAL_TASK = 2e6  # short, so that a worker on a busy core does not keep the others waiting
_SHORTEST_TASK = 1e5  # less is not worth waking a thread for
LONGEST_SEGMENT = 1e11  # keeps the lists of blocks and turns short


def run(segment: Segment, steps: int, state: Fields, tile: Tile, sample_cost: float, workers: int) -> None:
    """Take the chains through `segment`, in place. Blocks of them take turns, so that a few keep all workers busy."""
    _, chains, d = state.values.shape
    drive, spare = driver(), list[Workspace]()
    turns, samples = _turns(segment, steps, _USUAL_TASK / (sample_cost * min(chains, tile.lanes)))

    def advance(low: int, high: int) -> Iterator[None]:
        for begin, end in pairwise(turns):
            try:
                work = spare.pop()
            except IndexError:
                work = workspace(tile, segment)
            drive(segment, begin, end, state, low, high, tile, work)
            spare.append(work)
            yield

    if not drive.overloads:
        with between_passes():
            next(advance(0, 0))  # compile in this thread, where Ctrl-C can stop it
    size = _block_size(chains, tile.lanes, samples * sample_cost + d, workers)
    in_turns([advance(low, min(chains, low + size)) for low in range(0, chains, size)], workers)


def _turns(segment: Segment, steps: int, most_samples: float) -> tuple[list[int], int]:
    """The steps at which a turn ends, from 0 on, and the samples that a chain uses in all."""
    if len(segment.sizes) == RUN:
        batch = int(segment.sizes[0])
        return [*range(0, steps, int(most_samples / batch) + 1), steps], steps * batch
    used = np.cumsum(segment.sizes[:steps])
    return [*np.flatnonzero(np.diff(used // most_samples, prepend=-1)).tolist(), steps], int(used[-1])


def _block_size(chains: int, lanes: int, chain_cost: float, workers: int) -> int:
    """Whole tiles of chains, in blocks that are short and give every worker as many."""
    work = chains * chain_cost
    blocks = min(round_up(int(work / _USUAL_TASK) + 1, workers), int(work / _SHORTEST_TASK) + 1)
    return round_up(-(-chains // blocks), lanes)
