import json
from math import log

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.spatial.distance import cdist

from boundcheck.cli.dimension import dimension
from boundcheck.errors import BoundcheckError


@pytest.fixture
def run(tmp_path):
    def save_and_run(points, *options):
        np.save(tmp_path / "cloud.npy", points)
        return CliRunner().invoke(dimension, [str(tmp_path / "cloud.npy"), *options], catch_exceptions=False).stdout

    return save_and_run


def cantor_chain(steps):
    """SGD on two quadratics, from far away."""
    states = [1e30]
    for shift in np.random.default_rng(0).choice([0, 2 / 3], steps):
        states.append(states[-1] / 3 + shift)
    return np.array(states)


def test_a_trajectory_with_its_picture(run, tmp_path):
    found = json.loads(run(cantor_chain(3000), "--trajectory", "--json", "--plot", str(tmp_path / "fit.svg")))
    assert found["dimension"]["low"] < log(2) / log(3) < found["dimension"]["high"]
    assert found["box_counting"]["value"] == pytest.approx(log(2) / log(3), rel=0.06)
    assert (found["trajectory"]["burn_in"], found["trajectory"]["stride"], found["points"]) == (150, 2, 1426)
    assert f"dimension {found['dimension']['value']:.3f}" in (tmp_path / "fit.svg").read_text(encoding="utf-8")


def test_the_text(run):
    shown = run(np.tile(cantor_chain(400)[100:], 2), "--published")
    assert shown.startswith("Dimension 1.00, 95% interval")
    assert "602 in 1 coordinate, of which 301 repeat another" in shown
    assert "reads 1 for any dimension below 1" in shown
    assert "Box counting disagrees" in shown


def test_a_chain_that_stops_has_dimension_zero(run, tmp_path):
    shown = run(1 + 0.5 ** np.arange(300), "--trajectory", "--plot", str(tmp_path / "fit.pdf"))
    assert shown.startswith("Dimension 0\n")
    assert "constant from row 51" in shown


SQUARE = np.random.default_rng(0).random((400, 2))
DISTANCES = cdist(SQUARE, SQUARE)


@pytest.mark.parametrize("points", [SQUARE, cantor_chain(600)[100:, None], np.repeat(SQUARE[:200], 2, axis=0)])
@pytest.mark.parametrize("saved", [np.asarray, np.float32, lambda d: d * 1e-200, lambda d: d + np.triu(d) * 1e-15])
def test_distances_give_the_dimension_of_their_points(run, points, saved):
    found, meant = (json.loads(run(table, "--json")) for table in (saved(cdist(points, points)), points))
    assert (found["input"], meant["input"], found["duplicates"]) == ("distances", "coordinates", meant["duplicates"])
    assert found["dimension"]["value"] == pytest.approx(meant["dimension"]["value"], rel=0.03)


def test_rounded_distances(run):
    found = json.loads(run(DISTANCES.round(2), "--json"))["dimension"]
    assert found["low"] < 2 < found["high"] < 3


def test_the_distance_need_not_be_euclidean(run):
    line = SQUARE[:, :1]
    shown = run(np.sqrt(cdist(line, line)))
    assert "400 with their distances" in shown and float(shown.split()[1][:-1]) == pytest.approx(2, rel=0.06)


@pytest.mark.parametrize(
    ("points", "options", "cause"),
    [
        (DISTANCES, ["--trajectory"], "needs the coordinates"),
        (-DISTANCES, [], "cannot be a distance"),
        (np.arange(500.0) % 2, ["--trajectory"], "oscillates"),
        (np.repeat(cantor_chain(170)[100:], 2), ["--trajectory"], "too short|a dimension needs 100"),
        (np.insert(np.arange(200.0), 41, np.nan), [], "cloud.npy: Row 42 "),
        (np.arange(200.0), ["--plot", "fit.txt"], "must end in .png"),
        (np.arange(200.0), ["--seed", "-1"], "seed must be 0 or more"),
    ],
)
def test_errors(run, points, options, cause):
    with pytest.raises(BoundcheckError, match=cause):
        run(points, *options)
