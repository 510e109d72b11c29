import csv
from concurrent.futures import ThreadPoolExecutor

import pytest
from known import two_curvatures

import boundcheck as bc
from boundcheck.report.figures.sweeps import tightness

CLAIMS = ["stationary-error-printed", "stationary-error-sharp"]
OVER = {"eta": ["1/10", "3/4", 2], "batch": [1, 2]}


def test_each_point_has_the_verdict_of_a_check_by_itself():
    found = bc.sweep(CLAIMS, two_curvatures(), OVER)
    assert [(row.settings["eta"], row.settings["batch"]) for row in found.rows[::2]] == [
        (eta, batch) for eta in (0.1, 0.75, 2) for batch in (1, 2)
    ]
    for row in found.rows:
        alone = bc.verify(row.claim, two_curvatures(**row.settings))
        assert (row.verdict, row.measured, row.bound) == (alone.verdict, alone.measured.value, alone.bound.value)
    assert {row.verdict for row in found.rows} == {"holds", "violated", "not-applicable"}
    assert sum(row.risk for row in found.rows[::2]) == pytest.approx(1e-6)


def test_a_range_has_equal_ratios_and_a_penalty_rebuilds_the_problem():
    problem = bc.Ridge([[1], [2], [3]], [1, 0, 2], l2=1, eta=0.01)
    found = bc.sweep([bc.Claim("mu >= 0")], problem, {"l2": "0.01:1:3"})
    assert [row.measured for row in found.rows] == pytest.approx([14 / 3 + l2 for l2 in (0.01, 0.1, 1)])


def test_an_interrupted_sweep_resumes_to_the_same_table(tmp_path):
    def interrupt(what, share):
        if share >= 0.5:
            raise KeyboardInterrupt

    whole = bc.sweep(CLAIMS, two_curvatures(), OVER, out=tmp_path / "whole.csv")
    with pytest.raises(bc.Interrupted) as interruption:
        bc.sweep(CLAIMS, two_curvatures(), OVER, out=tmp_path / "parts.csv", progress=interrupt)
    assert interruption.value.finished.rows == whole.rows[:6]
    with ThreadPoolExecutor(2) as executor:
        resumed = bc.sweep(CLAIMS, two_curvatures(), OVER, out=tmp_path / "parts.csv", executor=executor)
    assert (resumed.resumed, resumed.rows) == (3, whole.rows)
    assert (tmp_path / "parts.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_a_changed_grid_keeps_old_rows_and_redoes_limits_that_had_too_much_risk(tmp_path):
    def run(claim, etas, method):
        out = tmp_path / f"{method}.csv"
        found = bc.sweep([claim], two_curvatures(), {"eta": etas}, out=out, method=method, budget=0.001)
        return found.resumed, len(out.read_text().splitlines()) - 1

    assert [run(CLAIMS[1], etas, "auto") for etas in ([0.1], ["1/10", 0.2], [0.3])] == [(0, 1), (1, 2), (0, 3)]
    assert [run(CLAIMS[0], etas, "monte-carlo") for etas in ([0.1], [0.1, 0.2], [0.1])] == [(0, 1), (0, 2), (1, 2)]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda text: "a,b\n1,2\n", "not a table of this sweep"),
        (lambda text: text.replace(",2\n", ",3\n"), "newer boundcheck"),
        (lambda text: text.replace(",", ";"), "has been edited"),
    ],
)
def test_a_file_that_is_not_this_sweep_s_is_left_alone(tmp_path, edit, words):
    bc.sweep(CLAIMS, two_curvatures(), {"eta": [0.1]}, out=(out := tmp_path / "table.csv"))
    with pytest.raises(bc.BoundcheckError, match="differ"):
        bc.sweep(CLAIMS, two_curvatures(w0=1), {"eta": [0.1]}, out=out)
    out.write_text(text := edit(out.read_text()))
    with pytest.raises(bc.BoundcheckError, match=words):
        bc.sweep(CLAIMS, two_curvatures(), {"eta": [0.1]}, out=out)
    assert out.read_text() == text


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    claim, over = bc.Claim("E(norm(w)) <= 9", id="=1+1"), {"eta": ["+1/(k + 5)"], "w0": [-1]}
    first, second = (bc.sweep([claim], two_curvatures(steps=2), over, out=tmp_path / "t.csv") for _ in range(2))
    (line,) = csv.DictReader((tmp_path / "t.csv").read_text().splitlines())
    assert (line["claim"], line["eta"], line["w0"]) == ("'=1+1", "'+1/(k + 5)", "-1")
    assert second.resumed == 1 and second.rows == first.rows


@pytest.mark.parametrize(
    ("over", "words"),
    [
        ({"l2": [1]}, "quadratic problem"),
        ({"batch": [1, 3]}, "only 2 samples"),
        ({"eta": "1:2"}, "LOW:HIGH:COUNT"),
        ({}, "needs"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(over, words, tmp_path):
    with pytest.raises(bc.BoundcheckError, match=words):
        bc.sweep(CLAIMS, two_curvatures(), over, out=tmp_path / "t.csv")
    assert not list(tmp_path.iterdir())


def test_the_picture_draws_each_ratio():
    found = bc.sweep(CLAIMS, two_curvatures(), {"eta": [0.01, 0.1]})
    lines = [axes.lines[0].get_xydata().tolist() for axes in tightness(found).axes]
    assert lines == [[[row.settings["eta"], row.ratio] for row in found.rows if row.claim == claim] for claim in CLAIMS]
