import json
import subprocess
import sys
from math import log

import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from boundcheck.errors import BoundcheckError
from boundcheck.stats.dimension import fit_dimension, ph_dimension
from boundcheck.stats.dimension.boxes import box_dimension
from boundcheck.stats.dimension.matrix import DistanceMatrix, squared_distances
from boundcheck.stats.dimension.neighbours import NeighbourGraph


def cube(count, d):
    return np.random.default_rng(1).random((count, d))


def attractor(count, ratio, corners):
    rng, corners = np.random.default_rng(1), np.array(corners, dtype=float)
    points = np.zeros((count, corners.shape[1]))
    for _ in range(60):
        points = ratio * points + (1 - ratio) * rng.choice(corners, count)
    return points


@pytest.mark.parametrize(
    ("points", "dimension"),
    [
        pytest.param(attractor(4000, 1 / 3, [[0], [1]]), log(2) / log(3), id="Cantor"),
        pytest.param(attractor(2000, 1 / 10, [[0], [1]]), log(2) / log(10), id="thin Cantor"),
        pytest.param(attractor(4000, 1 / 2, [[0, 0], [2, 0], [1, 3**0.5]]), log(3) / log(2), id="Sierpinski"),
        # Spare coordinates, so that the cap at d cannot hide an estimate that is too high.
        *(pytest.param(np.pad(cube(4000, d), [(0, 0), (0, 2)]), d, id=f"{d}-cube") for d in (1, 2, 3)),
    ],
)
def test_known_dimensions(points, dimension):
    found = ph_dimension(points)
    assert found.value == pytest.approx(dimension, rel=0.05)
    assert found.low < dimension < found.high < 1.15 * found.low
    assert found.value == pytest.approx(-1 / np.polyfit(np.log(found.sizes), found.log_lengths, 1)[0])
    assert box_dimension(points[:, :3]).value == pytest.approx(dimension, rel=0.05)


SQUARE = cube(1000, 2)


@pytest.mark.parametrize(
    "points",
    [
        pytest.param(np.repeat(SQUARE, 3, axis=0), id="repeated"),
        pytest.param(1e6 + 1e-5 * SQUARE, id="tight and far away"),
        pytest.param(1e300 * SQUARE, id="huge"),
        pytest.param(1e-300 * SQUARE, id="tiny"),
        pytest.param(np.column_stack([SQUARE, np.full(1000, 1e20)]), id="a large constant coordinate"),
        pytest.param(SQUARE @ np.linalg.qr(cube(500, 2))[0].T, id="rotated into 500 dimensions"),
    ],
)
def test_only_the_shape_matters(points):
    assert fit_dimension(points) == pytest.approx(fit_dimension(SQUARE), rel=1e-3)
    assert 1.85 < fit_dimension(SQUARE) < 2


def test_the_curve_is_in_the_units_of_the_cloud():
    lengths = np.array([ph_dimension(scale * SQUARE).log_lengths for scale in (1, 1e200, 1e-200)])
    np.testing.assert_allclose(lengths[1:] - lengths[0], np.log([[1e200] * 5, [1e-200] * 5]))
    assert 0.3 < np.exp(lengths[0, -1]) * np.sqrt(1000) < 0.7  # a mean edge is 0.65/√n


@pytest.mark.parametrize("columns", [2, 200])
def test_duplicates_are_counted(columns):
    points = np.zeros((1300, columns), order="F")
    points[:1000, 1], points[1000:1200, 1], points[-50:] = SQUARE[:, 0], SQUARE[:200, 0], -0.0
    found = ph_dimension(points)
    assert (found.points, found.duplicates) == (1300, 299)


CANTOR, CANTOR_DIMENSION = attractor(2000, 1 / 3, [[0], [1]]), log(2) / log(3)
ANGLES = np.linspace(0, 6, 2000)


