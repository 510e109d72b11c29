import json
from math import log

import numpy as np
import pytest
from click.testing import CliRunner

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


@pytest.mark.parametrize(
    ("points", "options", "cause"),
    [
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
