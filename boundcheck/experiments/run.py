"""A whole experiment: its tasks, mapped through an executor, and what they add up to."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import asdict
from importlib.util import find_spec
from itertools import count, product
from pathlib import Path
from threading import Event

from boundcheck.cluster import ExecutorLike, Workers
from boundcheck.errors import BoundcheckError
from boundcheck.executor import available_workers
from boundcheck.experiments.checkpoint import RunCheckpoint
from boundcheck.experiments.folder import check_folder, claimed
from boundcheck.experiments.images import Images, load_images
from boundcheck.experiments.outcome import ExperimentResult, ImagesUsed, PrincipalPaths
from boundcheck.experiments.records import TrainingRun
from boundcheck.experiments.relations import relations
from boundcheck.experiments.settings import LEAST_POINTS, Settings, settings_of
from boundcheck.experiments.task import Task

MOST_AT_ONCE = 8  # each run holds a cloud of weights, and a GPU overlaps no more streams than this by default


def run_experiment(
    name: str,
    data: str | Path,
    out: str | Path,
    *,
    quick: bool = False,
    device: str = "cpu",
    seed: int = 0,
    executor: ExecutorLike | None = None,
    save_every: float = 60.0,
    progress: Callable[[TrainingRun | None, int, int], None] = lambda run, done, total: None,
    **changes: float | str | Sequence[float],
) -> ExperimentResult:
    """Train networks, and compare the dimension of their weights with how they generalize. Training needs PyTorch.

    The same call resumes an experiment that was interrupted.

    Args:
        name: "grid", "seeds", "deep", "window" or "grokking".
        data: a folder of MNIST, FashionMNIST or CIFAR-10.
        out: a new or empty folder for the table and the checkpoints, or one to resume.
        quick: use a size for a laptop, which shows the method and is too short for a finding.
        device: a PyTorch device.
        seed: fixes the images that are used, the initial weights and the batches.
        executor: a `concurrent.futures.Executor` or a Dask client, whose workers must see both folders. Each run is one
            task. By default a few threads share them.
        save_every: the seconds between a run's checkpoints.
        progress: called at the start with None, and then with each run that ends; also with the number done and in all.
        **changes: replace settings, such as `repeats=3`. docs/experiments.md lists them.

    Returns:
        An `ExperimentResult`, which is also written into `out`.

    Raises:
        BoundcheckError: on a bad setting, missing images or PyTorch, or a folder that belongs to other settings.

    Example:
        >>> found = run_experiment("window", "fashion-mnist", "results", quick=True, steps=200, window=100, windows=2)
        >>> [window.step for window in found.runs[0].windows]
        [100, 200]
    """
    settings = settings_of(name, quick, changes)
    if not isinstance(seed, int) or seed < 0:
        raise BoundcheckError(f"the seed must be a whole number, 0 or more, but is {seed!r}")
    data, folder, kind = Path(data), Path(out), device.partition(":")[0]
    images = _described(load_images(data), settings)
    identity = {"experiment": name, **asdict(settings), "seed": seed, "device": kind, "images": images}
    check_folder(folder, identity)

    where = (device, data.absolute(), images["fingerprint"], folder.absolute(), save_every)
    grid = product(range(1, settings.repeats + 1), settings.batch_sizes[::-1], settings.step_sizes)  # slow ones first
    tasks = [Task(settings, step, batch, repeat, seed, *where) for repeat, batch, step in grid]
    pending = [task for task in tasks if not RunCheckpoint.load(task.checkpoint, with_rows=False).run]
    if pending:
        _check_training(settings, images["shape"], None if executor else device)
        with claimed(folder, identity):
            progress(None, len(tasks) - len(pending), len(tasks))
            done = count(len(tasks) - len(pending) + 1)
            _carry_out_all(pending, executor, lambda run: progress(run, next(done), len(tasks)))

    tasks.sort(key=lambda task: (task.step_size, task.batch_size, task.repeat))
    ended = [(kept.run, kept.rows["path"]) for task in tasks if (kept := RunCheckpoint.load(task.checkpoint)).run]
    if len(ended) < len(tasks):
        raise BoundcheckError(f"some results are missing from {folder}: every worker must see that same folder")
    runs = [run for run, _ in ended]
    paths = PrincipalPaths.of([[] if run.status == "diverged" else path for run, path in ended])
    outcome = ExperimentResult(name, settings, seed, kind, images, folder, runs, relations(runs), paths)
    outcome.write()
    return outcome


def _described(images: Images, settings: Settings) -> ImagesUsed:
    train, test = min(len(images.train), settings.train_images), min(len(images.test), settings.test_images)
    if max(settings.batch_sizes) > train:
        raise BoundcheckError(f"a batch of {max(settings.batch_sizes):,} is more than the {train:,} training images")
    if getattr(settings, "representations", False) and test < LEAST_POINTS:
        raise BoundcheckError(f"the dimension of representations needs {LEAST_POINTS} test images, not {test}")
    return {"train": train, "test": test, "shape": images.train.pixels.shape[1:], "fingerprint": images.fingerprint}


def _check_training(settings: Settings, shape: tuple[int, ...], device: str | None) -> None:
    """Before the folder is claimed. An executor's workers may have a device that this machine lacks."""
    if find_spec("torch") is None:
        raise BoundcheckError(
            'the experiments need PyTorch. In a clone of boundcheck, run: pip install ".[experiments]"'
        )
    from boundcheck.experiments.devices import check_device
    from boundcheck.experiments.networks import Network

    Network.of(settings.network, shape)
    if device is not None:
        check_device(device)


def _carry_out_all(
    tasks: list[Task], executor: ExecutorLike | None, report: Callable[[TrainingRun | None], None]
) -> None:
    from boundcheck.experiments.devices import settings_restored
    from boundcheck.experiments.worker import carry_out

    with ExitStack() as on_leaving:
        stop = None
        if executor is None:
            on_leaving.enter_context(settings_restored())
            executor = on_leaving.enter_context(ThreadPoolExecutor(min(available_workers(), MOST_AT_ONCE)))
            stop = Event()
            on_leaving.callback(stop.set)  # after Ctrl-C or an error, the runs under way save themselves
        runs = Workers.of(executor).results(carry_out, ((task, stop) for task in tasks))
        for _, run in on_leaving.enter_context(closing(runs)):
            report(run)
