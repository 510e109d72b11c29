"""Which trees and edges of a cloud can be trusted: not those set by repeats, rounding, clusters or even spacing."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from boundcheck.arithmetic.intervals import Floats
from boundcheck.stats.dimension import matrix
from boundcheck.stats.dimension.cloud import MIN_POINTS, Cloud
from boundcheck.stats.dimension.fits import POINTS_PER_CLUSTER, SMALLEST_TREE, LogFit, PublishedFit
from boundcheck.stats.dimension.trees import Space, Trees
from boundcheck.stats.rows import Indices

MAX_POINTS = 1 << 17  # in up to 3 dimensions; each further one halves it, down to what a matrix holds
READABLE = 3  # steps of the rounding
NEGLIGIBLE, MOST_LOST = 0.01, 0.3  # shares of the edges
COLLISIONS = 5  # the most repeats that rounding explains, for each edge that it spoils
ROUNDING_JUMP = 1e4  # from one edge to the next longer
CLUSTER_JUMP = 20
SMALLEST_CLUSTER = 8
THINNING = 8
ASKING_POINTS = 1024


@dataclass(frozen=True)
class FitPlan:
    trees: Trees
    fit: LogFit | PublishedFit | None  # None for atoms, whose dimension is 0
    notes: list[str]


def plan_for(cloud: Cloud, rng: np.random.Generator, published: bool) -> FitPlan:
    limit = matrix.MAX_POINTS if published else max(matrix.MAX_POINTS, MAX_POINTS >> max(0, cloud.points.shape[1] - 3))
    rows, counts = cloud.sample(limit, rng)
    notes = [f"A random {limit:,} of {cloud.distinct:,} distinct points are used."] if cloud.distinct > limit else []
    if cloud.are_distances:
        notes.insert(0, "The table is symmetric with a zero diagonal, so it is read as distances between points.")
    repeats, float_step = 1 - len(rows) / counts.sum(), cloud.float_step(rows)
    # Rounded coordinates show in points that meet. Distances may be rounded with no such sign.
    may_be_rounded = (repeats > NEGLIGIBLE or cloud.are_distances) and len(rows) > 1
    step = max(float_step, cloud.grid_step(rows)) if may_be_rounded else float_step
    trees = Trees(_space(cloud, rows), np.arange(len(rows))[None], step, rng)

    if not published and len(rows) > 1 and (radius := _twin_radius(trees)):
        trees, repeats = replace(trees.of(trees.space.apart(radius)), step=float_step), 0
        notes.append(f"{len(rows) - trees.size:,} points all but repeat another, and are merged with it.")
    if trees.size < MIN_POINTS and 2 * trees.size <= len(cloud.points):
        return FitPlan(
            trees, None, [*notes, f"The cloud only repeats {trees.size} point{'s' if trees.size > 1 else ''}."]
        )
    if published:
        return FitPlan(replace(trees, step=float_step), PublishedFit(trees.size), notes)

    bridges, lost = _count_bridges(trees.log_edges(trees.size)[0]), _lost(trees, trees.size)
    if bridges:
        notes.append(f"The cloud falls into {bridges + 1:,} distant clusters. The edges between them are left out.")
    if lost <= NEGLIGIBLE:
        is_even = trees.size >= 4 * POINTS_PER_CLUSTER * bridges and _is_evenly_spaced(trees)
        return _redrawn(trees, bridges, notes) if is_even else FitPlan(trees, LogFit(trees.size, bridges, lost), notes)

    # Points that meet only because digits run out are draws of their own. They count, but their edges are not read.
    collide = 0 < repeats < COLLISIONS * lost
    drawn = trees.of(rng.permutation(np.repeat(trees.pools[0], counts))[:limit]) if collide else trees
    if plan := _above_rounding(drawn, bridges, notes):
        return plan
    if repeats >= 0.5 or trees.step == float_step:
        return FitPlan(trees, None, [*notes, "The points are too coarsely rounded to show more than a finite set."])
    notes.append("The points lie on a coarse grid, so the fit is rough.")
    return FitPlan(replace(trees, step=float_step), LogFit(trees.size, bridges), notes)


def _space(cloud: Cloud, rows: Indices) -> Space:
    if cloud.are_distances:
        return matrix.DistanceMatrix(matrix.given_squares(cloud.points, rows))
    if len(rows) <= matrix.MAX_POINTS:
        return matrix.DistanceMatrix(matrix.squared_distances(cloud.points, rows))
    from boundcheck.stats.dimension.neighbours import NeighbourGraph

    return NeighbourGraph(cloud.points, rows)


def _above_rounding(trees: Trees, bridges: int, notes: list[str]) -> FitPlan | None:
    """With trees so small that most of their edges are longer than the rounding."""
    largest = trees.size
    while (lost := _lost(trees, largest)) > MOST_LOST:
        largest //= 2
        if largest < 2 * max(SMALLEST_TREE, POINTS_PER_CLUSTER * bridges):
            return None
    lost += 2 * np.sqrt(lost / largest)  # the share differs from tree to tree
    note = f"Rounding spoils the shortest edges. Among {largest:,} points, {lost:.0%} of them are left out."
    return FitPlan(trees, LogFit(largest, bridges, lost), [*notes, note])


def _redrawn(trees: Trees, bridges: int, notes: list[str]) -> FitPlan:
    """Random draws from a grid are random points rounded to it, and are read in the same way."""
    shortest = float(np.exp(trees.log_edges(trees.size)[0, 0]))
    drawn = replace(trees, pools=trees.rng.choice(trees.pools[0], trees.pools.shape), step=shortest)
    largest = max(trees.size // THINNING, SMALLEST_TREE, POINTS_PER_CLUSTER * bridges)
    note = f"The points are evenly spaced, as on a grid or a path, so random draws of up to {largest:,} stand for them."
    return FitPlan(drawn, LogFit(largest, bridges, MOST_LOST), [*notes, note])


def _lost(trees: Trees, size: int) -> float:
    return float((trees.log_edges(size) < np.log(READABLE * trees.step)).mean())


def _twin_radius(trees: Trees) -> float | None:
    """A length that parts near-repeats from the rest: groups that are mere rounding, or too small to be clusters."""
    edges = trees.log_edges(trees.size)[0]
    jumps, first, last = np.diff(edges), len(edges) // 100, len(edges) - len(edges) // SMALLEST_CLUSTER - 1
    parts = (jumps > np.log(ROUNDING_JUMP)) & (edges[:-1] < np.log(READABLE * trees.step))
    if last - first > 1:
        parts[first:last] |= _stand_out(jumps[first:last], usual=np.sort(jumps[first:last])[-2])
    return float(np.exp(edges[np.flatnonzero(parts)[-1] + 1])) / 2 if parts.any() else None


def _count_bridges(edges: Floats) -> int:
    """How many of the longest edges are far longer than the rest."""
    jumps, most = np.diff(edges)[::-1], len(edges) // SMALLEST_CLUSTER
    found = np.flatnonzero(_stand_out(jumps[:most], usual=jumps[most : 3 * len(edges) // 4].max()))
    return int(found[-1]) + 1 if found.size else 0


def _stand_out(jumps: Floats, usual: float) -> NDArray[np.bool]:
    """A thin fractal has large jumps in length too, but at every scale."""
    return jumps > max(np.log(CLUSTER_JUMP), 2 * usual)


def _is_evenly_spaced(trees: Trees) -> bool:
    """Among random draws, how much further the second neighbour is than the first does not depend on their number.

    On a grid the two are about as far, until it is thinned. Less evidence will do where the rows follow a path.
    """
    count = min(trees.size, ASKING_POINTS)
    (whole,) = trees.samples(trees.size)
    lengths, nearest = trees.space.two_nearest(whole, count)
    thinned = np.concatenate([trees.space.two_nearest(part, count // 4)[0] for part in trees.samples(trees.size // 4)])
    dense, sparse = (np.diff(np.log(np.maximum(pairs, trees.step))).mean() for pairs in (lengths, thinned))
    is_path = (np.abs(nearest - whole[:count]) == 1).mean() > 0.25
    return bool(dense < sparse * (0.93 if is_path else min(0.65, np.exp(-6.5 / np.sqrt(count)))))
