"""Whatever happens to the files of compiled code, the right code runs."""

import errno
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from known import EXAMPLES

from boundcheck.engine.compiler import entry_point

FACTOR = 1234.5678


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def kernel():
    """As a new process has it."""

    def scaled(x):
        return FACTOR * x

    return entry_point(scaled, "scaled")


def came_from_disk(x=2.0):
    scaled = kernel()
    assert scaled(x) == FACTOR * x
    return bool(scaled.stats.cache_hits)


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda content: b"", id="empty"),
        pytest.param(lambda content: content[: len(content) // 2], id="truncated"),
        pytest.param(lambda content: content[::-1], id="garbage"),
        pytest.param(lambda content: bytes(len(content)), id="zeros"),
        pytest.param(lambda content: flipped(content, 0), id="first bit"),
        pytest.param(lambda content: flipped(content, content.index(struct.pack("d", FACTOR)) + 5), id="machine code"),
    ],
)
def test_a_damaged_file_is_rebuilt(folder, damage):
    assert not came_from_disk()
    (file,) = files(folder)
    file.write_bytes(damage(file.read_bytes()))
    assert [came_from_disk(), came_from_disk()] == [False, True]


def test_code_for_other_types_or_from_another_numba_is_not_run(folder, monkeypatch):
    assert [came_from_disk(x) for x in (2.0, 2, 2.0, 2)] == [False, False, True, True]
    first, second = files(folder)
    shutil.copy(first, second)
    assert sorted([came_from_disk(2.0), came_from_disk(2)]) == [False, True]
    monkeypatch.setattr(numba, "__version__", "another")
    assert not came_from_disk()


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EACCES, errno.EROFS])
def test_a_disk_that_takes_no_more_is_done_without(folder, monkeypatch, code):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[:100])
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(Path, "write_bytes", write_half)
    assert not came_from_disk()
    assert files(folder) == []


def test_a_folder_that_turns_unusable_is_done_without(folder):
    scaled = kernel()
    shutil.rmtree(folder)
    folder.touch()  # permissions would not stop root
    assert scaled(2.0) == 2 * FACTOR


def test_a_folder_in_place_of_a_file_is_done_without(folder):
    came_from_disk()
    (file,) = files(folder)
    file.unlink()
    file.mkdir()
    assert not came_from_disk()


@pytest.mark.slow
def test_a_command_gives_the_same_answer_from_a_new_a_whole_and_a_damaged_cache(tmp_path):
    def answer():
        command = [sys.executable, "-m", "boundcheck", "verify", "stationary-error", "--budget", "0.01", "--json"]
        return subprocess.check_output(
            [*command, "--problem", EXAMPLES / "iris.toml"], env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        )

    def written():
        return {file: file.stat().st_mtime_ns for file in files(tmp_path)}

    first, before = answer(), written()
    assert before and answer() == first and written() == before
    for file in before:
        file.write_bytes(flipped(file.read_bytes(), 2000))
    assert answer() == first
    assert all(time != before[file] for file, time in written().items())
