"""Set up a private environment in .venv, then run the examples or the tests. Needs only Python 3.11 or later."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PYTHON = HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

EVERYTHING = "[lint,test]"
VERIFY = ["boundcheck", "verify", "--problem"]
# task: the extras that it needs, and its commands
TASKS = {
    "examples": ("", [[*VERIFY, "examples/iris.toml"], [*VERIFY, "examples/double-well.toml"]]),
    "tests": ("[test]", [["pytest", "-q", "-n", "auto"]]),
    "catalogue": ("", [["boundcheck", "test", "--rounds", "2", "--baseline", "tests/baseline.json"]]),
    "install": (EVERYTHING, []),
    "lint": (EVERYTHING, [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports", "--no-cache"]]),
}


def install(extras: str) -> None:
    """Once for each set of extras, and again when the dependencies change."""
    record, wanted = HOME / f"installed{extras}.toml", (ROOT / "pyproject.toml").read_bytes()
    if any(each.exists() and each.read_bytes() == wanted for each in (record, HOME / f"installed{EVERYTHING}.toml")):
        return
    print(f"Installing into {HOME} ...", file=sys.stderr)
    if not PYTHON.with_stem("pip").exists():
        venv.create(HOME, with_pip=True)
    subprocess.run(
        [PYTHON, "-m", "pip", "install", "--quiet", "--no-compile", "--editable", f".{extras}"], cwd=ROOT, check=True
    )
    record.write_bytes(wanted)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("boundcheck needs Python 3.11 or later.")
    if len(sys.argv) != 2 or sys.argv[1] not in TASKS:
        sys.exit(f"usage: python3 run.py {' | '.join(TASKS)}")
    extras, commands = TASKS[sys.argv[1]]
    try:
        install(extras)
        for program, *arguments in commands:
            print("\n$", program, *arguments, flush=True)
            subprocess.run([PYTHON.with_stem(program), *arguments], cwd=ROOT, check=True)
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)


if __name__ == "__main__":
    main()
