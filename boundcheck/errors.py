"""What can go wrong: input that is bad, and mathematics that cannot be settled."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class BoundcheckError(Exception):
    """Bad input. The message names the cause."""


class Unknown(BoundcheckError):
    """A quantity is undefined, or cannot be established on this problem. The message says why."""


class Nonexistent(Unknown):
    """A quantity is shown not to exist, so a hypothesis about it is false."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. `finished` is what the call would have returned, as far as it got."""

    def __init__(self, finished: Any) -> None:
        super().__init__()
        self.finished = finished


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or all of them if none is near and they are few."""
    by_lower_case = {name.lower(): name for name in known}
    names = list(dict.fromkeys(by_lower_case.values()))
    if near := get_close_matches(word.lower(), by_lower_case, n=1):
        return f" Did you mean {by_lower_case[near[0]]!r}?"
    return f" Choose from: {', '.join(names)}." if 0 < len(names) <= 20 else ""
