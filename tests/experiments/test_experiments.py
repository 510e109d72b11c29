"""Tiny experiments from end to end."""

import csv
import json
import os
import pickle
import shutil
import subprocess
import sys
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from multiprocessing import get_context
from queue import SimpleQueue
from threading import Event

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from click.testing import CliRunner

from boundcheck.cli.experiments import experiment
from boundcheck.errors import BoundcheckError
from boundcheck.experiments import run as runner
from boundcheck.experiments.checkpoint import RunCheckpoint
from boundcheck.experiments.run import run_experiment
from boundcheck.experiments.settings import settings_of
from boundcheck.experiments.stationary import _warmed_up
from boundcheck.experiments.trainer import Trainer
from boundcheck.report.experiments import outcome
from boundcheck.report.terminal import show

pytestmark = pytest.mark.slow

SHORT = {"most_warmup": 500, "collection": 500, "batch_sizes": 8}
ONE = SHORT | {"repeats": 1, "step_sizes": 0.1, "collection": 1000, "network": "dense-100"}
OVERLAPPING = {"steps": 250, "window": 100, "windows": 4, "batch_sizes": 8, "network": "dense-100", "init_scale": 1}


def words(name, data, out, changes):
    settings = [word for key, value in changes.items() for word in ("--set", f"{key}={value}")]
    return [name, "--data", str(data), "--out", str(out), "--quick", *settings]


def command(*arguments):
    done = CliRunner().invoke(experiment, list(arguments), catch_exceptions=False)
    return json.loads(done.stdout, parse_constant=pytest.fail) if "--json" in arguments else done.stdout


def table(folder):
    return list(csv.DictReader((folder / "table.csv").read_text().splitlines()))


class Interrupting(Executor):
    """Sends each task through a pickle, and starts it again after each of its first pauses."""

    def __init__(self, every, times):
        self.every, self.times, self.calls = every, times, 0

    def is_set(self):
        self.calls += 1
        return self.calls % self.every == 0 and self.calls <= self.every * self.times

    def submit(self, function, *arguments):
        function, (task, _) = pickle.loads(pickle.dumps((function, arguments)))
        future = Future()
        while (run := function(task, self)) is None:
            assert RunCheckpoint.load(task.checkpoint).run is None
        future.set_result(run)
        return future


@pytest.fixture(scope="module")
def seeds(data, tmp_path_factory):
    return run_experiment("seeds", data, tmp_path_factory.mktemp("seeds"), quick=True, **ONE)


@pytest.fixture(scope="module")
def grokking(data, tmp_path_factory):
    return run_experiment("grokking", data, tmp_path_factory.mktemp("grokking"), quick=True, **OVERLAPPING)


@pytest.fixture
def copy(seeds, tmp_path):
    return shutil.copytree(seeds.folder, tmp_path / "copy")


def test_a_grid_reports_every_run(data, tmp_path, capsys):
    threads, changes = torch.get_num_threads(), SHORT | {"repeats": 1, "weight_decay": 1e-6, "network": "dense-100"}
    steps = [1e-9, 0.05, 0.07, 0.1, 0.15, 1e9]
    found = command(*words("grid", data, tmp_path, changes | {"step_sizes": steps}), "--json")
    statuses = ["collapsed", *["unconverged"] * 4, "diverged"]
    assert [run["status"] for run in found["runs"]] == [row["status"] for row in table(tmp_path)] == statuses
    learnt = [run["sampled"] for run in found["runs"][1:5]]
    for sampled in learnt:
        assert sampled["gap"] == sampled["train_accuracy"] - sampled["test_accuracy"]
        assert (sampled["test_accuracy"] > 0.3, sampled["points"]) == (True, 100)
    r = np.corrcoef([(sampled["dimension"], sampled["gap"]) for sampled in learnt], rowvar=False)[0, 1]
    assert found["relations"][0]["pearson"] == {"value": pytest.approx(r, abs=1e-6), "low": -1, "high": 1, "p": None}
    assert found["files"] == [str(tmp_path / name) for name in ("table.csv", "results.json", "gap.png", "sizes.png")]
    assert (tmp_path / "sizes.png").read_bytes().startswith(b"\x89PNG")
    show(outcome(run_experiment("grid", data, tmp_path, quick=True, step_sizes=steps, **changes), []))
    assert "1 collapsed, 4 unconverged, 1 diverged" in capsys.readouterr().out
    assert torch.get_num_threads() == threads


