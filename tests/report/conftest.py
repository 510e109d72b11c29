import runpy

from known import ROOT

run = runpy.run_path(str(ROOT / "tests" / "cli" / "conftest.py"))["run"]
