"""What the commands share: options, name=value arguments and exit statuses."""

import re
import tomllib
from collections.abc import Iterable
from decimal import Decimal
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from boundcheck.errors import BoundcheckError


class Status(IntEnum):
    FINE = 0
    VIOLATED = 1
    BAD_INPUT = 2
    NOTHING_CHECKED = 3


Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
ClaimArgument = Annotated[str, typer.Argument(metavar="CLAIM", help="A catalogue id or a claim file.")]
ProblemOption = typer.Option("--problem", "-p", metavar="FILE", help="A problem file.")
ProblemFile = Annotated[Path, ProblemOption]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Replace a setting of the problem. Repeatable.")
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same numbers.")]
Risk = Annotated[float, typer.Option(help="The most probability that any statistical verdict is wrong.")]


def assignments(words: Iterable[str] | None) -> dict[str, Any]:
    """Read name=value words. A value is TOML, a formula, or several of those with commas between."""
    found = {}
    for word in words or ():
        name, equals, value = (part.strip() for part in word.partition("="))
        if not (name and equals and value):
            raise BoundcheckError(f"expected name=value, with no spaces round the sign, but got {word!r}")
        if name in found:
            raise BoundcheckError(f"{name} is given twice")
        found[name] = value if name == "data" else _value(value)
    return found


def _value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}", parse_float=Decimal)["value"]
    except (ValueError, ArithmeticError, RecursionError):
        inner = text[1:-1] if re.fullmatch(r"\[[^\[\]]*\]", text) else text
        parts = re.split(r",(?![^()]*\))", inner)  # a comma within round brackets belongs to a formula
        return text if parts == [text] else [_value(part.strip()) for part in parts]