@pytest.mark.parametrize(
    ("points", "dimension", "note"),
    [
        pytest.param(CANTOR.astype(np.float32), CANTOR_DIMENSION, "Rounding", id="float32"),
        pytest.param((3 + CANTOR).astype(np.float32).astype(float), CANTOR_DIMENSION, "Rounding", id="once float32"),
        pytest.param(np.tile(CANTOR.astype(np.float32), (3, 1)), CANTOR_DIMENSION, "Rounding", id="float32, repeated"),
        pytest.param(CANTOR.round(6), CANTOR_DIMENSION, "Rounding", id="six decimals"),
        pytest.param((1000 + cube(2000, 2) / 20).astype(np.float32), 2, "Rounding", id="float32, far away"),
        pytest.param(np.repeat(SQUARE, 2, axis=0) + 1e-7 * cube(2000, 2), 2, "1,000 points all but", id="twins"),
        pytest.param(np.repeat(SQUARE, 6, axis=0) + 1e-9 * cube(6000, 2), 2, "5,000 points all but", id="many twins"),
        pytest.param(np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]), 1, "evenly spaced", id="an arc"),
        pytest.param(np.mgrid[:45, :45].reshape(2, -1).T, 2, "evenly spaced", id="a grid of integers"),
        pytest.param((cube(2000, 100) - 0.5).cumsum(axis=0), 2, "evenly spaced", id="a random walk"),
    ],
)
def test_clouds_that_are_not_plain_draws(points, dimension, note):
    found = ph_dimension(np.pad(points, [(0, 0), (0, 1)]))
    assert found.value == pytest.approx(dimension, rel=0.06)
    assert note in found.notes[0]


def test_a_cloud_with_two_scales_is_pointed_out():
    ribbon = cube(2000, 3) * [1, 1 / 300, 1 / 300]
    assert "The curve bends: the dimension is higher at finer scales." in ph_dimension(ribbon).notes
    assert ph_dimension(SQUARE).notes == ()


def test_the_interval_covers_and_is_no_wider_than_it_must_be():
    rng = np.random.default_rng(3)
    found = [ph_dimension(rng.random((300, 1)) * [1, 2], seed=seed) for seed in range(150)]
    assert np.mean([fit.low <= 1 <= fit.high for fit in found]) >= 0.9
    spread = np.std([fit.value for fit in found])
    assert np.mean([fit.standard_error for fit in found]) == pytest.approx(spread, rel=0.3)


def test_the_published_fit_agrees_with_scipy_and_cannot_read_below_1():
    found, rng = ph_dimension(SQUARE, published=True), np.random.default_rng(4)
    assert found.sizes == tuple(range(200, 1000, 50))
    subsets = (rng.permutation(SQUARE)[:size] for size in found.sizes[::5])
    means = [minimum_spanning_tree(cdist(subset, subset)).sum() / len(subset) for subset in subsets]
    np.testing.assert_allclose(np.exp(found.log_lengths[::5]), means, rtol=0.05)
    assert ph_dimension(CANTOR[:500], published=True).value == pytest.approx(1, abs=0.01)


def test_a_large_cloud_is_used_whole_in_few_dimensions_and_in_part_in_many():
    found = ph_dimension(np.pad(attractor(12_000, 1 / 3, [[0], [1]]), [(0, 0), (0, 1)]))
    assert (found.sizes[-1], found.value) == (12_000, pytest.approx(CANTOR_DIMENSION, rel=0.02))
    found = ph_dimension(np.tile(cube(5000, 2), (2, 10)))
    assert (found.sizes[-1], found.duplicates, found.value) == (4096, 5000, pytest.approx(2, rel=0.05))


def test_the_result_is_strict_json_and_holds_the_plain_fit():
    for points in (SQUARE, np.ones((5, 2)), np.eye(128)):
        shown = json.loads(json.dumps(ph_dimension(points, seed=2).as_dict(), allow_nan=False))["dimension"]
        assert shown["low"] <= shown["value"] == fit_dimension(points, seed=2) <= shown["high"]


def test_a_small_cloud_needs_only_numpy():
    script = "import sys, numpy, boundcheck; boundcheck.ph_dimension(numpy.random.rand(200, 2))"
    subprocess.run(
        [sys.executable, "-c", script + "; sys.exit(bool({'numba', 'scipy'} & set(sys.modules)))"], check=True
    )


