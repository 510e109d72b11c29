"""The experiments on networks as text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import RenderableType

from boundcheck.experiments.correlation import LEVEL, Coefficient
from boundcheck.experiments.outcome import ExperimentResult
from boundcheck.experiments.records import Measured, StationarySample, TrainingRun
from boundcheck.experiments.relations import Relation, measured
from boundcheck.experiments.settings import StationarySettings
from boundcheck.report.terminal import complain, table, text

_WORDS = {
    "step_size": "log step",
    "batch_size": "log batch",
    "warmup": "warm-up",
}
_SCORES = ("train", "test", "dimension", "control", "published")


def announce(run: TrainingRun | None, done: int, total: int) -> None:
    if run:
        complain(f"[{done}/{total}] {_title(run)}: {run.status}")
    else:
        complain(f"{total - done} of {total} runs to do. After an interruption, the same command goes on from there.")


def outcome(found: ExperimentResult, files: Sequence[str]) -> Iterator[RenderableType]:
    images, counts = found.images, Counter(run.status for run in found.runs)
    yield text(f"{found.experiment}, on {images['train']:,} training and {images['test']:,} test images", "bold")
    yield text("Runs: " + ", ".join(f"{count} {status}" for status, count in counts.items()) + ".\n")
    if isinstance(found.settings, StationarySettings):
        yield _sampled(found.runs, found.settings)
        yield from _relations(found)
    else:
        for run in found.runs:
            yield from _windows(run)
    for run in found.runs:
        if run.status in ("diverged", "collapsed"):
            yield text(f"{_title(run)}: {run.status}. {run.reason}", "yellow")
    yield text("Wrote " + ", ".join(files), "dim")


def _title(run: TrainingRun) -> str:
    return f"step {run.step_size:g}, batch {run.batch_size}, repeat {run.repeat}"


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _scores(found: Measured) -> list[str]:
    accuracies = found.train_accuracy, found.test_accuracy
    dimensions = found.dimension, found.control, found.published_dimension
    return [*(_number(value, ".2%") for value in accuracies), *(_number(value, ".2f") for value in dimensions)]


def _sampled(runs: Sequence[TrainingRun], settings: StationarySettings) -> RenderableType:
    numbers = ("steps", "points", *_SCORES, f"{settings.gap} gap")
    rows = (
        [
            *(f"{run.step_size:g}", str(run.batch_size), str(run.repeat), run.status, f"{run.steps:,}"),
            _number(sampled.points, "d"),
            *_scores(sampled),
            _number(sampled.gap, ".2%" if settings.gap == "accuracy" else ".4f"),
        ]
        for run in runs
        for sampled in [run.sampled or StationarySample()]
    )
    return table(["step", "batch", "repeat", "status", *numbers], rows, numbers)


def _relations(found: ExperimentResult) -> Iterator[RenderableType]:
    for (among, estimator), relations in groupby(found.relations, lambda one: (one.among, one.estimator)):
        listed = list(relations)
        yield text(
            f"\nThe {listed[0].runs} {among} runs by the {estimator} estimator, with {LEVEL:.0%} intervals", "bold"
        )
        rows = (
            [_question(one), _coefficient(one.pearson), _number(one.pearson.p, ".2g"), _coefficient(one.kendall)]
            for one in listed
        )
        yield table(["correlation of", "Pearson's r", "p", "Kendall's τ"], rows)
    if not found.relations:
        yield text("\nToo few runs were measured for a correlation.")
    usable = [run.sampled for run in measured(found.runs) if run.sampled]
    losses = sum(sampled.collected_loss == "stationary" for sampled in usable)
    weights = sum(sampled.collected_weights == "stationary" for sampled in usable)
    yield text(
        f"\nThe status is the loss's, at the end of the warm-up. Over the whole collection, of {len(usable)} measured "
        f"runs,\n{losses} pass the same test with their loss and {weights} with their weights.\n"
        "The control is the dimension of a random walk with the same step lengths."
    )


def _question(relation: Relation) -> str:
    x, y, *given = (_WORDS.get(name, name) for name in (relation.x, relation.y, *relation.given))
    return f"{x} and {y}" + (f", given {' and '.join(given)}" if given else "")


def _coefficient(found: Coefficient) -> str:
    return f"{found.value:+.2f} " + ("(no interval)" if found.p is None else f"[{found.low:+.2f}, {found.high:+.2f}]")


def _windows(run: TrainingRun) -> Iterator[RenderableType]:
    represented = any(window.representation_dimension is not None for window in run.windows)
    headings = ["last step", *_SCORES, "representations"][: None if represented else -1]
    rows = (
        [f"{window.step:,}", *_scores(window), _number(window.representation_dimension, ".2f")][: len(headings)]
        for window in run.windows
    )
    yield text(f"{_title(run)}: {run.status}", "bold")
    yield table(headings, rows, headings)
    yield ""
