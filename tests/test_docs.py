"""The docs' commands and code run as written, and the generated pages are current."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest
from known import ROOT

import boundcheck as bc

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_commands(page, tmp_path):
    for folder in ("examples", "theorems"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for block in blocks(page, "toml"):
        if name := re.match(r"# (\S+)\n", block):
            (tmp_path / name[1]).write_text(block, encoding="utf-8")
    for line in "".join(blocks(page, "sh")).splitlines():
        command = [sys.executable, "-m", *shlex.split(line, comments=True)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, encoding="utf-8")
        assert done.returncode == ("# exits with 1" in line), f"{line}\n{done.stderr}"


@pytest.mark.parametrize("page", ["claims.md", "commands.md", "ci.md", "dimension.md", "reports.md"])
def test_python(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    block = "\n".join(blocks(ROOT / "docs" / page, "python"))
    (tmp_path / "example.py").write_text(block, encoding="utf-8")
    defined = runpy.run_path(str(tmp_path / "example.py"))
    defined.get("test_the_bound", lambda: None)()
    assert "bc" in defined


def test_the_claim_on_the_language_page_is_true(tmp_path):
    shutil.copytree(ROOT / "theorems" / "problems", tmp_path / "problems")
    (tmp_path / "shown.toml").write_text(blocks(ROOT / "docs" / "claims.md", "toml")[0], encoding="utf-8")
    claim = bc.load_claim(tmp_path / "shown.toml")
    assert bc.verify(claim, bc.load_problem(claim.examples[0].problem, **claim.examples[0].set)).verdict == "holds"
    assert bc.falsify(claim, rounds=2, seconds=100).verdict == "not-refuted"


def test_generated_pages_are_current():
    for page, write in runpy.run_path(str(ROOT / "docs" / "generate.py"))["PAGES"].items():
        assert (ROOT / "docs" / page).read_text(encoding="utf-8") == write(), "run python docs/generate.py"
    assert f"has {len(bc.catalogue())} claims" in PAGES[0].read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([\w./-]+\.md)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
