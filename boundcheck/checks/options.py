"""The options of a check."""

from typing import TYPE_CHECKING, Literal, TypedDict, get_args

from boundcheck.estimators.cache import Progress

if TYPE_CHECKING:
    from boundcheck.cluster import ExecutorLike

Method = Literal["auto", "exact", "monte-carlo"]
METHODS: tuple[Method, ...] = get_args(Method)


class Options(TypedDict, total=False):
    """The keywords of `verify`, for a function that passes them on."""

    method: Method
    seed: int
    risk: float
    budget: float
    workers: int | None
    executor: "ExecutorLike | None"
    progress: Progress
