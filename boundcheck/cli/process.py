"""What may happen to a command from outside: its reader goes away, its disk fills, or it is told to stop."""

import errno
import io
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from boundcheck.cli.options import Status
from boundcheck.errors import BoundcheckError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_STDOUT = 1
_NO_READER = (errno.EPIPE, errno.ECONNRESET, errno.EINVAL)  # the last is how Windows says it


class _Outlet(io.FileIO):
    """After a write has failed, the rest is dropped. Only a lost answer that someone still wants is an error."""

    _has_failed = False

    def write(self, content: "ReadableBuffer", /) -> int:
        try:
            if not self._has_failed:
                return super().write(content)
        except OSError as error:
            self._has_failed = True
            if self.fileno() == _STDOUT and error.errno not in _NO_READER:
                raise BoundcheckError(f"cannot write the output: {error.strerror}") from None
        return memoryview(content).nbytes


def guard_output() -> None:
    """A command whose pipe is closed runs to its end, so it writes its files and exits with its verdict's status."""
    sys.stdout, sys.stderr = _guarded(sys.stdout), _guarded(sys.stderr)


def _guarded(stream: TextIO) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    stream.reconfigure(errors="replace")  # a terminal may lack Greek letters
    if stream.isatty() or stream not in (sys.__stdout__, sys.__stderr__):
        return stream
    outlet = _Outlet(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(outlet), stream.encoding, stream.errors, line_buffering=True)


@contextmanager
def sigterm_as_ctrl_c() -> Iterator[None]:
    """So that finished work is saved and the workers are ended. A second SIGTERM ends the process at once."""
    is_terminated = False

    def interrupt(*_: object) -> None:
        if is_terminated or usual[signal.SIGINT] != signal.SIG_IGN:  # a shell's background job ignores Ctrl-C
            raise KeyboardInterrupt

    def terminate(*_: object) -> None:
        nonlocal is_terminated
        is_terminated = True
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)  # and not an exception: some code holds Ctrl-C until it is safe

    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
        if is_terminated:
            sys.exit(Status.TERMINATED)
