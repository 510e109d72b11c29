"""Does the dimension tell more about the gap than the step and batch sizes do, or than a random walk would?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boundcheck.experiments.correlation import Coefficient, correlate
from boundcheck.experiments.records import Run

_SIZES = ("step_size", "batch_size")
_QUESTIONS: list[tuple[str, str, tuple[str, ...]]] = [
    ("dimension", "gap", ()),
    ("dimension", "gap", _SIZES),
    ("dimension", "gap", ("setting",)),
    ("dimension", "gap", ("setting", "warmup")),
    ("dimension", "gap", ("control",)),
    ("control", "gap", ()),
    ("published_dimension", "gap", ()),
    ("published_dimension", "gap", _SIZES),
    ("step_size", "dimension", ()),
    ("step_size", "control", ()),
    ("step_size", "gap", ()),
    ("batch_size", "dimension", ()),
    ("batch_size", "gap", ()),
]


@dataclass(frozen=True)
class Relation:
    among: str  # "measured" or "stationary"
    runs: int
    x: str
    y: str
    given: tuple[str, ...]
    pearson: Coefficient
    kendall: Coefficient


def measured(runs: Sequence[Run]) -> list[Run]:
    """A dead network has no gap and hardly any dimension, and would make a correlation all by itself."""
    return [run for run in runs if run.status in ("stationary", "unconverged")]


def relations(runs: Sequence[Run]) -> list[Relation]:
    usable = measured(runs)
    stationary = [run for run in usable if run.status == "stationary"]
    return _among("measured", usable) + (_among("stationary", stationary) if stationary != usable else [])


def _among(among: str, runs: list[Run]) -> list[Relation]:
    if not runs:
        return []
    sizes = np.log([(run.step_size, run.batch_size) for run in runs])
    settings, setting = np.unique(sizes, axis=0, return_inverse=True)
    columns = dict(zip(_SIZES, sizes.T, strict=True)) | {"setting": np.eye(len(settings))[setting]}
    for name in ("dimension", "published_dimension", "control", "gap", "warmup"):
        columns[name] = np.array([getattr(run.sampled, name) for run in runs], dtype=np.float64)
    clusters = setting if len(settings) > 1 else np.arange(len(runs))

    found: dict[tuple[str, str, tuple[str, ...]], Relation] = {}
    for x, y, asked in _QUESTIONS:
        given = tuple(name for name in asked if np.ptp(columns[name], axis=0).any())  # a constant explains nothing
        held = np.column_stack([np.empty((len(runs), 0)), *(columns[name] for name in given)])
        rows = ~np.isnan(columns[x])
        if (x, y, given) not in found and (
            pair := correlate(columns[x][rows], columns[y][rows], held[rows], clusters[rows])
        ):
            found[x, y, given] = Relation(among, int(rows.sum()), x, y, given, *pair)
    return list(found.values())
