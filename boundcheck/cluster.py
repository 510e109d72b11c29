"""Work on other processes or machines, through an executor. Dask does the scheduling, and is loaded only on request."""

from __future__ import annotations

import multiprocessing
import signal
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from functools import cached_property
from importlib.metadata import version
from typing import Any, TypeVar

from boundcheck.errors import BoundcheckError
from boundcheck.executor import available_workers

Value = TypeVar("Value")

_PATIENCE = 4  # seconds, for a scheduler and for its first worker
_SHARED: dict[int, Any] = {}  # in a worker process
_ONE_AT_A_TIME = threading.RLock()


class Workers(Executor):
    """An executor that knows its size, and can send a value to each worker once."""

    def __init__(self) -> None:
        self._shared: dict[int, tuple[Any, Any]] = {}

    @property
    @abstractmethod
    def count(self) -> int: ...

    def share(self, value: Any) -> Any:
        """What to pass to a task, which then gets the value."""
        if id(value) not in self._shared:
            self._shared[id(value)] = value, self._send(value)
        return self._shared[id(value)][1]

    def _send(self, value: Any) -> Any:
        return value

    @staticmethod
    def of(executor: Any, count: int | None = None) -> Workers:
        """From a `concurrent.futures.Executor` or a Dask client."""
        if isinstance(executor, Workers):
            return executor
        if hasattr(executor, "scatter"):
            return _Dask(executor)
        if not isinstance(executor, Executor):
            raise BoundcheckError(f"executor must be an Executor or a Dask client, not {type(executor).__name__}")
        return _Borrowed(executor, count or available_workers())


class _Borrowed(Workers):
    def __init__(self, executor: Executor, count: int) -> None:
        super().__init__()
        self.submit, self._count = executor.submit, count  # type: ignore[method-assign]

    @property
    def count(self) -> int:
        return self._count


class _Dask(Workers):
    def __init__(self, client: Any) -> None:
        super().__init__()
        self._client, self.submit = client, client.get_executor(pure=False).submit  # type: ignore[method-assign]

    @property
    def count(self) -> int:
        return max(1, len(self._client.nthreads()))

    def _send(self, value: Any) -> Any:
        return self._client.scatter([value], broadcast=True, hash=False)[0]


class _Key(int):
    """It unpickles as the value that it stands for."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_value, (int(self),)


def _shared_value(key: int) -> Any:
    return _SHARED[key]


def _start_process(shared: dict[int, Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
    _SHARED.update(shared)


class Processes(Workers):
    """On this machine. They start with the first task, and get then what has been shared."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self._count = count

    @property
    def count(self) -> int:
        return self._count

    def _send(self, value: Any) -> Any:
        return value if "_pool" in vars(self) else _Key(id(value))

    @cached_property
    def _pool(self) -> ProcessPoolExecutor:
        shared = {key: value for key, (value, _) in self._shared.items()}
        return ProcessPoolExecutor(self._count, multiprocessing.get_context("spawn"), _start_process, (shared,))

    def submit(self, function: Callable[..., Value], /, *arguments: Any, **keywords: Any) -> Future[Value]:
        return self._pool.submit(function, *arguments, **keywords)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """At once: a task that is still running is no longer wanted."""
        if "_pool" in vars(self):
            for process in multiprocessing.active_children():
                process.terminate()
            self._pool.shutdown(cancel_futures=True)


@contextmanager
def connected(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError:
        raise BoundcheckError(
            '--scheduler needs Dask. In a clone of boundcheck, run: pip install ".[cluster]"'
        ) from None
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BoundcheckError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
            versions = set(client.run(version, "boundcheck").values())
        except TimeoutError:
            raise BoundcheckError(f"the scheduler at {address} has no workers") from None
        except ImportError:
            versions = {"none"}
        if others := versions - {version("boundcheck")}:
            raise BoundcheckError(f"every worker needs boundcheck {version('boundcheck')}, but one has {min(others)}")
        yield _Dask(client)


def results(futures: list[Future[Value]]) -> Iterator[tuple[int, Value]]:
    """Each with its place in the list, as they finish. Those that are left over are cancelled."""
    places = {future: place for place, future in enumerate(futures)}
    try:
        for future in as_completed(futures):
            yield places[future], future.result()
    except (BrokenExecutor, CancelledError):
        raise BoundcheckError("the workers were lost before their work was done") from None
    finally:
        for future in futures:
            future.cancel()


def mapped(
    function: Callable[..., Value], tasks: Iterable[tuple[Any, ...]], workers: Workers | None
) -> Iterator[tuple[int, Value]]:
    """Call a function with each tuple of arguments, here if there are no workers."""
    if workers is None:
        return ((place, function(*arguments)) for place, arguments in enumerate(tasks))
    return results([workers.submit(_alone, function, *arguments) for arguments in tasks])


def _alone(function: Callable[..., Value], *arguments: Any) -> Value:
    """Arb's precision belongs to the whole process, so two checks must not share one."""
    with _ONE_AT_A_TIME:
        return function(*arguments)
