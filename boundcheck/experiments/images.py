"""MNIST, FashionMNIST and CIFAR-10 in their published formats, from a folder."""

import gzip
import hashlib
import math
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boundcheck.errors import BoundcheckError
from boundcheck.readers.files import read_start

CLASSES = 10
MAX_BYTES = 1_000_000_000  # of one file, unpacked
CIFAR_RECORD = 1 + 3 * 32 * 32

_IDX = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte", "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte")
_CIFAR = (*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin")
_SUBFOLDERS = ("", "raw", "cifar-10-batches-bin")  # where torchvision and CIFAR-10's archive put the files

Bytes = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Split:
    pixels: Bytes  # image, row, column, colour
    labels: Bytes

    def __len__(self) -> int:
        return len(self.labels)

    def sample(self, count: int, rng: np.random.Generator) -> "Split":
        """At most `count` images in random order, since a file may be sorted by label."""
        rows = rng.permutation(len(self))[:count]
        return Split(self.pixels[rows], self.labels[rows])


@dataclass(frozen=True, eq=False)
class Images:
    train: Split
    test: Split

    @cached_property
    def fingerprint(self) -> str:
        """Of the content, so that moving or unpacking the files changes nothing."""
        digest = hashlib.sha256()
        for split in (self.train, self.test):
            for part in (np.array(split.pixels.shape, "<i8"), split.pixels, split.labels):
                digest.update(np.ascontiguousarray(part).data)
        return digest.hexdigest()[:16]


def load_images(folder: str | Path) -> Images:
    """The names of the files tell the format."""
    folder = Path(folder)
    if not folder.is_dir():
        raise BoundcheckError(f"{folder} is not a folder. Name the folder that holds the data set's files.")
    files: dict[str, Path] = {}
    for subfolder in _SUBFOLDERS:
        for path in sorted((folder / subfolder).glob("*"), key=lambda path: (path.is_dir(), path)):
            files.setdefault(_usual_name(path), path)
    present = [names for names in (_IDX, _CIFAR) if any(name in files for name in names)]
    if len(present) == 2:
        raise BoundcheckError(f"{folder} holds both IDX and CIFAR-10 files. Give each data set a folder of its own.")
    if not present:
        if "data_batch_1" in files or "cifar-10-batches-py" in files:
            raise BoundcheckError(
                f"{folder} holds CIFAR-10's Python version, whose pickles are never loaded. Use its binary version."
            )
        raise BoundcheckError(
            f"{folder} holds neither {_IDX[0]} (MNIST or FashionMNIST, gzipped or not) nor {_CIFAR[0]} "
            "(CIFAR-10's binary version, unpacked)."
        )
    if missing := [name for name in present[0] if name not in files]:
        raise BoundcheckError(f"{folder} lacks {', '.join(missing)}.")
    paths = [files[name] for name in present[0]]
    if present[0] is _CIFAR:
        return Images(_cifar_split(paths[:-1]), _cifar_split(paths[-1:]))
    images = Images(_idx_split(*paths[:2]), _idx_split(*paths[2:]))
    if images.train.pixels.shape[1:] != images.test.pixels.shape[1:]:
        raise BoundcheckError(f"the images in {paths[0]} and {paths[2]} differ in size.")
    return images


def _usual_name(path: Path) -> str:
    """MNIST's archives name their content train-images.idx3-ubyte, which some tools keep."""
    return path.name.lower().removesuffix(".gz").replace(".idx", "-idx")


def _content(path: Path) -> Bytes:
    """Unpacked if it is gzipped, whatever its name says: a browser may unpack a download and keep the name."""
    opener = gzip.open if read_start(path, 2) == b"\x1f\x8b" else open
    try:
        with opener(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BoundcheckError(f"{path} is damaged or cut short: {error}.") from None
    if len(content) > MAX_BYTES:
        raise BoundcheckError(f"{path} holds more than the limit of {MAX_BYTES / 1e9:g} GB.")
    return np.frombuffer(content, np.uint8)


def _idx_split(images: Path, labels: Path) -> Split:
    split = Split(_idx(images, axes=3)[..., None], _checked(_idx(labels, axes=1), labels))
    if len(split.pixels) != len(split.labels):
        raise BoundcheckError(f"{images} has {len(split.pixels):,} images, but {labels} has {len(split):,} labels.")
    return split


def _idx(path: Path, axes: int) -> Bytes:
    """Two zeros, 8 for unsigned bytes, the number of axes, each axis's length in four bytes, and then the values."""
    content, start = _content(path), 4 + 4 * axes
    if len(content) < start or list(content[:4]) != [0, 0, 8, axes]:
        raise BoundcheckError(
            f"{path} is not an IDX file of {'images' if axes == 3 else 'labels'}: "
            f"it must start with the bytes 00 00 08 0{axes} and the sizes."
        )
    shape = content[4:start].view(">u4").tolist()
    if math.prod(shape) != len(content) - start:
        raise BoundcheckError(
            f"{path} is damaged or cut short: its header announces {math.prod(shape):,} values, "
            f"and it holds {len(content) - start:,}."
        )
    if 0 in shape:
        raise BoundcheckError(f"{path} holds no values.")
    return content[start:].reshape(shape)


def _cifar_split(paths: list[Path]) -> Split:
    records = np.concatenate([_cifar_records(path) for path in paths])
    return Split(
        np.ascontiguousarray(records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)), records[:, 0].copy()
    )


def _cifar_records(path: Path) -> Bytes:
    """Each is a label, and then the red, green and blue planes."""
    content = _content(path)
    if not len(content) or len(content) % CIFAR_RECORD:
        raise BoundcheckError(
            f"{path} is damaged or cut short: CIFAR-10 has {CIFAR_RECORD:,} bytes for each image, "
            f"and it holds {len(content):,}."
        )
    records = content.reshape(-1, CIFAR_RECORD)
    _checked(records[:, 0], path)
    return records


def _checked(labels: Bytes, path: Path) -> Bytes:
    if (bad := np.flatnonzero(labels >= CLASSES)).size:
        raise BoundcheckError(
            f"{path} gives image {bad[0] + 1:,} the label {labels[bad[0]]}, but labels run from 0 to {CLASSES - 1}."
        )
    return labels
