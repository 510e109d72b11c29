"""One run of an experiment: all that a worker in another process needs to know."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from boundcheck.experiments.settings import Settings


@dataclass(frozen=True)
class Task:
    settings: Settings
    step_size: float
    batch_size: int
    repeat: int  # from 1
    seed: int
    device: str
    data: Path
    fingerprint: str  # of the images
    folder: Path
    save_every: float  # seconds

    @property
    def name(self) -> str:
        return f"step-{self.step_size!r}-batch-{self.batch_size}-repeat-{self.repeat}"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "runs" / f"{self.name}.npz"

    def rng(self, purpose: str, step: int = 0) -> np.random.Generator:
        """Independent of every other run, purpose and step, and of what was drawn before."""
        return np.random.default_rng(
            int.from_bytes(hashlib.sha256(f"{self.seed} {self.name} {purpose} {step}".encode()).digest())
        )
