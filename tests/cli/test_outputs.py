"""Pictures, LaTeX and JUnit XML."""

import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from boundcheck.checks import verify
from boundcheck.report.latex import escaped

TWO = "--problem theorems/problems/two-curvatures.toml --set steps=12"
ODD = "[a]_$x^$&%#{b}~<η>--|"


@pytest.fixture
def odd(tmp_path):
    (tmp_path / f"{ODD}.toml").write_text('claim = "E(norm(w)^2) <= 1e7"')
    return tmp_path / f"{ODD}.toml"


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")])
def test_a_picture_changes_no_output(run, tmp_path, odd, name, start):
    line = f"verify stationary-mean gower-distance {TWO} --json"
    assert run(line, odd, "--plot", tmp_path / name).out == run(line, odd).out
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_picture_never_replaces_the_data(run, tmp_path):
    (tmp_path / "data.svg").write_text("x,y\n1,a\n2,b\n")
    done = run(f"verify --data {tmp_path}/data.svg --set l2=1 --set eta=1 --plot {tmp_path}/data.svg")
    assert done.status == 2 and "one of the inputs" in done.err


def test_the_table_has_the_numbers(run, odd):
    table = run(f"verify stationary-error gower-distance {TWO} --latex", odd).out
    assert r"stationary-error & holds & exact & $0.05114$ & tight & $0.4219$ & $0.1212$" in table
    assert r"$1 \times 10^{7}$" in table and "gower-distance & not applicable" in table
    assert r"{[}a]\_\$x\textasciicircum{}\$\&\%\#\{b\}" in table and r"$\eta$\textgreater{}-{}-" in table
    assert run(f"verify stationary-error gower-distance {TWO} --latex --json", odd).json["latex"] == table.strip()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_the_table_compiles(run, tmp_path, odd):
    table = run(f"verify stationary-error gower-distance {TWO} --latex", odd).out
    letters = escaped("".join(chr(code) for code in (*range(127), *range(0x391, 0x3A2), *range(0x3A3, 0x3AA))))
    letters += escaped("".join(map(chr, range(0x3B1, 0x3CA))))
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(rf"{start}{table}{letters}\end{{document}}", encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout.decode(errors="replace")


def test_users_text_stays_text_in_junit(run, tmp_path):
    name = "<a&b>\x1b"
    (tmp_path / f"{name}.toml").write_text('claim = "c < 1"\ninputs.c = "]]>"\n[[example]]\nproblem = "p.toml"')
    (tmp_path / "p.toml").write_text('kind = "quadratic"\nhessians = [1]\ncenters = [0]\neta = 1')
    assert run("test --junit", tmp_path / "out.xml", tmp_path / f"{name}.toml").status == 1
    assert ElementTree.parse(tmp_path / "out.xml").find("*/testcase").get("classname") == r"<a&b>\x1b"


def test_an_interrupted_verify_prints_what_it_has_and_draws_nothing(run, tmp_path, monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(verify, "settle", interrupted)
    done = run(f"verify stationary-error {TWO} --json --plot", tmp_path / "a.png")
    assert done.status == 130 and len(done.json["results"]) == 1 and "Interrupted" in done.err
    assert not list(tmp_path.iterdir())
