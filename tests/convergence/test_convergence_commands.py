import json

import pytest
from click.testing import CliRunner

from boundcheck.cli import commands


def run(line):
    return CliRunner().invoke(commands, line.split())


def test_a_problem_needs_no_step_size(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.toml").write_text('kind = "quadratic"\nhessians = [1, 1]\ncenters = [-1, 1]\n')
    line = "schedule gamma=0.7 p=3 age=5 --problem p.toml --set steps=4096 --chains 8"
    found = json.loads(run(f"{line} --json").stdout, parse_constant=pytest.fail)
    assert (found["iterates_converge"], found["runs"]["steps"]) == (True, 4096)
    assert "minimum (8)" in run(line).stdout


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("schedule gamma=7/10", 0, "p > 5/2 is needed"),
        ("lojasiewicz (y-x^2)^2+x^6 --at 0,0", 0, "theta >= 5/6 (lower-limit)"),
        ("lojasiewicz -tanh(x+1)^4 --at -1", 0, "theta = 3/4 (exact)"),
        ("lojasiewicz exp(-1/x^2) --json", 0, '"theta": null'),
        ("lojasiewicz sin(1/x)", 3, "Cannot tell"),
        ("lojasiewicz -h", 0, "Usage"),
    ],
)
def test_output(line, status, words):
    done = run(line)
    assert done.exit_code == status
    assert words in done.stdout


@pytest.mark.parametrize(
    ("line", "message"), [("schedule gama=1", "Did you mean 'gamma'"), ("schedule p=2", "give gamma")]
)
def test_bad_input(line, message):
    assert message in str(run(line).exception)
