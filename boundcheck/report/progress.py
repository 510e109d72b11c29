"""A progress bar on standard error, for runs that turn out to be long."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from boundcheck.report.terminal import console

_PATIENCE = 1.0  # seconds


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Gives a function to call with what is being done and the share of its budget that is spent."""
    screen, started = console(stderr=True), time.monotonic()
    with ExitStack() as stack:

        @cache
        def drawn() -> Callable[[str, float], None]:
            from rich.progress import BarColumn, Progress, TimeElapsedColumn

            columns = "{task.description}", BarColumn(), "{task.percentage:.0f}% of the budget", TimeElapsedColumn()
            bar = stack.enter_context(Progress(*columns, console=screen, transient=True))
            task = bar.add_task("", total=1)
            return lambda what, share: bar.update(task, description=what, completed=min(share, 0.999))

        def report(what: str, share: float) -> None:
            if screen.is_terminal and time.monotonic() - started > _PATIENCE:
                drawn()(what, share)

        yield report
