import gzip
import shutil

import numpy as np
import pytest
from known import write_idx

from boundcheck.errors import BoundcheckError
from boundcheck.experiments import images
from boundcheck.experiments.images import load_images

PIXELS, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"


@pytest.fixture
def copy(data, tmp_path):
    return shutil.copytree(data, tmp_path / "copy")


@pytest.fixture
def cifar(tmp_path):
    """Image n has the label n, and one lit pixel: green, in row 2 and column 5."""
    folder = tmp_path / "cifar-10-batches-bin"
    folder.mkdir()
    for label, name in enumerate([*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]):
        record = bytearray(3073)
        record[0], record[1 + 1024 + 2 * 32 + 5] = label, 200
        (folder / f"{name}.bin").write_bytes(record * 2)
    return folder


def test_idx_keeps_rows_and_columns_apart(tmp_path):
    pixels = np.arange(30).reshape(2, 3, 5)
    found = load_images(write_idx(tmp_path, (pixels, np.array([7, 9])), (pixels[1:], np.array([4]))))
    assert (found.train.pixels[..., 0] == pixels).all()
    assert (found.train.labels.tolist(), found.test.labels.tolist()) == ([7, 9], [4])
    assert found.test.pixels[0, 2, 0, 0] == 25


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "rename", [str, "{}.gz".format, str.upper, lambda name: name.replace("-idx", ".idx"), "raw/{}".format]
)
def test_idx_as_downloads_leave_it(data, tmp_path, pack, rename):
    (tmp_path / "raw").mkdir()
    for file in data.iterdir():
        (tmp_path / rename(file.name)).write_bytes(pack(file.read_bytes()))
    assert load_images(tmp_path).fingerprint == load_images(data).fingerprint


def test_a_file_beside_the_folder_that_unpacking_it_made(data, copy):
    content = (copy / PIXELS).read_bytes()
    (copy / PIXELS).unlink()
    (copy / PIXELS).mkdir()
    (copy / f"{PIXELS}.gz").write_bytes(gzip.compress(content))
    assert load_images(copy).fingerprint == load_images(data).fingerprint


def test_cifar(cifar):
    found = load_images(cifar.parent)
    assert (found.train.labels.tolist(), found.test.labels.tolist()) == ([0, 0, 1, 1, 2, 2, 3, 3, 4, 4], [5, 5])
    assert found.train.pixels.shape == (10, 32, 32, 3)
    assert np.argwhere(found.test.pixels).tolist() == [[0, 2, 5, 1], [1, 2, 5, 1]]


def test_a_sample_of_sorted_images_has_every_class_and_keeps_their_labels(data):
    train = load_images(data).train
    sample = train.sample(100, np.random.default_rng(0))
    label_of = {image.tobytes(): label for image, label in zip(train.pixels, train.labels, strict=True)}
    assert [label_of[image.tobytes()] for image in sample.pixels] == sample.labels.tolist()
    assert (len(sample), len(set(sample.labels))) == (100, 10)


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        (PIXELS, lambda b: b[:-1], "announces 4,800 values, and it holds 4,799"),
        (PIXELS, lambda b: b + b"\n", "holds 4,801"),
        (PIXELS, lambda b: b"", "not an IDX file of images"),
        (PIXELS, lambda b: b[:4] + b"\xff" * 12 + b[16:], "damaged"),
        (PIXELS, lambda b: b[:4] + bytes(4) + b[8:16], "holds no values"),
        (PIXELS, lambda b: gzip.compress(b)[:-30], "cut short"),
        (PIXELS, lambda b: b[:11] + b"\x02\0\0\0\x08" + b[16:], "differ in size"),
        (LABELS, lambda b: b"<html>Not found</html>", "not an IDX file of labels"),
        (LABELS, lambda b: b[:-1] + b"\x1a", "image 300 the label 26"),
        (LABELS, lambda b: b[:6] + b"\0\1\0", "300 images, but .* has 1 labels"),
    ],
)
def test_bad_idx(copy, name, change, words):
    (copy / name).write_bytes(change((copy / name).read_bytes()))
    with pytest.raises(BoundcheckError, match=words):
        load_images(copy)


@pytest.mark.parametrize(("content", "words"), [(bytes(3074), "3,073 bytes"), (b"\x0a" * 3073, "label 10")])
def test_bad_cifar(cifar, content, words):
    (cifar / "data_batch_3.bin").write_bytes(content)
    with pytest.raises(BoundcheckError, match=f"data_batch_3.bin.*{words}"):
        load_images(cifar)


def test_bad_folders(copy, cifar, tmp_path, monkeypatch):
    def refused(folder, words):
        with pytest.raises(BoundcheckError, match=words):
            load_images(folder)

    refused(copy / PIXELS, "not a folder")
    (other := tmp_path / "other").mkdir()
    refused(other, "holds neither")
    (other / "data_batch_1").touch()
    refused(other, "pickles are never loaded")
    shutil.copy(copy / PIXELS, cifar)
    refused(cifar, "both")
    monkeypatch.setattr(images, "MAX_BYTES", 1000)
    refused(copy, "limit")
    (copy / LABELS).unlink()
    refused(copy, f"lacks {LABELS}")
