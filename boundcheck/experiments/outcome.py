"""What an experiment found, and its files."""

import csv
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from boundcheck.experiments.checkpoint import FORMAT
from boundcheck.experiments.records import StationarySample, TrainingRun, Window
from boundcheck.experiments.relations import Relation
from boundcheck.experiments.settings import Settings, StationarySettings
from boundcheck.writing import drafted, write_text

COMPONENTS = 3
COLUMNS_AT_ONCE = 4096


@dataclass(frozen=True)
class PrincipalPaths:
    """The runs' ways through the space of weights, along its first principal components."""

    explained: list[float]  # each component's share of the variance
    coordinates: list[list[list[float]]]  # by run, snapshot and component; empty for a run that diverged

    @classmethod
    def of(cls, paths: Sequence[Sequence[NDArray[np.float32]]]) -> "PrincipalPaths | None":
        points = [point for path in paths for point in path]
        if len(points) < COMPONENTS:
            return None
        gram = np.zeros((len(points), len(points)))
        for start in range(0, len(points[0]), COLUMNS_AT_ONCE):
            block = np.array([point[start : start + COLUMNS_AT_ONCE] for point in points], dtype=np.float64)
            block -= block.mean(axis=0)
            gram += block @ block.T
        if not gram.trace():
            return None
        values, vectors = np.linalg.eigh(gram)
        values, vectors = values[::-1][:COMPONENTS].clip(0), vectors[:, ::-1][:, :COMPONENTS]
        parts = np.split(vectors * np.sqrt(values), np.cumsum([len(path) for path in paths])[:-1])
        return cls((values / gram.trace()).tolist(), [part.tolist() for part in parts])


class ImagesUsed(TypedDict):
    train: int
    test: int
    shape: tuple[int, ...]
    fingerprint: str  # of the files


@dataclass(frozen=True)
class ExperimentResult:
    """What `run_experiment` found.

    Attributes:
        experiment: its name.
        settings: the settings in force.
        seed: the seed that was used.
        device: the kind of device, such as "cpu" or "cuda".
        images: how many images were used, their shape, and a fingerprint of their files.
        folder: where the table and the checkpoints are.
        runs: a `TrainingRun` for each step size, batch size and repeat.
        relations: the correlations between dimension, gap and settings, each with its interval.
        paths: the runs' paths along three principal components, if the setting `paths` asks for them.
    """

    experiment: str
    settings: Settings
    seed: int
    device: str
    images: ImagesUsed
    folder: Path
    runs: list[TrainingRun]
    relations: list[Relation]
    paths: PrincipalPaths | None

    def as_dict(self) -> dict[str, object]:
        return asdict(self) | {"folder": str(self.folder)}

    def table(self) -> Iterator[dict[str, object]]:
        """A row for each run, or each window. A run that measured nothing has a row too."""
        for run in self.runs:
            which = {name: getattr(run, name) for name in ("step_size", "batch_size", "repeat", "status", "steps")}
            if isinstance(self.settings, StationarySettings):
                yield which | asdict(run.sampled or StationarySample())
            else:
                yield from (which | {"step": w.step} | asdict(w) for w in run.windows or [Window(step=run.steps)])

    @property
    def files(self) -> tuple[Path, Path]:
        return self.folder / "table.csv", self.folder / "results.json"

    def write(self) -> None:
        table, results = self.files
        write_text(results, json.dumps({"format": FORMAT, **self.as_dict()}, indent=2) + "\n")
        rows = list(self.table())
        with drafted(table) as draft, draft.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
