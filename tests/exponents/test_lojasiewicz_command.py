import pytest
from click.testing import CliRunner

from boundcheck.cli import commands


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("lojasiewicz (y-x^2)^2+x^6 --at 0,0", 0, "theta = 5/6 (exact)"),
        ("lojasiewicz (y-x^2)^2+(z-y)^2+x^6", 0, "theta >= 5/6 (lower-limit)"),
        ("lojasiewicz -tanh(x+1)^4 --at -1", 0, "theta = 3/4 (exact)"),
        ("lojasiewicz exp(-1/x^2) --json", 0, '"theta": null'),
        ("lojasiewicz sin(1/x)", 3, "Cannot tell"),
        ("lojasiewicz -h", 0, "Usage"),
    ],
)
def test_output(line, status, words):
    done = CliRunner().invoke(commands, line.split())
    assert done.exit_code == status
    assert words in done.stdout
