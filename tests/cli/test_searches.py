import json
import shutil
from fractions import Fraction
from xml.etree import ElementTree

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


def test_a_baseline_catches_what_moved(run, paper):
    baseline, report = paper / "baseline.json", paper / "report.xml"

    def test(*more):
        return run("test --rounds 0 --baseline", baseline, paper, *more)

    assert test().status == 2 and test("--update-baseline").status == 0 and test().status == 0
    (paper / "lemma.toml").write_text(CLAIM.format(bound="4*eta*sigma^2"))
    done = test("--junit", report)
    assert done.status == 1 and "the bound moved from 0.421875" in done.out and "the statement was" in done.out
    suite = ElementTree.parse(report).getroot()[0]
    assert (suite.get("tests"), suite.get("failures")) == ("2", "2") and "moved" in suite[0][0].get("message")

    (paper / "lemma.toml").write_text(CLAIM.format(bound="3*eta*sigma^2"))
    (paper / "problems" / "small.toml").write_text(
        'kind = "quadratic"\nhessians = [2, 2]\ncenters = [0, 0.75]\neta = 0.25'
    )
    done = test()
    assert "the measured value moved" in done.out and "the bound moved" not in done.out

    before = baseline.read_text()
    (paper / "lemma.toml").write_text(CLAIM.format(bound="eta*sigma^2/100"))
    assert "the verdict was holds and is now violated" in test().out
    assert test("--update-baseline").status == 1 and baseline.read_text() == before


def test_updating_keeps_other_claims_and_a_removed_example_is_noticed(run, paper):
    baseline = paper / "baseline.json"
    baseline.write_text('{"format": 1, "claims": {"other": {"search": {"verdict": "not-refuted"}}}}')
    assert run("test --rounds 0 --update-baseline --baseline", baseline, paper).status == 0
    assert json.loads(baseline.read_text())["claims"].keys() == {"other", "lemma"}
    (paper / "lemma.toml").write_text(CLAIM.format(bound="3*eta*sigma^2").split("[[")[0])
    assert "no longer in the claim" in run("test --rounds 0 --baseline", baseline, paper).out


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"format": 2, "claims": {}}', "upgrade"),
        ('{"format": 1, "claims": {"a": 3}}', "not a boundcheck baseline"),
        ("{", "JSON"),
    ],
)
def test_a_file_that_is_no_baseline_is_never_overwritten(run, paper, content, words):
    (paper / "old.txt").write_text(content)
    done = run("test --update-baseline --baseline", paper / "old.txt", paper)
    assert done.status == 2 and words in done.err and (paper / "old.txt").read_text() == content


def test_a_run_with_nothing_to_test_does_not_pass(run, paper):
    assert run("test", paper / "problems").status == 2
    (paper / "lemma.toml").write_text('assume = ["d == 0"]\nclaim = "eta <= 1"')
    assert run("test", paper).status == 1


def test_the_pytest_plugin_collects_the_claims_named_in_the_configuration(pytester, paper):
    shutil.copytree(paper, pytester.path / "claims")
    (pytester.path / "claims" / "wrong.toml").write_text(CLAIM.format(bound="eta*sigma^2/100"))
    (pytester.mkdir("tests") / "test_other.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
    pytester.makeini("[pytest]\ntestpaths = tests\nboundcheck_claims = claims\nboundcheck_rounds = 0")
    done = pytester.runpytest_subprocess("-p", "no:xdist")
    done.assert_outcomes(passed=3, failed=2)
    done.stdout.fnmatch_lines(["*expected holds, but got violated*", "*Counterexample*", "*hessians*"])


def test_the_plugin_costs_other_projects_no_imports(pytester):
    pytester.makepyfile(
        "import sys\ndef test_imports():\n    assert not {'sympy', 'numba', 'flint'} & sys.modules.keys()"
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=1)
