"""One reused thread pool, for tasks that release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

Task = TypeVar("Task")


def available_workers() -> int:
    """The number of CPUs that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def for_each(action: Callable[[Task], object], tasks: Iterable[Task], workers: int) -> None:
    """Call `action` on every task, on up to `workers` threads.

    The calling thread is one of them, so it sees Ctrl-C between two tasks. After that, or any error, no task is begun.
    """
    pending = deque(tasks)

    def drain() -> None:
        try:
            while True:
                try:
                    task = pending.popleft()
                except IndexError:
                    return
                action(task)
        finally:
            pending.clear()

    helpers = [_pool().submit(drain) for _ in range(min(workers, len(pending)) - 1)]
    try:
        drain()
    finally:
        begun = [helper for helper in helpers if not helper.cancel()]
        wait(begun)
    for helper in begun:
        helper.result()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(1, available_workers() - 1), thread_name_prefix="boundcheck")


if hasattr(os, "register_at_fork"):  # a forked child inherits the pool but none of its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
