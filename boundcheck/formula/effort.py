"""A limit on work inside SymPy, whose simplifying, series and factoring have none of their own."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import CO_GENERATOR
from types import FrameType

from boundcheck.errors import Unknown

MOST_CALLS = 500_000  # about half a second


class TooHard(Unknown):
    """Algebra on a formula would take too long."""


class _Spent(BaseException):
    """No Exception, since SymPy catches those to try something else."""


@contextmanager
def limited(what: str, calls: int = MOST_CALLS) -> Iterator[None]:
    """Stop the block after so many Python calls. Unlike a timer, that works in any thread and under any load.

    One operation on huge whole numbers cannot be stopped, so `algebra.native` refuses what would lead to one.
    """

    def count(frame: FrameType, *_: object) -> None:
        nonlocal calls
        calls -= 1
        # Python would swallow it in a finaliser or in a generator that is being closed, and then count no more.
        if calls < 0 and not frame.f_code.co_flags & CO_GENERATOR and "sympy" in frame.f_code.co_filename:
            raise _Spent

    before = sys.gettrace()
    sys.settrace(count)
    try:
        yield
    except (_Spent, RecursionError):
        raise TooHard(f"{what} takes more algebra than the limit allows") from None
    finally:
        sys.settrace(before)
