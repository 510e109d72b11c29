"""The options of a check."""

from typing import TYPE_CHECKING, Literal, TypedDict, get_args

from boundcheck.estimators.cache import Progress

if TYPE_CHECKING:
    from boundcheck.cluster import ExecutorLike

Approach = Literal["auto", "exact", "monte-carlo"]
APPROACHES: tuple[Approach, ...] = get_args(Approach)


class Options(TypedDict, total=False):
    """The keywords of `verify`, for a function that passes them on."""

    method: Approach
    seed: int
    risk: float
    budget: float
    workers: int | None
    executor: "ExecutorLike | None"
    progress: Progress
