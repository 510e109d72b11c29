"""NumPy's npy and npz files. Arrays are mapped into memory, not read, and no pickle is ever loaded."""

import io
import math
import struct
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from boundcheck.errors import BoundcheckError, suggestion
from boundcheck.readers.unpacking import DAMAGE, check_unpacked, open_member, pieces

NPY = npy.MAGIC_PREFIX
MAX_HEADER = 10_000_000  # characters: enough for records with as many fields as a table may have columns
Array = NDArray[np.generic]


@dataclass(frozen=True)
class Stored:
    shape: tuple[int, ...]
    load: Callable[[], Array]


@dataclass(frozen=True)
class Arrays:
    by_name: Mapping[str, Stored]  # the one array of an npy file is named ""

    def load(self, name: str) -> Array:
        if name not in self.by_name:
            raise BoundcheckError(f"there is no array {name!r}.{suggestion(name, filter(None, self.by_name))}")
        with _damage_named():
            return self.by_name[name].load()

    def listing(self) -> str:
        return ", ".join(f"{name!r} {stored.shape}" for name, stored in list(self.by_name.items())[:10])


def open_npy(path: Path) -> Arrays:
    with _damage_named(), path.open("rb") as file:
        array = _mapped(file, path.stat().st_size)
    return Arrays({"": Stored(array.shape, lambda: array)})


def open_npz(path: Path, archive: zipfile.ZipFile) -> Arrays:
    found = {}
    for member in archive.infolist():
        if member.filename.endswith(".npy"):
            with _damage_named(), open_member(archive, member) as stream:
                found[member.filename[:-4]] = Stored(_header(stream)[0], partial(_member, path, archive, member))
    return Arrays(found)


def _member(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    if member.compress_type == zipfile.ZIP_STORED:
        with path.open("rb") as file:
            file.seek(member.header_offset + 26)  # the lengths of a name and of extra fields, which the bytes follow
            file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
            return _mapped(file, member.file_size)
    check_unpacked(member.file_size, member.compress_size)
    with open_member(archive, member) as stream, TemporaryFile() as unpacked:
        unpacked.writelines(pieces(stream))
        unpacked.seek(0)
        return _mapped(unpacked, member.file_size)


def _mapped(file: IO[bytes], size: int) -> Array:
    """The array in the next `size` bytes."""
    start = file.tell()
    shape, is_fortran, kind = _header(file)
    if kind.hasobject:
        raise BoundcheckError("it holds Python objects, which only a pickle can load. Save an array of numbers.")
    if min(shape, default=1) < 1 or not kind.itemsize:
        raise BoundcheckError(f"the array is empty: its shape is {shape}.")
    if file.tell() - start + math.prod(shape) * kind.itemsize > size:
        raise BoundcheckError(f"it is cut short: an array of shape {shape} does not fit in {size:,} bytes.")
    return np.asarray(np.memmap(file, kind, "r", file.tell(), shape or (1,), "F" if is_fortran else "C"))


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[np.generic]]:
    major, _ = npy.read_magic(file)
    if major == 3:
        file = _as_version_2(file)
    read = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
    with warnings.catch_warnings(action="ignore"):  # about a header from Python 2, or an odd literal
        return read(file, max_header_size=MAX_HEADER)


def _as_version_2(file: IO[bytes]) -> IO[bytes]:
    """Version 3 differs only in that its header, a Python literal, is UTF-8. NumPy has no public reader for it."""
    (length,) = struct.unpack("<I", file.read(4))
    header = file.read(min(length, MAX_HEADER + 1)).decode().encode("ascii", "backslashreplace")
    return io.BytesIO(struct.pack("<I", len(header)) + header)


@contextmanager
def _damage_named() -> Iterator[None]:
    try:
        yield
    except (*DAMAGE, TypeError, SyntaxError, IndexError, TokenError, MemoryError, struct.error) as error:
        raise BoundcheckError(f"it is not a sound NumPy file ({str(error)[:80]}).") from None
