"""Putting off Ctrl-C until a moment at which it does no harm."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from numba.core import event


@contextmanager
def uninterrupted() -> Iterator[Callable[[], None]]:
    """Ctrl-C acts after the block, or earlier if the block calls the function that it is given."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield lambda: None
        return
    held: list[FrameType | None] = []

    def release() -> None:
        if held and threading.current_thread() is threading.main_thread():
            handler(signal.SIGINT, held.pop())

    signal.signal(signal.SIGINT, lambda _, frame: held.append(frame))
    try:
        yield release
    finally:
        signal.signal(signal.SIGINT, handler)
    release()


class _PassListener(event.Listener):
    def __init__(self, action: Callable[[], None]) -> None:
        self.action = action

    def on_start(self, _: object) -> None:
        self.action()

    on_end = on_start


@contextmanager
def between_passes() -> Iterator[None]:
    """Ctrl-C acts between Numba's compiler passes. Within one, LLVM calls back into Python and would lose it."""
    with uninterrupted() as release, event.install_listener("numba:run_pass", _PassListener(release)):
        yield