def test_seeds_draws_the_paths_and_a_finished_folder_needs_no_torch(data, seeds, copy, monkeypatch):
    monkeypatch.setattr(runner, "find_spec", lambda name: None)
    assert "paths.png" in command(*words("seeds", data, copy, ONE))
    assert len(seeds.paths.coordinates[0]) > 10
    with pytest.raises(BoundcheckError, match=r'pip install "\.\[experiments\]"'):
        run_experiment("seeds", data, copy / "new", quick=True)


def test_grokking_measures_windows_and_representations(data, grokking):
    assert "representations" in command(*words("grokking", data, grokking.folder, OVERLAPPING))
    rows = table(grokking.folder)
    assert [row["step"] for row in rows] == ["100", "150", "200", "250"]
    assert float(rows[-1]["train_loss"]) < float(rows[0]["train_loss"])
    assert all(2 < float(row["representation_dimension"]) < 16 for row in rows)  # the images have 16 pixels


def test_measuring_does_not_change_the_training(data, grokking, tmp_path):
    last = run_experiment("grokking", data, tmp_path, quick=True, **OVERLAPPING | {"windows": 1})
    assert last.runs[0].windows == grokking.runs[0].windows[-1:]


def test_a_window_that_diverges_has_a_row(data, tmp_path):
    line = words("window", data, tmp_path, OVERLAPPING | {"step_sizes": 1e9})
    assert "not finite by step 100" in command(*line)
    assert [(row["status"], row["dimension"]) for row in table(tmp_path)] == [("diverged", "")]


def test_interruptions_repeat_no_step_and_change_no_number(data, seeds, grokking, tmp_path, monkeypatch):
    steps, advance = [], Trainer.advance
    monkeypatch.setattr(Trainer, "advance", lambda trainer: steps.append(trainer.step) or advance(trainer))
    again = run_experiment("seeds", data, tmp_path / "a", quick=True, executor=Interrupting(7, 4), **ONE)
    assert (again.runs, again.paths) == (seeds.runs, seeds.paths)
    assert steps == list(range(0, 1500, 50))
    again = run_experiment("grokking", data, tmp_path / "b", quick=True, executor=Interrupting(1, 4), **OVERLAPPING)
    assert again.runs == grokking.runs


def test_a_killed_process_loses_nothing(data, seeds, tmp_path):
    line = [sys.executable, "-m", "boundcheck", "experiment", *words("seeds", data, tmp_path, ONE), "--save-every", "0"]
    with subprocess.Popen(line, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(file.stat().st_size > 1e6 for file in tmp_path.glob("runs/s*.npz")):
            time.sleep(0.005)
        process.kill()
    (file,) = tmp_path.glob("runs/s*.npz")
    assert 500 <= RunCheckpoint.load(file).notes["step"] <= 1500
    file.with_name(f".{file.name}.1.tmp").write_bytes(b"half a draft")
    assert run_experiment("seeds", data, tmp_path, quick=True, **ONE).runs == seeds.runs
    assert list(file.parent.iterdir()) == [file]


def test_ctrl_c_saves_the_runs_under_way(data, tmp_path, monkeypatch):
    begun, advance = Event(), Trainer.advance

    def interrupt(queue, timeout):
        begun.wait()
        raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "advance", lambda trainer: begun.set() or advance(trainer))
    monkeypatch.setattr("boundcheck.cluster.SimpleQueue", type("Queue", (SimpleQueue,), {"get": interrupt}))
    with pytest.raises(KeyboardInterrupt):
        run_experiment("seeds", data, tmp_path, repeats=50)
    saved = [RunCheckpoint.load(file) for file in tmp_path.glob("runs/*")]
    assert 1 <= len(saved) <= 8
    assert all(kept.run is None and kept.notes["step"] >= 50 for kept in saved)


def test_two_runs_do_not_share_a_folder(data, tmp_path):
    def begin_another(*_):
        run_experiment("seeds", data, tmp_path, quick=True, **ONE)

    with pytest.raises(BoundcheckError, match="another run"):
        run_experiment("seeds", data, tmp_path, quick=True, progress=begin_another, **ONE)


