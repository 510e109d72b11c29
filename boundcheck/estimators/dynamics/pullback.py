"""The pullback attractor: where the chain is now, if it has run on one fixed sequence of maps since the distant past.

The maps are increasing on a well, so the images of its two ends enclose the image of every point. Going further back
only narrows them, and they close on one point.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from boundcheck.arithmetic.intervals import Floats, Intervals
from boundcheck.estimators.dynamics.slopes import Slope, batch_slopes
from boundcheck.problems.absorbing import Well
from boundcheck.problems.gradients import FormulaGradients
from boundcheck.problems.problem import Problem

NARROW = 1e-9  # of a well's width
_MOST_STEPS = 1 << 17  # back, for all wells together; for formulas that are no polynomials, a 16th of it
_FEWEST_STEPS = 1 << 9

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Image:
    """Of a well, under the last `steps_back` maps of the past."""

    low: float
    high: float
    steps_back: int
    is_narrow: bool


def past_maps(problem: Problem, seed: int, count: int) -> Indices:
    """Indices into `problem.batches`, the most recent first. A longer past only adds to the end."""
    assert problem.batches is not None
    return (np.random.default_rng(seed).random(count) * len(problem.batches)).astype(np.intp)


def pulled_back(problem: Problem, wells: Sequence[Sequence[Well]], seed: int) -> dict[Well, Image]:
    """For the wells of each coordinate, on which all maps must be increasing."""
    assert problem.batches is not None
    allowed = _MOST_STEPS // (16 if isinstance(problem.losses.gradients, FormulaGradients) else 1)
    past = past_maps(problem, seed, max(_FEWEST_STEPS, allowed // sum(map(len, wells))))
    images = dict[Well, Image]()
    for coordinate, row in enumerate(wells):
        slopes = batch_slopes(problem.losses, coordinate, problem.batches)
        images |= {well: _image(problem, slopes, well, past) for well in row}
    return images


def _image(problem: Problem, slopes: list[Slope], well: Well, past: Indices) -> Image:
    """Floats find how far back to go. Then they run with a small push outward, and intervals confirm every step."""
    eta, ends = float(problem.eta), (well.low.floats[1], well.high.floats[0])
    wanted = NARROW * (ends[1] - ends[0])

    def paths(count: int, push: float = 0) -> Floats:
        maps = past[:count][::-1].tolist()
        return np.array(
            [_path(slopes, eta, maps, end, sign * push, ends) for end, sign in zip(ends, (-1, 1), strict=True)]
        )

    count = 8
    while count < len(past) and np.ptp(paths(count)[:, -1]) > wanted / 2:
        count = min(2 * count, len(past))
    low, high = well.low.hull(well.high).floats
    for push in max(map(abs, ends)) * np.logspace(-14, -8, 4):
        if _is_confirmed(problem, well, past[:count][::-1], found := paths(count, push), ends):
            low, high = (
                outer if x == end else x for x, end, outer in zip(found[:, -1], ends, (low, high), strict=True)
            )
            break
    return Image(float(low), float(high), count, bool(high - low <= wanted))


def _path(
    slopes: list[Slope], eta: float, maps: list[int], x: float, push: float, ends: tuple[float, float]
) -> list[float]:
    path = [x]
    for chosen in maps:
        x = min(max(x - eta * float(slopes[chosen](x)) + push, ends[0]), ends[1])
        path.append(x)
    return path


def _is_confirmed(problem: Problem, well: Well, maps: Indices, paths: Floats, ends: tuple[float, float]) -> bool:
    """Whether each point lies outward of the image of the one before. One at its end stands for the true end."""
    for chosen in np.unique(maps):
        steps = np.flatnonzero(maps == chosen)
        for side, end in enumerate((well.low, well.high)):
            before, after = paths[side, steps], paths[side, steps + 1]
            at_end, true_end = before == ends[side], Intervals.of(end)
            points = Intervals(np.where(at_end, true_end.low, before), np.where(at_end, true_end.high, before))
            images = points - well.losses[chosen].derivative(points) * problem.eta
            if not ((after >= images.high if side else after <= images.low) | (after == ends[side])).all():
                return False
    return True
