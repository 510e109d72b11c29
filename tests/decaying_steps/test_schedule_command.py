import json

import numpy as np
import pytest
from click.testing import CliRunner

import boundcheck as bc
from boundcheck.cli import commands
from boundcheck.report.figures.schedules import picture


def run(line):
    return CliRunner().invoke(commands, line.split())


def test_a_problem_needs_no_step_size(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.toml").write_text('kind = "quadratic"\nhessians = [1, 1]\ncenters = [-1, 1]\n')
    line = "schedule gamma=0.7 p=3 age=5 --problem p.toml --set steps=4096 --chains 8"
    found = json.loads(run(f"{line} --json").stdout, parse_constant=pytest.fail)
    assert (found["iterates_converge"], found["runs"]["steps"]) == (True, 4096)
    assert "minimum (8)" in run(line).stdout


def test_the_picture_has_the_region_and_the_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.toml").write_text('kind = "quadratic"\nhessians = [1]\ncenters = [0]\nsteps = 64\n')
    assert run("schedule gamma=0.7 sigma=0 --problem p.toml --plot runs.svg").exit_code == 0
    assert "Gradient and movement" in (tmp_path / "runs.svg").read_text()
    assert "must end in .png" in str(run("schedule gamma=1 --plot runs.txt").exception)


@pytest.mark.parametrize("p", [1, "3/2", 2, 4])
def test_the_region_drawn_is_the_one_decided(p):
    regions = [area.get_paths()[0] for area in picture(bc.schedule(1, p=p)).axes[0].collections]
    for gamma, sigma in np.random.default_rng(0).uniform([0, -0.9], [1.1, 0.7], (60, 2)).tolist():
        found = bc.schedule(gamma, sigma, p, age=[])
        drawn = [region.contains_point((gamma, sigma)) for region in regions]
        assert drawn == [found.values_converge, found.iterates_converge]


def test_the_output_says_what_is_needed():
    done = run("schedule gamma=7/10")
    assert done.exit_code == 0
    assert "p > 5/2 is needed" in done.stdout


@pytest.mark.parametrize(
    ("line", "message"), [("schedule gama=1", "Did you mean 'gamma'"), ("schedule p=2", "give gamma")]
)
def test_bad_input(line, message):
    assert message in str(run(line).exception)
