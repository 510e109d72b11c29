"""Carrying out one task, from wherever its checkpoint left off."""

import time
from functools import lru_cache
from pathlib import Path
from threading import Event

import numpy as np

from boundcheck.errors import BoundcheckError
from boundcheck.experiments.checkpoint import RunCheckpoint, remove_drafts
from boundcheck.experiments.images import Images, load_images
from boundcheck.experiments.records import TrainingRun
from boundcheck.experiments.settings import StationarySettings
from boundcheck.experiments.sliding import slide_window
from boundcheck.experiments.stationary import sample_stationary
from boundcheck.experiments.task import Task
from boundcheck.experiments.trainer import Trainer, TrainerState


def carry_out(task: Task, stop: Event | None = None) -> TrainingRun | None:
    """Once `stop` is set, the run saves itself and returns None."""
    remove_drafts(task.checkpoint)
    kept, settings = RunCheckpoint.load(task.checkpoint), task.settings
    if kept.run:
        return kept.run
    images = _chosen_images(task.data, task.fingerprint, settings.train_images, settings.test_images, task.seed)
    with Trainer.started(task, images) as trainer:
        if "step" in kept.notes:
            trainer.restore(TrainerState(kept.notes["step"], kept.rows["state"]))
        if isinstance(settings, StationarySettings):
            protocol = sample_stationary(trainer, settings, kept)
        else:
            protocol = slide_window(trainer, settings, kept)
        saved_at = time.monotonic()
        while True:
            try:
                next(protocol)
            except StopIteration as end:
                ending = RunCheckpoint(run=end.value)
                ending.rows["path"] = kept.rows["path"]
                ending.save(task.checkpoint)
                return ending.run
            is_stopped = stop is not None and stop.is_set()
            if is_stopped or time.monotonic() - saved_at >= task.save_every:
                kept.notes["step"], kept.rows["state"] = trainer.step, trainer.state().arrays
                kept.save(task.checkpoint)
                saved_at = time.monotonic()
            if is_stopped:
                return None


@lru_cache(maxsize=1)
def _chosen_images(data: Path, fingerprint: str, train: int, test: int, seed: int) -> Images:
    """All runs of an experiment see the same ones."""
    images, rng = load_images(data), np.random.default_rng(seed)
    if images.fingerprint != fingerprint:
        raise BoundcheckError(f"the images in {data} have changed since the experiment began")
    return Images(images.train.sample(train, rng), images.test.sample(test, rng))