@pytest.mark.parametrize("clusters", [2, 8, 40])
def test_distant_clusters_have_the_dimension_of_one(clusters):
    points = np.pad(cube(2000, 2), [(0, 0), (0, 1)]) + 1e9 * (np.arange(2000) % clusters)[:, None]
    assert fit_dimension(points) == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize(
    "points",
    [
        pytest.param(np.ones((10, 3)), id="one point"),
        pytest.param(np.zeros((500, 1)), id="the origin"),
        pytest.param(np.tile(cube(20, 4), (50, 1)), id="atoms"),
        pytest.param(np.tile(cube(2, 50), (250, 1)) * (1 + 2e-16 * np.round(cube(500, 50))), id="atoms, rounded"),
    ],
)
def test_atoms_have_dimension_zero(points):
    assert fit_dimension(points) == 0.0


def test_the_seed_fixes_the_result_and_the_cloud_is_not_changed():
    points = SQUARE.copy()
    assert fit_dimension(points, seed=3) == fit_dimension(points, seed=3) != fit_dimension(points, seed=4)
    assert (points == SQUARE).all()


def test_equidistant_points_give_the_ambient_dimension():
    assert fit_dimension(np.eye(128)) == 128


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (cube(5, 2), "at least 100 points, but the cloud has 5"),
        (cube(0, 2), "has 0"),
        (np.insert(SQUARE, 41, [0, np.nan], axis=0), "Row 42 "),
        (np.insert(SQUARE, 0, [np.inf, 0], axis=0), "Row 1 "),
        (np.zeros((200, 2, 2)), r"shape \(200, 2, 2\)"),
        (np.zeros((200, 0)), r"shape \(200, 0\)"),
        (SQUARE + 1j, "real numbers"),
        (SQUARE.astype(str), "real numbers"),
        ([[1, 2], [3]], "rows of one length"),
    ],
)
def test_bad_clouds(points, message):
    with pytest.raises(BoundcheckError, match=message):
        fit_dimension(points)


@pytest.mark.parametrize(("columns", "kind"), [(2, np.float64), (5000, np.float32)])
def test_distances_are_accurate_at_every_scale(columns, kind):
    points = np.tile(attractor(150, 1 / 20, [[0, 0], [1, 2]]), columns // 2).astype(kind)
    np.testing.assert_allclose(squared_distances(points, np.arange(150)), cdist(points, points) ** 2, rtol=1e-6)


def test_trees_agree_with_scipy():
    weights, samples = cdist(SQUARE[:90], SQUARE[:90]), np.random.default_rng(2).permutation(90).reshape(3, 30)
    for edges, sample in zip(
        DistanceMatrix(squared_distances(SQUARE, np.arange(90))).edges(samples), samples, strict=True
    ):
        assert sorted(edges) == pytest.approx(sorted(minimum_spanning_tree(weights[np.ix_(sample, sample)]).data))


@pytest.mark.parametrize("points", [CANTOR, cube(2000, 3), attractor(2000, 1 / 3, [[0, 0], [2, 0], [1, 2]])])
def test_trees_of_neighbours_have_the_short_edges_of_exact_trees(points):
    rows = np.arange(2000)
    spaces = DistanceMatrix(squared_distances(points, rows)), NeighbourGraph(points, rows)
    exact, near = (np.sort(space.edges(rows[None])[0]) for space in spaces)
    assert (near >= exact * (1 - 1e-7)).all()
    assert np.log(near / exact)[:1600].mean() < 1e-3


@pytest.mark.parametrize("ratio", [0.08, 0.06, 0.04, 0.02])
def test_a_set_so_thin_that_its_points_meet_in_floating_point(ratio):
    points = np.random.default_rng(0).choice([-1, 1], (2048, 40)) @ ratio ** np.arange(40)
    truth = np.log(2) / -np.log(ratio)
    # Below 1/4, floats resolve too few levels for 5%.
    assert fit_dimension(points[:, None]) == pytest.approx(truth, abs=0.05 * truth if truth > 0.24 else 0.03)
