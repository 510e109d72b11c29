from math import log

import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from boundcheck.errors import BoundcheckError
from boundcheck.stats.dimension import _spanning_edges, _squared_distances, fit_dimension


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
    assert fit_dimension(points) == pytest.approx(dimension, rel=0.05)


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
        (np.arange(200.0), r"shape \(200,\)"),
    ],
)
def test_bad_clouds(points, message):
    with pytest.raises(BoundcheckError, match=message):
        fit_dimension(points)


def test_distances_are_accurate_at_every_scale():
    points = attractor(400, 1 / 20, [[0, 0], [1, 2]])
    np.testing.assert_allclose(_squared_distances(points), cdist(points, points, "sqeuclidean"), rtol=1e-6)


def test_trees_agree_with_scipy():
    weights, samples = cdist(SQUARE[:90], SQUARE[:90]), np.random.default_rng(2).permutation(90).reshape(3, 30)
    for edges, sample in zip(_spanning_edges(weights, samples), samples, strict=True):
        assert sorted(edges) == sorted(minimum_spanning_tree(weights[np.ix_(sample, sample)]).data)


@pytest.mark.parametrize("ratio", [0.08, 0.06, 0.04, 0.02])
def test_a_set_so_thin_that_its_points_meet_in_floating_point(ratio):
    points = np.random.default_rng(0).choice([-1, 1], (2048, 40)) @ ratio ** np.arange(40)
    truth = np.log(2) / -np.log(ratio)
    # Below 1/4, floats resolve too few levels for 5%.
    assert fit_dimension(points[:, None]) == pytest.approx(truth, abs=0.05 * truth if truth > 0.24 else 0.03)
