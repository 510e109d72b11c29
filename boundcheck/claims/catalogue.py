"""The theorems that ship with the package. Listing them reads only TOML, so that it is instant."""

import os
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from boundcheck.errors import BoundcheckError, suggestion
from boundcheck.readers.settings import read_settings

FOLDER = Path(__file__).parent.parent / "theorems"


class Entry(NamedTuple):
    id: str
    title: str
    source: str
    expect: str


def _files() -> dict[str, Path]:
    return {file.stem: file for file in sorted(FOLDER.glob("*.toml"), key=lambda file: file.stem)}


def catalogue() -> list[Entry]:
    """Every built-in claim, in order of id."""
    tables = {name: read_settings(file) for name, file in _files().items()}
    return [Entry(name, t["title"], t["source"], t.get("expect", "holds")) for name, t in tables.items()]


def is_listed(claim: str) -> bool:
    return claim in _files()


def locate(claim: str | PathLike[str]) -> Path:
    """The file of a catalogue id, or the path itself."""
    files, path = _files(), Path(claim)
    if isinstance(claim, str) and claim in files:
        return files[claim]
    if path.suffix or len(path.parts) > 1 or os.path.isfile(path):
        return path
    raise BoundcheckError(
        f"{str(claim)!r} is neither a theorem in the catalogue nor a file.{suggestion(str(claim), files)}"
    )


def is_claim_file(file: Path) -> bool:
    """Any of its keys will do, so that a claim with one misspelt is an error and not passed over."""
    return bool(read_settings(file).keys() & {"claim", "assume", "let", "example"})
