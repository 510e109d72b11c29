import json

import numpy as np
import pytest
from click.testing import CliRunner
from known import EXAMPLES

import boundcheck as bc
from boundcheck.cli import commands
from boundcheck.report.figures.landscapes import picture


def run(*words):
    return CliRunner().invoke(commands, ["analyze", *map(str, words)])


def test_the_seed_moves_only_what_is_random(tmp_path):
    wells = EXAMPLES / "double-well.toml"
    first, again, other = (
        json.loads(run(wells, "--json", "--seed", n).stdout, parse_constant=pytest.fail) for n in (1, 1, 2)
    )
    assert first == again and first["diffusion"] == other["diffusion"]
    assert first["absorbing_sets"][0]["pullback"] != other["absorbing_sets"][0]["pullback"]
    shown = run(wells, "--plot", tmp_path / "wells.png").stdout
    assert "puts 0.02365 of its mass outside" in shown and (tmp_path / "wells.png").read_bytes()[1:4] == b"PNG"


def test_simulation_can_be_left_out():
    assert "top Lyapunov exponent" in run(EXAMPLES / "iris.toml", "--set", "steps=200").stdout
    assert json.loads(run(EXAMPLES / "iris.toml", "--no-simulate", "--json").stdout)["dynamics"] is None


def test_sets_too_many_to_list_are_given_by_coordinate(tmp_path):
    names = [f"x{c}" for c in range(9)]
    losses = [" + ".join(f"(1 - {x}^2)^2/4 {sign} {x}/5" for x in names) for sign in "+-"]
    (tmp_path / "many.json").write_text(
        json.dumps({"kind": "symbolic", "variables": names, "losses": losses, "eta": 0.25, "w0": 0.1})
    )
    shown = run(tmp_path / "many.json").stdout
    assert (
        "512 absorbing sets" in shown
        and shown.count("(global)") == 18
        and "Absorbing set 512: [0.8789, 1.088]^9" in shown
    )


def test_maps_too_many_for_the_grid_leave_the_exponent_to_simulation():
    hessians = [1 + j % 3 for j in range(30)]
    found = bc.analyze(bc.Quadratic(hessians, list(range(30)), eta=0.1, batch=5))
    (only,), (basin,) = found.absorbing_sets, found.dynamics.basins
    assert only.lyapunov.value is None and only.box[0][0] < only.pullback.point[0] < only.box[0][1]
    batches = np.random.default_rng(0).permuted(np.tile(hessians, (20_000, 1)), axis=1)[:, :5]
    assert basin.spectrum[0].value == pytest.approx(np.log(1 - 0.1 * batches.mean(axis=1)).mean(), abs=0.002)


def test_a_global_minimum_outside_every_set():
    found = bc.analyze(bc.Symbolic(["x"], ["x^4/4 - x^3/3 - x^2", "x^2/4 + x/4"], eta="1/8"))
    assert (found.landscape.holds_global_minimum, found.landscape.critical_box) == (False, [[-1, 2]])


@pytest.mark.parametrize(
    ("variables", "loss", "run", "titles"),
    [
        ("x", "(1 - x^2)^2/4", {}, ["F and its", "Where a start leads (on", "Stationary laws", "Paths on"]),
        ("xy", "(1 - x^2)^2/4 + (y - x)^2/4", {"steps": 64}, ["F, and where", "Where a start", "Lyapunov", "Pairs on"]),
        ("xyz", "x^2 + (y - x)^2 + z^2", {"eta": 0.1}, ["Lyapunov", "Pairs on"]),
        ("x", "x^4", {"eta": "1/k"}, ["F"]),
    ],
)
def test_the_panels_are_those_that_apply(variables, loss, run, titles):
    problem = bc.Symbolic(list(variables), [f"{loss} {sign} x/5" for sign in "+-"], **{"eta": "1/4", **run})
    drawn = [axes.get_title() for axes in picture(problem, bc.analyze(problem)).axes]
    assert [title[: len(start)] for title, start in zip(drawn, titles, strict=True)] == titles


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--plot", "wells.txt"], "must end in .png"),
        (["--seed", -1], "seed must be"),
        (["--no-simulate", "--plot", "none.png"], "nothing to plot"),
    ],
)
def test_bad_input(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in str(run(EXAMPLES / "iris.toml", *words).exception) and not list(tmp_path.iterdir())
