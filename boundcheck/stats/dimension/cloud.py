"""A cloud, checked: which of its rows are distinct, which are used, and how finely they are written."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from boundcheck.arithmetic.intervals import Floats
from boundcheck.errors import BoundcheckError
from boundcheck.stats.rows import Indices, Rows, as_rows, blocks, finite_size

MIN_POINTS = 100
PROBED_ROWS = 16
PROBED_COLUMNS = 64
ASYMMETRY = 1e-6  # that rounding may leave in a matrix of distances, as a share of its size
TINY = 1e-150  # its square is still a float


@dataclass(frozen=True, eq=False)
class Cloud:
    points: Rows  # every row, in units that keep squares in range
    log_unit: float
    firsts: Indices  # for each row, the first that equals it
    distinct: int
    are_distances: bool  # whether each row holds a point's distances to all points, and not its coordinates

    @classmethod
    def of(cls, values: ArrayLike) -> "Cloud":
        points = as_rows(values, "cloud")
        size = finite_size(points, "cloud") if len(points) else 0.0
        firsts = _firsts(points) if len(points) else np.zeros(0, dtype=np.int64)
        distinct = int((firsts == np.arange(len(points))).sum())
        if len(points) < MIN_POINTS and not distinct == 1 < len(points):
            raise BoundcheckError(f"A dimension needs at least {MIN_POINTS} points, but the cloud has {len(points)}.")
        are_distances = is_distance_matrix(points)
        if distinct == 1 or 1e-50 < size < 1e100:
            return cls(points, 0.0, firsts, distinct, are_distances)
        points = points * (points != points[0]).any(axis=0)  # a constant coordinate must not set the unit
        power = int(np.frexp(np.abs(points).max())[1]) - 300
        return cls(np.ldexp(points.astype(np.float64), -power), power * np.log(2), firsts, distinct, are_distances)

    @property
    def duplicates(self) -> int:
        return len(self.points) - self.distinct

    def sample(self, limit: int, rng: np.random.Generator) -> tuple[Indices, Indices]:
        """At most `limit` distinct rows, in order, and how often each is met while drawing them."""
        drawn = self.firsts
        if self.distinct > limit:
            drawn = rng.permutation(drawn)
            drawn = drawn[: np.sort(np.unique(drawn, return_index=True)[1])[limit]]
        return np.unique(drawn, return_counts=True)

    def float_step(self, rows: Indices) -> float:
        """The distance between neighbouring floats near a usual point. Widening float32 does not refine it."""
        probe = self.points[rows[:: max(1, len(rows) // PROBED_ROWS)]].astype(np.float64, copy=False)
        with np.errstate(over="ignore", under="ignore"):
            narrow = np.float32 if (probe.astype(np.float32) == probe).all() else np.float64
        epsilon = np.finfo(np.float16 if self.points.dtype == np.float16 else narrow).eps
        if self.are_distances:
            return float(epsilon) * float(np.median(probe)) + TINY
        probe *= (probe != probe[0]).any(axis=0)  # a constant coordinate has no rounding, however large it is
        return float(epsilon) * float(np.sqrt(np.median(np.vecdot(probe, probe)))) + TINY

    def grid_step(self, rows: Indices) -> float:
        """The step of the finest coordinate, if the cloud is rounded to decimals. If not, it is far below the edges."""
        varying = np.flatnonzero(self.points[rows[0]] != self.points[rows[-1]])
        wide = self.points.shape[1] > PROBED_COLUMNS
        columns = varying[:PROBED_COLUMNS] if wide else np.arange(self.points.shape[1])
        steps = []
        for column in self.points[np.ix_(rows, columns)].T.astype(np.float64):
            values = np.unique(column)
            coarse = np.abs(values) >= np.median(np.abs(values))  # significant digits are finer near 0
            steps.append(np.diff(values)[coarse[1:] | coarse[:-1]].min(initial=np.inf))
        return float(min(steps))


@np.errstate(all="ignore")
def is_distance_matrix(table: Rows) -> bool:
    """Square and symmetric, with a zero diagonal, up to rounding."""
    if table.shape[0] != table.shape[1] or len(table) < 2:
        return False
    rounding = ASYMMETRY * np.abs(table[0].astype(np.float64)).max()
    if not (0 < rounding < np.inf and np.abs(table.diagonal().astype(np.float64)).max() <= rounding):
        return False
    pairs = zip(blocks(table), blocks(table.T), strict=True)
    if not all(np.abs(rows - columns).max() <= rounding for rows, columns in pairs):
        return False
    if (least := table.min()) < -rounding:
        raise BoundcheckError(f"The table is symmetric with a zero diagonal, but {least:g} cannot be a distance.")
    return True


def _firsts(points: Rows) -> Indices:
    """A few columns tell most rows apart, so a wide cloud is not read whole."""
    stride = -(-points.shape[1] // PROBED_COLUMNS)
    keys = np.concatenate([_hashes(block) for block in blocks(points[:, ::stride])])
    if stride > 1:
        _, groups, counts = np.unique(keys, return_inverse=True, return_counts=True)
        for row in np.flatnonzero(counts[groups] > 1):
            keys[row] = _hashes(points[row : row + 1].astype(np.float64))[0]
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[groups]


def _hashes(block: Floats) -> Indices:
    records = np.add(block, 0.0, order="C").view(f"V{8 * block.shape[1]}")  # adding 0 turns -0 into 0
    return np.fromiter(map(hash, records.ravel().tolist()), dtype=np.int64, count=len(block))
