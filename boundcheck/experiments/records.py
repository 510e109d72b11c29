"""What a run leaves: a row of the table."""

from dataclasses import dataclass
from typing import Literal

RunStatus = Literal["stationary", "unconverged", "finished", "collapsed", "diverged"]


@dataclass(frozen=True, kw_only=True)
class Measured:
    """A cloud of weights and how well they classify. All is None where training diverged."""

    train_accuracy: float | None = None
    test_accuracy: float | None = None
    train_loss: float | None = None
    test_loss: float | None = None
    dimension: float | None = None
    dimension_low: float | None = None
    dimension_high: float | None = None
    control: float | None = None  # the dimension of a random walk with the same step lengths
    published_dimension: float | None = None  # these two by the estimator of Birdal et al., which the thesis uses
    published_control: float | None = None
    notes: str | None = None  # the default estimator's


@dataclass(frozen=True, kw_only=True)
class Window(Measured):
    step: int  # its last, at which the scores are taken
    representation_dimension: float | None = None


@dataclass(frozen=True, kw_only=True)
class StationarySample(Measured):
    gap: float | None = None
    warmup: int | None = None
    autocorrelation_time: float | None = None  # in snapshots, as is the thinning
    thinning: int | None = None
    points: int | None = None
    collected_loss: str | None = None  # what the test of stationarity says of the collection itself
    collected_weights: str | None = None


@dataclass(frozen=True, kw_only=True)
class TrainingRun:
    step_size: float
    batch_size: int
    repeat: int
    status: RunStatus
    reason: str
    steps: int
    sampled: StationarySample | None = None
    windows: tuple[Window, ...] = ()
