"""Checks on the values that a claim's keys are given, from a file or from Python."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from boundcheck.errors import BoundcheckError, suggestion
from boundcheck.formula.parser import KEYWORDS, NAME

MOST_FORMULAS = 1_000  # hypotheses and names together
LONGEST_CLAIM = 100_000  # characters in all of them

_Entry = TypeVar("_Entry")
_Word = TypeVar("_Word", bound=str)


def check_size(parts: Sequence[object]) -> None:
    if len(parts) > MOST_FORMULAS or sum(len(part) for part in parts if isinstance(part, str)) > LONGEST_CLAIM:
        raise BoundcheckError(
            f"a claim may have {MOST_FORMULAS:,} hypotheses and names, with {LONGEST_CLAIM:,} characters in all"
        )


def table_of_names(table: Mapping[str, _Entry] | None, key: str) -> Mapping[str, _Entry]:
    if not isinstance(table, Mapping | None):
        raise BoundcheckError(f"{key} must be a table with an entry for each name")
    for name in table or {}:
        if not isinstance(name, str) or not re.fullmatch(NAME, name) or name in KEYWORDS:
            raise BoundcheckError(f"{key}: {name!r} is not a name")
    return table or {}


def list_of_texts(value: str | Sequence[str], key: str, what: str) -> Sequence[str]:
    """One text stands for a list of one."""
    if not isinstance(value, str | list | tuple):
        raise BoundcheckError(f"{key} must be a list of {what} in quotes")
    return [value] if isinstance(value, str) else value


def stripped_text(value: object, key: str) -> str:
    if not isinstance(value, str):
        raise BoundcheckError(f"{key} must be text in quotes, not {value!r}")
    return value.strip()


def choice(value: object, key: str, allowed: Sequence[_Word]) -> _Word:
    for word in allowed:
        if value == word:
            return word
    raise BoundcheckError(f"{key} cannot be {value!r}.{suggestion(str(value), list(map(str, allowed)))}")
