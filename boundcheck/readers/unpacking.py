"""Compressed bytes into a temporary file, within limits that a small file cannot get round."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from boundcheck.errors import BoundcheckError

MAX_BYTES = 2_000_000_000
MAX_RATIO = 500  # a table of measurements packs 3 to 50 times, and one byte repeated 1,030 times
FREE_BYTES = 50_000_000  # up to which any ratio will do

Unpacker = Callable[[IO[bytes]], BufferedIOBase]
# By a file's first 10 bytes. Those of bzip2 are letters, so a table's header must not pass for them.
_UNPACKERS: dict[bytes, Unpacker] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}

# What the standard library raises on a damaged or encrypted archive.
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, ValueError, OverflowError)


def find_unpacker(start: bytes) -> Unpacker | None:
    return next((unpacker for pattern, unpacker in _UNPACKERS.items() if re.match(pattern, start)), None)


@contextmanager
def unpacked(path: Path, unpacker: Unpacker) -> Iterator[Path]:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        target, whole = Path(folder) / "unpacked", path.stat().st_size
        try:
            with path.open("rb") as packed, unpacker(packed) as stream, target.open("wb") as file:
                for piece in pieces(stream):
                    file.write(piece)
                    check_unpacked(file.tell(), packed.tell())
                    if file.tell() > FREE_BYTES:  # at this rate, less a fifth for an uneven file
                        check_unpacked(file.tell() * whole // packed.tell() * 4 // 5, whole)
        except DAMAGE as error:
            raise BoundcheckError(f"it cannot be unpacked ({error}).") from None
        yield target


def open_zip(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except DAMAGE as error:
        raise BoundcheckError(f"it is a damaged zip archive, xlsx or npz file ({error}).") from None


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    """No more comes out than the size that the archive states."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise BoundcheckError(f"{member.filename!r} is packed by an unusual method. Save the file again.")
    return archive.open(member)


def pieces(stream: IO[bytes] | BufferedIOBase) -> Iterator[bytes]:
    while piece := stream.read(1 << 22):
        yield piece


def check_unpacked(size: int, packed: int) -> None:
    if size > MAX_BYTES:
        raise BoundcheckError(f"it unpacks to more than the limit of {MAX_BYTES // 10**9} GB.")
    if size > max(FREE_BYTES, MAX_RATIO * packed):
        raise BoundcheckError(f"it unpacks to more than the limit of {MAX_RATIO} times its size. Unpack it yourself.")
