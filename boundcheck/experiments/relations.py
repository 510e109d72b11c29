"""Does the dimension tell more about the gap than the step and batch sizes do, or than a random walk would?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boundcheck.experiments.correlation import Coefficient, correlate
from boundcheck.experiments.records import TrainingRun

ESTIMATORS = {
    "default": {"dimension": "dimension", "control": "control"},
    "published": {"dimension": "published_dimension", "control": "published_control"},
}
_SIZES = ("step_size", "batch_size")
_QUESTIONS: list[tuple[str, str, tuple[str, ...]]] = [
    ("dimension", "gap", ()),
    ("dimension", "gap", _SIZES),
    ("dimension", "gap", ("setting",)),
    ("dimension", "gap", ("setting", "warmup")),
    ("dimension", "gap", ("control",)),
    ("control", "gap", ()),
    ("step_size", "dimension", ()),
    ("step_size", "control", ()),
    ("step_size", "gap", ()),
    ("batch_size", "dimension", ()),
    ("batch_size", "gap", ()),
]


@dataclass(frozen=True)
class Relation:
    among: str  # "measured" or "stationary"
    estimator: str  # "default" or "published"
    runs: int
    x: str
    y: str
    given: tuple[str, ...]
    pearson: Coefficient
    kendall: Coefficient


def measured(runs: Sequence[TrainingRun]) -> list[TrainingRun]:
    """A dead network has no gap and hardly any dimension, and would make a correlation all by itself."""
    return [run for run in runs if run.status in ("stationary", "unconverged")]


def relations(runs: Sequence[TrainingRun]) -> list[Relation]:
    usable = measured(runs)
    stationary = [run for run in usable if run.status == "stationary"]
    groups = {"measured": usable, "stationary": stationary if stationary != usable else []}
    return [
        relation
        for among, group in groups.items()
        for estimator in (ESTIMATORS if group else ())
        for relation in _among(among, group, estimator)
    ]


def _among(among: str, runs: list[TrainingRun], estimator: str) -> list[Relation]:
    sizes = np.log([(run.step_size, run.batch_size) for run in runs])
    settings, setting = np.unique(sizes, axis=0, return_inverse=True)
    columns = dict(zip(_SIZES, sizes.T, strict=True)) | {"setting": np.eye(len(settings))[setting]}
    for name, field in (ESTIMATORS[estimator] | {"gap": "gap", "warmup": "warmup"}).items():
        columns[name] = np.array([getattr(run.sampled, field) for run in runs], dtype=np.float64)
    clusters = setting if len(settings) > 1 else np.arange(len(runs))

    found: dict[tuple[str, str, tuple[str, ...]], Relation] = {}
    for x, y, asked in _QUESTIONS:
        given = tuple(name for name in asked if np.ptp(columns[name], axis=0).any())  # a constant explains nothing
        held = np.column_stack([np.empty((len(runs), 0)), *(columns[name] for name in given)])
        if (x, y, given) not in found and (pair := correlate(columns[x], columns[y], held, clusters)):
            found[x, y, given] = Relation(among, estimator, len(runs), x, y, given, *pair)
    return list(found.values())
