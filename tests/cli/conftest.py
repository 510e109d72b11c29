import json
import sys
from types import SimpleNamespace

import pytest
from known import ROOT

from boundcheck.cli import main


@pytest.fixture
def run(capsys, monkeypatch):
    """Run a command line from the project's root."""
    monkeypatch.chdir(ROOT)

    def call(line, *more):
        monkeypatch.setattr(sys, "argv", ["boundcheck", *line.split(), *map(str, more)])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        content = json.loads(out, parse_constant=pytest.fail) if "--json" in line and out else None
        return SimpleNamespace(status=ending.value.code, out=out, err=err, json=content)

    return call
