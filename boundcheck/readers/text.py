"""A data file as lines of text that can be read more than once."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import chardet

from boundcheck.errors import BoundcheckError
from boundcheck.readers.files import read_start

MAX_BYTES = 2_000_000_000
MAX_LINE = 5_000_000
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
OTHER_FORMATS = {
    "a spreadsheet. Save the sheet as CSV": (".xlsx", ".xlsm", ".xls", ".ods", ".numbers"),
    "compressed. Unpack it first": (".gz", ".bz2", ".xz", ".zip", ".zst", ".7z"),
    "a NumPy file. Write it as CSV with numpy.savetxt": (".npy", ".npz"),
    "not a table in plain text. Save it as CSV": (".json", ".jsonl", ".parquet", ".pkl", ".mat", ".xml", ".html"),
}


@dataclass(frozen=True)
class Text:
    path: Path
    encoding: str

    def lines(self) -> Iterator[str]:
        # Escaped, unlike replaced, bytes keep two labels apart.
        with self.path.open(encoding=self.encoding, errors="backslashreplace") as file:
            while line := file.readline(MAX_LINE):
                if len(line) == MAX_LINE:
                    raise BoundcheckError(f"a line is longer than the limit of {MAX_LINE:,} characters.")
                yield line

    def count_lines(self) -> int:
        return sum(not line.isspace() for line in self.lines())


def open_text(path: Path) -> Text:
    start = read_start(path, 100_000)
    for advice, suffixes in OTHER_FORMATS.items():
        if path.suffix.lower() in suffixes:
            raise BoundcheckError(f"{path} is {advice}.")
    if path.stat().st_size > MAX_BYTES:
        raise BoundcheckError(f"{path} is larger than the limit of {MAX_BYTES // 10**9} GB.")
    encoding = chardet.detect(start, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise BoundcheckError(f"{path} is not a text file. Save the data as CSV.")
    return Text(path, encoding)