def test_lost_workers_are_reported(data, tmp_path):
    with (
        ProcessPoolExecutor(1, get_context("spawn"), os._exit, (1,)) as dying,
        pytest.raises(BoundcheckError, match="lost"),
    ):
        run_experiment("seeds", data, tmp_path, quick=True, executor=dying, **ONE)


def test_the_warm_up_ends_when_the_loss_settles_and_its_memory_sets_the_thinning():
    settings = settings_of("grid", False, {"geweke_window": 20_000, "most_warmup": 50_000, "least_points": 100})
    noise, losses = np.random.default_rng(0).normal(size=10_000), [0.0]
    for value in noise:
        losses.append(0.8 * losses[-1] + value)  # its autocorrelation time is 9
    drifting = list(np.array(losses) - np.arange(len(losses)) / 100)
    assert _warmed_up(losses[:3000], 15_000, settings) == _warmed_up(drifting[:4000], 20_000, settings) == {}
    settled = _warmed_up(losses[:4000], 20_000, settings)
    assert (settled["verdict"], settled["thinning"]) == ("stationary", pytest.approx(9, abs=2))
    given_up = _warmed_up(drifting, 50_000, settings)
    assert (given_up["verdict"] != "stationary", given_up["thinning"]) == (True, settings.collection // 5 // 100)


@pytest.mark.parametrize(
    ("name", "changes", "said"),
    [
        ("grid", {}, 'experiment is "seeds"'),
        ("seeds", {"seed": 1}, "seed is 0, and here it is 1"),
        ("seeds", {"repeats": 2}, "repeats is 1"),
        ("seeds", {"device": "cuda"}, 'device is "cpu"'),
    ],
)
def test_a_folder_of_other_settings_is_refused_untouched(data, copy, name, changes, said):
    before = {file: file.read_bytes() for file in copy.rglob("*.*")}
    with pytest.raises(BoundcheckError, match=said):
        run_experiment(name, data, copy, quick=True, **ONE | changes)
    assert {file: file.read_bytes() for file in copy.rglob("*.*")} == before


def test_other_images_and_other_peoples_folders_are_refused(data, copy, tmp_path):
    labels = shutil.copytree(data, tmp_path / "other") / "t10k-labels-idx1-ubyte"
    labels.write_bytes(labels.read_bytes()[:-1] + b"\0")
    with pytest.raises(BoundcheckError, match="fingerprint"):
        run_experiment("seeds", labels.parent, copy, quick=True, **ONE)
    for out, said in [(data, "holds other files"), (labels, "not a folder")]:
        with pytest.raises(BoundcheckError, match=said):
            run_experiment("seeds", data, out, quick=True, **ONE)


def test_damaged_newer_and_pickled_files_are_refused(data, copy):
    def refused(said):
        with pytest.raises(BoundcheckError, match=said):
            run_experiment("seeds", data, copy, quick=True, **ONE)

    (file,) = copy.glob("runs/*")
    file.write_bytes(file.read_bytes()[:-100])
    refused("damaged. Delete it")
    np.savez(file, header=np.array([{}], dtype=object))
    refused("damaged. Delete it")
    np.savez(file, header=np.frombuffer(b'{"format": 2}', np.uint8))
    refused("npz has format 2")
    (copy / "experiment.json").write_text('{"format": 2}')
    refused("json has format 2")
    (copy / "experiment.json").write_text("[]")
    refused("damaged")


@pytest.mark.parametrize(
    ("name", "changes", "said"),
    [
        ("groking", {}, "Did you mean 'grokking'"),
        ("grid", {"device": "abacus"}, "cannot use the device 'abacus'"),
        ("grid", {"device": "cuda:99"}, "cannot use the device"),
        ("grid", {"batch_sizes": 301}, "more than the 300 training images"),
        ("grid", {"seed": -1}, "seed must be"),
        ("deep", {}, "needs images of 8 by 8"),
        ("grokking", {"test_images": 50}, "needs 100 test images"),
    ],
)
def test_bad_input_leaves_no_folder(data, tmp_path, name, changes, said):
    with pytest.raises(BoundcheckError, match=said):
        run_experiment(name, data, tmp_path / "out", quick=True, **changes)
    assert not (tmp_path / "out").exists()
