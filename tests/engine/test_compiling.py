"""The cache key, and Ctrl-C while compiling."""

import shutil
import signal
from pathlib import Path

import numba
import pytest

from boundcheck.engine import compiler
from boundcheck.engine.interrupts import between_passes, uninterrupted


@pytest.fixture
def usual_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def test_ctrl_c_within_a_callback_of_llvm_is_not_lost(monkeypatch, usual_handler):
    engine = numba.core.registry.cpu_target.target_context.codegen()._engine._ee
    monkeypatch.setattr(engine, "_object_cache_notify", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt), between_passes():
        numba.njit(lambda x: x + 1)(1)


def test_ctrl_c_waits_for_the_end_of_a_block(usual_handler):
    done = []
    with pytest.raises(KeyboardInterrupt), uninterrupted():
        signal.raise_signal(signal.SIGINT)
        done.append("the rest")
    assert done == ["the rest"]


@pytest.mark.parametrize("name", ["simd", "chains", "formulas/program", "families/affine"])
def test_an_edit_to_the_engine_changes_the_cache_key(name, tmp_path, monkeypatch):
    folder = shutil.copytree(Path(compiler.__file__).parent, tmp_path / "e", ignore=shutil.ignore_patterns("__py*"))
    monkeypatch.setattr(compiler, "__file__", str(folder / "compiler.py"))
    before = compiler._source_digest.__wrapped__()
    with (folder / f"{name}.py").open("a") as source:
        source.write("# an edit\n")
    assert compiler._source_digest.__wrapped__() != before
