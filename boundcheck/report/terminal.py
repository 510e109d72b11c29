"""The terminal, on which users' text stays text: no markup is read, and no control character gets through."""

import json
from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from boundcheck.writing import printable

JSON_FORMAT = 1


def console(stderr: bool = False) -> Console:
    """Output that is piped is not wrapped to any screen."""
    screen = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not screen.is_terminal:
        screen.width = max(screen.width, 120)
    return screen


def text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)


def indented(part: RenderableType) -> Padding:
    return Padding(part, (0, 0, 0, 2), expand=False)


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]], right: Sequence[str] = ()) -> Table:
    """Without a frame, and without headings if they are all empty."""
    grid = Table(
        box=box.SIMPLE_HEAD if any(headings) else None, show_header=any(headings), show_edge=False, pad_edge=False
    )
    grid.collapse_padding = any(headings)
    for heading in headings:
        grid.add_column(heading, justify="right" if heading in right else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else text(cell) for cell in row))
    return grid


def show(parts: Iterable[RenderableType]) -> None:
    screen = console()
    with screen.capture() as page:
        for part in parts:
            screen.print(part)
    print("\n".join(line.rstrip() for line in page.get().splitlines()))


def show_json(content: Mapping[str, object]) -> None:
    print(json.dumps({"format": JSON_FORMAT, **content}, indent=2, allow_nan=False))


def complain(message: str) -> None:
    console(stderr=True).print(text(message), soft_wrap=True)


def say(message: str) -> None:
    """Unwrapped, so that a command in it can be copied."""
    print(printable(message))
