import shutil
from fractions import Fraction

import pytest
from known import PROBLEMS

CLAIM = """
assume = ["quadratic", "n_data == 2", "d == 1", "min(beta_i) > 0", "eta <= 1/max(alpha_i)"]
claim = "E(F(w_inf) - F_star) <= {bound}"

[[example]]
problem = "problems/small.toml"
"""


@pytest.fixture
def paper(tmp_path):
    """A folder with one true claim and its problem."""
    (tmp_path / "problems").mkdir()
    shutil.copy(PROBLEMS / "two-curvatures.toml", tmp_path / "problems" / "small.toml")
    (tmp_path / "lemma.toml").write_text(CLAIM.format(bound="3*eta*sigma^2"))
    return tmp_path


def test_a_counterexample_is_worked_out_written_and_replayed(run, tmp_path):
    done = run("falsify stationary-error-printed --seconds 60 --out", tmp_path / "found.toml")
    assert done.status == 1 and "scale alike" in done.err
    assert [
        words for words in ("g_1(w) =", "The hypotheses hold", "S = ", "Bound: ", "factor") if words not in done.out
    ] == []
    assert run("verify stationary-error-printed --problem", tmp_path / "found.toml").status == 1


def test_the_paths_of_the_working_average_to_the_measured_value(run, tmp_path):
    (tmp_path / "c.toml").write_text(
        'assume = ["n_maps == 2", "k == 2", "sigma > 0"]\nclaim = "E(norm(w - w_star)^2) <= 0"'
    )
    lines = run("falsify --seconds 60", tmp_path / "c.toml").out.splitlines()
    ends = [Fraction(line.split("= ")[-1]) for line in lines if "After map" in line]
    assert len(ends) == 4 and [Fraction(line.split("= ")[-1]) for line in lines if "Measured:" in line] == [
        sum(ends) / 4
    ]


def test_latex_keeps_a_users_text_as_text(run, tmp_path):
    (tmp_path / "a_b%$.toml").write_text('claim = "E(F(w) - F_star) <= -1"')
    out = run("falsify --latex --seconds 60", tmp_path / "a_b%$.toml").out
    assert r"a\_b\%\$" in out and out.count(r"\begin{") == out.count(r"\end{") > 0


def test_json_and_statuses_of_a_search(run, paper):
    done = run("falsify --json --seconds 1 --out", paper / "found.toml", paper / "lemma.toml")
    assert (done.status, done.json["verdict"], done.json["counterexample"]) == (0, "not-refuted", None)
    assert 0 < done.json["worst_ratio"] < 1 and not (paper / "found.toml").exists()
    assert run("falsify --without 5 --seconds 60", paper / "lemma.toml").status == 1
    assert "one of the inputs" in run("falsify --out", paper / "lemma.toml", paper / "lemma.toml").err
    (paper / "void.toml").write_text('assume = ["d == 0"]\nclaim = "eta <= 1"')
    assert run("falsify", paper / "void.toml").status == 3


def test_advise_needs_no_step_size_and_solve_reports_failure(run, tmp_path):
    (tmp_path / "p.toml").write_text('kind = "quadratic"\nhessians = [1, 3]\ncenters = [0, 1]')
    assert run("advise --json --target 1%", tmp_path / "p.toml").json["guaranteed"]["steps"] >= 1
    assert "enough in simulation" in run("advise --target 0.01 --batch 1", tmp_path / "p.toml").out
    assert (
        run("calc stationary-error-convex --json --solve eta --target 9/3104 -p", tmp_path / "p.toml").json["solution"]
        == 0.01
    )
    done = run("calc stationary-error --solve eta --target 1e-3 -p", tmp_path / "p.toml")
    assert done.status == 3 and "least bound" in done.err
