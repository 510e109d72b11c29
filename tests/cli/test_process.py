"""Real processes, whose pipes close and which get signals."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from known import PROBLEMS, ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals, /proc and /dev/full")

BOUNDCHECK = [sys.executable, "-m", "boundcheck"]
FALSE_CLAIM = f"stationary-error-printed --problem {PROBLEMS.relative_to(ROOT) / 'two-curvatures.toml'}"


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("--help", 0),
        ("list", 0),
        ("list --no-such-option", 2),
        pytest.param("show no-such-claim", 2, marks=pytest.mark.slow),
        pytest.param(f"verify {FALSE_CLAIM} --set eta=1/10 --json", 0, marks=pytest.mark.slow),
    ],
)
def test_a_closed_pipe_changes_no_status(closed_pipe, line, status):
    assert subprocess.call([*BOUNDCHECK, *line.split()], cwd=ROOT, stdout=closed_pipe, stderr=closed_pipe) == status


@pytest.mark.slow
def test_a_violation_behind_a_closed_pipe_exits_with_1_and_writes_its_files(closed_pipe, tmp_path):
    line = [*BOUNDCHECK, *f"sweep {FALSE_CLAIM} --over eta=3/4 --plot".split(), tmp_path / "t.svg"]
    done = subprocess.run(line, cwd=ROOT, stdout=closed_pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr, (tmp_path / "t.svg").exists()) == (1, b"", True)


def test_an_answer_that_cannot_be_written_is_an_error():
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run([*BOUNDCHECK, "list", "--json"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "error: cannot write the output: No space left on device\n")


@pytest.mark.parametrize("fault", [EOFError, BrokenPipeError])
def test_a_fault_is_not_taken_for_ctrl_c_or_a_violation(run, monkeypatch, fault):
    def fail():
        raise fault

    monkeypatch.setattr("boundcheck.cli.catalogue.list_claims.callback", lambda **_: fail())
    done = run("list")
    assert done.status == 70 and fault.__name__ in done.err


@pytest.mark.parametrize("ctrl_c", [signal.default_int_handler, signal.SIG_IGN])
def test_sigterm_keeps_the_finished_points_of_a_sweep(run, monkeypatch, tmp_path, ctrl_c):
    from boundcheck.sweeps import sweep

    def at_point(check, problem, point):
        if point["batch"] == 2:
            assert callable(signal.getsignal(signal.SIGTERM))
            signal.raise_signal(signal.SIGTERM)
        return usual(check, problem, point)

    usual, line = sweep._at_point, f"sweep {FALSE_CLAIM} --over batch=1,2 --json --out {tmp_path / 't.csv'}"
    before = signal.signal(signal.SIGINT, ctrl_c)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(sweep, "_at_point", at_point)
            assert run(line).status == 143
    finally:
        assert signal.signal(signal.SIGINT, before) is ctrl_c
    assert run(line).json["resumed"] == 1


def workers_of(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [child for child in children if b"spawn_main" in Path(f"/proc/{child}/cmdline").read_bytes()]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "number", "status"),
    [
        ("falsify stationary-error --seconds 600", signal.SIGTERM, 143),
        ("falsify stationary-error --seconds 600", signal.SIGKILL, -signal.SIGKILL),
        ("test --rounds 1000", signal.SIGTERM, 143),
        ("sweep --problem examples/iris.toml --over eta=0.001:0.1:200", signal.SIGTERM, 143),
    ],
)
def test_no_worker_outlives_its_command(line, number, status):
    command = [*BOUNDCHECK, *line.split(), "--workers", "2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, start_new_session=True, **pipes) as process:
        try:
            while len(workers_of(process.pid)) < 2:
                with pytest.raises(subprocess.TimeoutExpired):
                    process.wait(0.5)
            process.send_signal(number)
            _, errors = process.communicate(timeout=60)  # the pipes stay open as long as any worker lives
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert process.returncode == status
    assert number == signal.SIGKILL or b"Traceback" not in errors, errors.decode()
