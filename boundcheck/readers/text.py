"""A data file as lines of text that can be read more than once."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from boundcheck.errors import BoundcheckError
from boundcheck.readers.encoding import SAMPLE_BYTES, find_encoding
from boundcheck.readers.files import read_start
from boundcheck.readers.unpacking import MAX_BYTES, pieces

MAX_LINE = 5_000_000


@dataclass(frozen=True)
class Text:
    path: Path
    encoding: str

    def open(self) -> TextIO:
        # Escaped, unlike replaced, bytes keep two labels apart.
        return self.path.open(encoding=self.encoding, errors="backslashreplace")

    def lines(self) -> Iterator[str]:
        with self.open() as file:
            while line := read_line(file):
                yield line

    def holds_quotes(self) -> bool:
        with self.path.open("rb") as file:
            return any(b'"' in piece or b"'" in piece for piece in pieces(file))

    def count_lines(self) -> int:
        """Quickly, and about right: blank ones count."""
        with self.path.open("rb") as file:
            return sum(piece.count(b"\n") or piece.count(b"\r") for piece in pieces(file))


def read_line(file: TextIO) -> str:
    if len(line := file.readline(MAX_LINE)) == MAX_LINE:
        raise BoundcheckError(f"a line is longer than the limit of {MAX_LINE:,} characters.")
    return line


def open_text(path: Path) -> Text:
    if path.stat().st_size > MAX_BYTES:
        raise BoundcheckError(f"it is larger than the limit of {MAX_BYTES // 10**9} GB.")
    return Text(path, find_encoding(read_start(path, SAMPLE_BYTES)))
