"""A table that was edited, is in use, or was written by version 0.2.0."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from known import two_curvatures

import boundcheck as bc
from boundcheck.report import sweeps, terminal
from boundcheck.sweeps.table import UNRECORDED

# The tables in saved/ have format 1.
SAVED = Path(__file__).parent / "saved"
SWEEPS = {
    "quadratic": lambda: (
        [bc.Claim("E(norm(w - w_star)^2) <= 1/4", id="near"), bc.Claim("eta*L <= 1", id="short", assume="batch == 1")],
        bc.Quadratic([1, 3], [0, 1], eta=1, w0=1, steps=50),
        {"eta": ["1/10", "3/4", "1/(k + 5)"], "batch": [1, 2]},
    ),
    "wells": lambda: (
        [bc.Claim("norm(w0 - w_star) <= 1/10", each="absorbing-set", id="near")],
        bc.Symbolic(["x"], [f"(1 - x^2)^2/4 {sign} x/5" for sign in "+-"], eta="1/4", w0=-1),
        {"eta": ["1/8", "1/4"]},
    ),
    "ridge": lambda: (
        [bc.Claim("mu >= 5", id="steep")],
        bc.Ridge([[1], [2], [3]], [1, 0, 2.5], l2=1, eta=0.01),
        {"l2": [0.1, 1]},
    ),
}
CLAIMS = [bc.Claim("eta <= 1", id="true"), bc.Claim("eta <= 1/5", id="false")]


def small(out, etas=(0.1, 0.25), **options):
    return bc.sweep(CLAIMS, two_curvatures(), {"eta": etas}, out=out, **options)


def lines_of(file):
    return list(csv.DictReader(file.read_text(encoding="utf-8").splitlines()))


def rewrite(file, lines):
    with file.open("w", encoding="utf-8-sig", newline="") as stream:  # as a spreadsheet saves it
        writer = csv.DictWriter(stream, lines[0])
        writer.writeheader()
        writer.writerows(lines)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "table.csv"


@pytest.mark.parametrize("name", SWEEPS)
def test_a_table_of_format_1_opens_whole(name, out):
    shutil.copy(SAVED / f"{name}.csv", out)
    found, lines = bc.sweep(*SWEEPS[name](), out=out), lines_of(SAVED / f"{name}.csv")
    assert found.resumed == found.points and out.read_bytes() == (SAVED / f"{name}.csv").read_bytes()
    for row, line in zip(found.rows, lines, strict=True):
        shown = {key: "" if value is None else str(value) for key, value in (row.settings | vars(row)).items()}
        assert line.items() - shown.items() == {("sweep", line["sweep"]), ("format", "1")}
        assert row.coverage == (UNRECORDED if row.verdict == "holds" else None)


def test_a_table_of_format_1_grows_and_keeps_its_rows(out, capsys):
    shutil.copy(SAVED / "ridge.csv", out)
    claims, problem, _ = SWEEPS["ridge"]()
    first, second = (bc.sweep(claims, problem, {"l2": [0.1, 1, 2]}, out=out) for _ in range(2))
    assert (first.resumed, second.resumed, first.rows) == (2, 3, second.rows)
    terminal.show(sweeps.summary(second))
    assert capsys.readouterr().out.count("holds, range not recorded") == 1


@pytest.mark.parametrize("is_old", [True, False])
@pytest.mark.parametrize("name", ["quadratic", "wells"])
def test_a_missing_row_hides_no_violation(name, is_old, out):
    if is_old:
        shutil.copy(SAVED / f"{name}.csv", out)
    whole, lines = bc.sweep(*SWEEPS[name](), out=out), lines_of(out)
    last = max(place for place, line in enumerate(lines) if line["verdict"] == "violated")
    rewrite(out, lines[:last] + lines[last + 1 :])
    found = bc.sweep(*SWEEPS[name](), out=out)
    assert found.resumed == found.points - 1
    assert [row.verdict for row in found.rows] == [row.verdict for row in whole.rows]


@pytest.mark.parametrize(
    "edit",
    [
        lambda lines: [*lines[:3], lines[3] | {"verdict": "holds"}],
        lambda lines: [*lines[:3], lines[3] | {"high": "0.1"}],
        lambda lines: [*lines[:3], lines[3] | {"eta": "9" * 400}],
        lambda lines: [*lines[:3], lines[3] | {"check": ""}],
        lambda lines: [*lines[:3], lines[2]],
        lambda lines: [*lines, lines[3]],
    ],
)
def test_a_point_whose_rows_were_changed_is_run_again(edit, out):
    whole, written = small(out), out.read_bytes()
    rewrite(out, edit(lines_of(out)))
    found = small(out)
    assert (found.resumed, found.rows, out.read_bytes()) == (1, whole.rows, written)


def test_a_changed_point_is_not_made_whole_by_a_run_on_other_points(out):
    whole = small(out)
    rewrite(out, lines_of(out)[:3])
    small(out, [0.3])
    assert len(lines_of(out)) == 5 and small(out).rows == whole.rows


def test_a_table_may_be_sorted(out):
    whole = small(out)
    rewrite(out, lines_of(out)[::-1])
    found = small(out)
    assert (found.resumed, sorted(map(repr, found.rows))) == (2, sorted(map(repr, whole.rows)))


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("verdict", "fine"),
        ("verdict", ""),
        ("claim", ""),
        ("measured", "nan"),
        ("high", "1e999"),
        ("low", "9" * 400),
        ("ratio", "#DIV/0!"),
        ("k", "1.5"),
        ("set", "first"),
        ("risk", ""),
        ("risk", "-1"),
        ("tied", "maybe"),
        ("format", "one"),
    ],
)
def test_a_bad_cell_is_named_and_the_file_left_alone(column, cell, out):
    small(out)
    lines = lines_of(out)
    rewrite(out, [lines[0], lines[1] | {column: cell}, *lines[2:]])
    written = out.read_bytes()
    with pytest.raises(bc.BoundcheckError, match=f"line 3: the column '{column}'"):
        small(out)
    assert out.read_bytes() == written and list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda content: content[:-30], "line 5: it does not have one cell for each column"),
        (lambda content: content[:-1] + b",extra\n", "line 5: it does not have one cell for each column"),
        (lambda content: content.replace(b"verdict", b"result"), "no column 'verdict'"),
        (lambda content: content.decode().encode("utf-16"), "not CSV in UTF-8"),
    ],
)
def test_a_table_of_the_wrong_shape_is_refused(edit, words, out):
    small(out)
    out.write_bytes(edit(out.read_bytes()))
    with pytest.raises(bc.BoundcheckError, match=words):
        small(out)


@pytest.mark.parametrize("through_a_link", [False, True])
def test_two_sweeps_do_not_write_one_file_at_once(out, through_a_link):
    other = out.with_name("link.csv") if through_a_link else out
    if through_a_link:
        other.symlink_to(out)
    with pytest.raises(bc.BoundcheckError, match="another run of boundcheck is writing it"):
        small(out, progress=lambda what, share: small(other, [0.5]))
    assert small(other).resumed == 1


def test_a_run_that_is_killed_frees_its_file(out):
    code = "import sys, pathlib, boundcheck.writing as w\nwith w.reserved(pathlib.Path(sys.argv[1])): print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", code, out], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(bc.BoundcheckError, match="another run"):
            small(out)
        holder.kill()
    assert len(small(out).rows) == 4 and list(out.parent.iterdir()) == [out]
