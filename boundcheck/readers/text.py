"""A data file as lines of text that can be read more than once."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from boundcheck.errors import BoundcheckError
from boundcheck.readers.unpacking import MAX_BYTES, pieces

MAX_LINE = 5_000_000
SAMPLE_BYTES = 100_000
# Further Latin code pages would be guessed for Western names too, and so would other scripts for a few symbols.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
OTHER_SCRIPTS = ("cp1251", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030")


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

    def holds(self, byte: bytes) -> bool:
        with self.path.open("rb") as file:
            return any(byte in piece for piece in pieces(file))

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
    with path.open("rb") as file:
        for piece in pieces(file):
            if not piece.isascii() or b"\0" in piece:  # what is plain says nothing of the encoding
                start = re.split(rb"[\0\x80-\xff]", piece, maxsplit=1)[0].rfind(b"\n") + 1
                return Text(path, find_encoding(piece[start - start % 4 :][:SAMPLE_BYTES]))
    return Text(path, "utf-8")


def find_encoding(start: bytes) -> str:
    import chardet

    has_foreign_word = bool(re.search(rb"[\x80-\xff]{4}", start))
    encoding = chardet.detect(start, include_encodings=ENCODINGS + OTHER_SCRIPTS * has_foreign_word)["encoding"]
    if encoding is None:
        raise BoundcheckError("it is not a text file.")
    return encoding
