import runpy
import shutil
from pathlib import Path

import pytest
from known import ROOT

from boundcheck.regression import suite
from boundcheck.search.falsify import Search

run = runpy.run_path(str(ROOT / "tests" / "cli" / "conftest.py"))["run"]


@pytest.fixture
def paper(tmp_path):
    """Two true claims, their problem, and the baseline that version 0.2.0 wrote for them."""
    return shutil.copytree(Path(__file__).parent / "paper", tmp_path / "paper")


@pytest.fixture
def no_search(monkeypatch):
    """Every search finds nothing, at once."""
    monkeypatch.setattr(suite, "falsify", lambda claim, **options: Search(claim, "not-refuted", 100))
