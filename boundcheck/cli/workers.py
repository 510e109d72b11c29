"""The options that spread a command's work."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from boundcheck.errors import BoundcheckError

if TYPE_CHECKING:
    from boundcheck.cluster import Workers


def workers_options(meaning: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds the parameters `workers` and `scheduler`."""
    count = click.option("--workers", type=click.IntRange(1, 1024), metavar="N", help=meaning)
    address = click.option("--scheduler", metavar="ADDRESS", help="Work on the machines of this Dask scheduler.")
    return lambda command: count(address(command))


def executor_for(workers: int | None, scheduler: str | None, usual: int = 1) -> "Workers | None":
    """A cluster, or processes here, or None for this process alone. It is closed when the command ends."""
    if scheduler is None and (workers or usual) == 1:
        return None
    from boundcheck.cluster import Processes, connected

    if scheduler and workers:
        raise BoundcheckError("--workers is for this machine and --scheduler for others; give one of them")
    if scheduler:
        import logging

        logging.disable(logging.ERROR)  # Dask logs tracebacks for each loss, which boundcheck reports in one line
    return click.get_current_context().with_resource(connected(scheduler) if scheduler else Processes(workers or usual))
