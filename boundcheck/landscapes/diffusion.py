"""The stationary law of the diffusion that is said to approximate SGD, for separable losses.

    dW = −∇(F + η|∇F|²/4) dt + √(ηΣ(W)) dB,  with Σ the covariance of a batch's gradient.

A coordinate's drift and variance depend on that coordinate alone, so it is a diffusion by itself in any dimension.
Its density is exp(−Φ)/Σ, where Φ' = −2·drift/(ηΣ). Where Σ vanishes it passes only in the direction of the drift.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from boundcheck.arithmetic.intervals import Floats
from boundcheck.errors import Unknown
from boundcheck.landscapes.absorbing import Landscape
from boundcheck.landscapes.slopes import slope_of
from boundcheck.problems.problem import Problem

_NODES = 2048  # between two landmarks
_FARTHEST = 1e9  # in widths of the landscape
_MOST_DIPS = 16
_SILENT = 1e-26  # a variance of the slopes, as a share of their square, that may be rounding alone


@dataclass(frozen=True)
class Marginal:
    """The law that one coordinate settles to from its start."""

    edges: Floats
    masses: Floats  # between neighbouring edges
    laws: int  # how many stationary laws there are to mix; more than one needs a vanishing variance

    def within(self, low: float, high: float) -> float:
        """Summed directly, so that a tiny mass keeps its digits. Both ends must be landmarks, or infinite."""
        return float(self.masses[(self.edges[:-1] >= low) & (self.edges[1:] <= high)].sum())

    def outside(self, spans: Sequence[Sequence[float]]) -> float:
        ends = [-np.inf, *(end for span in spans for end in span), np.inf]
        return min(1.0, sum(map(self.within, ends[::2], ends[1::2])))

    def below(self, x: Floats) -> Floats:
        """The distribution function."""
        return np.asarray(np.interp(x, self.edges, np.concatenate([[0], np.cumsum(self.masses)])))


class Diffusion:
    """Of one coordinate."""

    def __init__(self, landscape: Landscape, axis: int) -> None:
        problem, coordinate = landscape.problem, landscape.coordinates[axis]
        self.eta, self._factor = float(problem.eta), float(problem.variance_factor)
        self._mean = slope_of(coordinate.mean)
        self._slopes = [
            (slope_of(curve), n / problem.n_data) for curve, n in zip(coordinate.curves, coordinate.counts, strict=True)
        ]

    def variance(self, x: Floats, floor: float = 0) -> Floats:
        """0 where rounding could account for it, beside a variance of `floor` elsewhere."""
        mean = self._mean(x)
        found = self._factor * sum(share * (slope(x) - mean) ** 2 for slope, share in self._slopes)
        return np.where(found > _SILENT * (self._factor * mean**2 + floor), found, 0)

    def drift(self, x: Floats, width: float) -> Floats:
        reach = 1e-5 * width + 1e-8 * np.abs(x)
        behind, here, ahead = (self._mean(x + shift) for shift in (-reach, 0, reach))
        return np.asarray(-here * (1 + self.eta * (ahead - behind) / (4 * reach)))

    @np.errstate(all="ignore")
    def settled(self, start: float, landmarks: Sequence[float]) -> Marginal:
        """The landmarks, such as the ends of the wells, become edges."""
        width, marks = max(landmarks) - min(landmarks), np.unique([*landmarks, start])
        floor = float(self.variance(np.array(landmarks)).max())
        edges, beside = _grid(marks, width), width * np.geomspace(1e-7, 1, _NODES // 2)
        edges = np.union1d(edges, np.add.outer(self._dips(edges), np.r_[-beside, 0, beside]))
        middles, lengths = (edges[:-1] + edges[1:]) / 2, np.diff(edges)
        variances = self.variance(edges, floor), self.variance(middles, floor)
        drifts = self.drift(edges, width), self.drift(middles, width)
        at_edges, at_middles = (-2 * drift / (self.eta * v) for drift, v in zip(drifts, variances, strict=True))
        rises = lengths * (at_edges[:-1] + 4 * at_middles + at_edges[1:]) / 6  # of Φ, by Simpson's rule
        half_rises = lengths * (5 * at_edges[:-1] + 8 * at_middles - at_edges[1:]) / 24
        # The line falls into segments of noisy cells and of silent ones, which the drift alone crosses.
        is_noisy = np.isfinite(rises) & (variances[0][:-1] < np.inf) & (variances[0][1:] < np.inf)
        inward = np.sign(np.mean(landmarks) - middles)  # for where the slopes overflow
        heading = np.where(np.isfinite(drifts[1]), np.sign(drifts[1]), inward)
        cuts = np.flatnonzero((is_noisy[1:] != is_noisy[:-1]) | ~is_noisy[1:] & (heading[1:] != heading[:-1])) + 1
        segments = [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(lengths)])]
        line = _Line(edges, is_noisy, heading, rises, segments)
        masses = np.zeros(len(lengths))
        for cells, chance in line.ends_from(start):
            potential = line.potential(cells)
            logs = -potential - np.log(variances[0][cells.start : cells.stop + 1])
            middle_logs = -potential[:-1] - half_rises[cells] - np.log(variances[1][cells])
            masses[cells] += chance * _shares(logs, middle_logs, lengths[cells])
        if not masses[np.abs(middles - np.mean(landmarks)) > _FARTHEST * width / 10].sum() < 1e-6:
            raise Unknown("its tails are too heavy for a stationary law to be found")
        return Marginal(edges, masses, sum(map(line.is_closed, segments)))

    def _dips(self, x: Floats) -> list[float]:
        """The deepest local minima of the variance, to the last digit, since one of them may be a zero."""
        values = self.variance(x)
        lower = (values[1:-1] < values[:-2]) & (values[1:-1] <= values[2:])
        sharp = np.flatnonzero(lower & (values[1:-1] < np.maximum(values[:-2], values[2:]) * 0.999)) + 1
        dips = []
        for at in sharp[np.argsort(np.abs(x[sharp] - np.median(x)))][:_MOST_DIPS]:
            low, high = x[at - 1], x[at + 1]
            for _ in range(12):
                near = np.linspace(low, high, 65)
                best = int(self.variance(near).argmin())
                low, high = near[max(best - 1, 0)], near[min(best + 1, 64)]
            dips.append(float(near[best]))
        return dips


@dataclass(frozen=True)
class _Line:
    """Which segments the diffusion ends in."""

    edges: Floats
    is_noisy: np.ndarray[tuple[int], np.dtype[np.bool_]]
    heading: Floats  # of the drift in each cell
    rises: Floats
    segments: list[slice]

    def exits(self, cells: slice) -> tuple[bool, bool]:
        """Whether it can be left on the left, and on the right."""
        beside = (cells.start - 1, cells.stop) if self.is_noisy[cells.start] else (cells.start, cells.start)
        left, right = (float(self.heading[cell]) if 0 <= cell < len(self.heading) else 0 for cell in beside)
        return left < 0, right > 0

    def is_closed(self, cells: slice) -> bool:
        return bool(self.is_noisy[cells.start]) and not any(self.exits(cells))

    def potential(self, cells: slice) -> Floats:
        """Φ at the edges, summed from where it is flattest: it is huge at the ends, and would lose its digits."""
        rises = self.rises[cells]
        middle = int(np.abs(rises / np.diff(self.edges)[cells]).argmin())
        return np.concatenate([-np.cumsum(rises[:middle][::-1])[::-1], [0], np.cumsum(rises[middle:])])

    def ends_from(self, start: float) -> list[tuple[slice, float]]:
        """The closed segments that it reaches, with their probabilities."""
        edge = int(np.searchsorted(self.edges, start))
        place = next(place for place, cells in enumerate(self.segments) if edge < cells.stop)
        cells = self.segments[place]
        left, right = self.exits(cells)
        if not (left and right):
            return [(self._followed(place, right - left), 1)]
        potential = self.potential(cells)
        scale = _shares(potential, (potential[:-1] + potential[1:]) / 2, np.diff(self.edges)[cells])
        rightward = float(scale[: edge - cells.start].sum())  # by the scale function, the integral of exp(Φ)
        return [(self._followed(place - 1, -1), 1 - rightward), (self._followed(place + 1, 1), rightward)]

    def _followed(self, place: int, direction: int) -> slice:
        while 0 <= place < len(self.segments):
            if self.is_closed(cells := self.segments[place]):
                return cells
            if not self.exits(cells)[direction > 0]:
                raise Unknown("it comes to rest at a point where its noise vanishes, and has no density")
            place += direction
        raise Unknown("it drifts off to infinity")


def _grid(marks: Floats, width: float) -> Floats:
    """Crowded towards every mark, where the density may be steep, and geometric in the tails."""
    shares = (1 - np.cos(np.linspace(0, np.pi, _NODES + 1)[1:-1])) / 2
    tail = width * np.geomspace(1e-7, _FARTHEST, 2 * _NODES)
    between = (low + shares * (high - low) for low, high in pairwise(marks))
    return np.unique(np.concatenate([marks[0] - tail, marks, *between, marks[-1] + tail]))


def _shares(logs: Floats, middle_logs: Floats, lengths: Floats) -> Floats:
    """Each cell's share of the integral of a function, from its logarithms, by Simpson's rule."""
    middle_logs = np.minimum(middle_logs, np.maximum(logs[:-1], logs[1:]) + 1)  # the rule overshoots beside a zero of Σ
    at_edges, at_middles = np.exp(logs - logs.max()), np.exp(middle_logs - logs.max())
    cells: Floats = lengths * (at_edges[:-1] + 4 * at_middles + at_edges[1:])
    return cells / float(cells.sum())


def are_independent(problem: Problem, spans: Sequence[Sequence[float]]) -> bool:
    """Whether Σ is diagonal, as far as 16 points in each coordinate show. Then the joint law is the product."""
    shares = np.sin(np.arange(1, 17) ** 2) * 0.75 + 0.5
    pairs = zip(problem.losses.curves(), spans, strict=True)
    slopes = np.hstack([[slope_of(curve)(low + shares * (high - low)) for curve in row] for row, (low, high) in pairs])
    deviations, owner = slopes - slopes.mean(axis=0), np.repeat(np.arange(problem.d), len(shares))
    deviations /= np.linalg.norm(deviations, axis=0) + 1e-300
    return not (np.abs(deviations.T @ deviations)[owner[:, None] != owner] > 1e-9).any()
