import shutil
import subprocess
import sys

import pytest
from known import ROOT

from boundcheck.claims import catalogue
from boundcheck.errors import BoundcheckError


def test_the_package_has_no_symbolic_link():
    """Git on Windows writes a link as a small text file."""
    assert not [path for path in (ROOT / "boundcheck").rglob("*") if path.is_symlink()]


@pytest.mark.parametrize("inside", [".", "boundcheck"], ids=["clone", "wheel"])
def test_the_catalogue_and_the_examples_are_found(tmp_path, inside):
    shutil.copytree(ROOT / "boundcheck", tmp_path / "boundcheck", ignore=shutil.ignore_patterns("*.nb?"))
    for name in ("theorems", "examples"):
        shutil.copytree(ROOT / name, tmp_path / inside / name)

    def run(*words):
        return subprocess.run([sys.executable, "-m", "boundcheck", *words], cwd=tmp_path, capture_output=True)

    (tmp_path / inside / "theorems" / "mine.toml").write_text('title = "Found here"\nsource = ""')
    (tmp_path / inside / "examples" / "mine.csv").write_text("1")
    assert b"Found here" in run("list").stdout
    assert run("init", "--examples", "out").returncode == 0 and (tmp_path / "out/examples/mine.csv").exists()


def test_a_missing_catalogue_is_not_an_empty_one(monkeypatch, tmp_path):
    monkeypatch.setattr(catalogue, "FOLDER", tmp_path)
    with pytest.raises(BoundcheckError, match="catalogue is missing"):
        catalogue.catalogue()
