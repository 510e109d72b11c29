"""Ctrl-C while Numba compiles. LLVM calls back into Python, and an exception raised there is lost."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event


class _Held(event.Listener):
    """Holds a signal until a compiler pass begins or ends."""

    def __init__(self, handler: Callable[..., Any]) -> None:
        self.handler, self.signals = handler, list[tuple[Any, ...]]()

    def hold(self, *arguments: Any) -> None:
        self.signals.append(arguments)

    def release(self, _: Any = None) -> None:
        if self.signals and threading.current_thread() is threading.main_thread():
            self.handler(*self.signals.pop())

    on_start = on_end = release


@contextmanager
def between_passes() -> Iterator[None]:
    """Ctrl-C acts between the compiler's passes, or at the end of the block."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    held = _Held(handler)
    signal.signal(signal.SIGINT, held.hold)
    try:
        with event.install_listener("numba:run_pass", held):
            yield
    finally:
        signal.signal(signal.SIGINT, handler)
    held.release()
