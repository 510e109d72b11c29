"""Workbooks, NumPy files and compressed files."""

import bz2
import gzip
import io
import lzma
import pickle

import numpy as np
import pytest

from boundcheck.errors import BoundcheckError
from boundcheck.readers import unpacking

X, Y = np.array([[1.5, 3750], [-0.25, 0.1], [2, 1.234]]), np.array([1, 0, 1])
ROWS = [[*row, "ab"[label]] for row, label in zip(X.tolist(), Y, strict=True)]
BOTH = np.column_stack([X, Y])


def test_a_workbook(read, xlsx):
    sheet = [["Penguins"], [], ["größe", "mass", "kind"], *ROWS, [None, 5, "a"], ["Total", 3, None], [None] * 9]
    data = read(xlsx(About=[["Measured in", 2024], ["by a survey"]], Data=sheet), name="DATA.XLSX")
    assert (data.features.tolist(), data.targets.tolist()) == (X.tolist(), [1, 0, 1])
    assert (data.feature_names, data.classes) == (("größe", "mass"), ("a", "b"))
    assert data.notes == (
        "Of 2 sheets, 'Data' is read.",
        "Row 1 is left out: it stands above the table.",
        "Row 8 is left out: it is a total or a remark below the table.",
        "The target is 'kind', the last column.",
        "1 row is left out for a missing value: row 7, in 'größe'.",
    )


NUMPY_FILES = {
    "npy": lambda npz: npz(BOTH),
    "Fortran order": lambda npz: npz(np.asfortranarray(BOTH)),
    "big-endian": lambda npz: npz(BOTH.astype(">f8")),
    "strings": lambda npz: npz(np.array(ROWS)),
    "records": lambda npz: npz(np.rec.fromarrays([*X.T, Y.astype(bool)], names="a,b,y")),
    "gzip": lambda npz: gzip.compress(npz(BOTH)),
    "bzip2": lambda npz: bz2.compress(npz(BOTH), 1),
    "xz": lambda npz: lzma.compress(npz(X=X, y=Y)),
    "records with a vector": lambda npz: npz(np.array(list(zip(X, Y, strict=True)), [("x", "f8", 2), ("y", "i1")])),
    "one array": lambda npz: npz(data=BOTH, version=3),
    "features and labels": lambda npz: npz(y=Y, X=X, names=["a", "b"]),
    "compressed": lambda npz: npz(X=X, y=np.array([b"a", b"b"])[Y], save=np.savez_compressed),
    "images": lambda npz: npz(images=X[:, None, :], labels=Y[:, None].astype(np.uint8)),
    "beside a pickle": lambda npz: npz(X=X, y=Y, settings={"a": 1}),
    "a row with a gap": lambda npz: npz(np.insert(BOTH, 1, [0, np.nan, 1], axis=0)),
}


@pytest.mark.parametrize("way", NUMPY_FILES)
def test_numpy_files(read, npz, way):
    data = read(NUMPY_FILES[way](npz), name="data")
    assert (data.features.tolist(), data.targets.tolist()) == (X.tolist(), [1, 0, 1])
    assert data.features.flags.writeable


@pytest.mark.parametrize("names", [["μήκος", "größe", "长"], [f"feature {i}" for i in range(5000)]], ids=len)
def test_records_with_any_names_and_any_number_of_them(read, names):
    numbers, file = np.random.default_rng(0).random((3, len(names))), io.BytesIO()
    np.lib.format.write_array(file, np.rec.fromarrays(numbers.T, names=names), version=(3, 0))
    data = read(file.getvalue(), numeric_target=True)
    assert ([*data.feature_names, data.target_name], data.features.tolist()) == (names, numbers[:, :-1].tolist())


def test_the_target_chooses_among_arrays(read, npz):
    content = npz(x_train=X, y_train=Y, x_test=X[:2], y_test=Y[:2])
    assert read(content, target="y_test").features.tolist() == X[:2].tolist()
    with pytest.raises(BoundcheckError, match=r"'x_train' \(3, 2\).*Name the labels as `target`"):
        read(content)


REFUSED = {
    "only a pickle can load": lambda npz, xlsx: npz(np.array([{"a": 1}])),
    "a pickle, which is never loaded": lambda npz, xlsx: pickle.dumps(BOTH),
    "cut short": lambda npz, xlsx: npz(BOTH)[:-8],
    r"shape \(999999999999, 3\) does not fit": lambda npz, xlsx: npz(BOTH).replace(
        b"3, 3), }" + b" " * 11, b"9" * 12 + b", 3), }"
    ),
    "is empty": lambda npz, xlsx: npz(np.zeros((0, 3))),
    "two axes": lambda npz, xlsx: npz(np.zeros((3, 3, 3))),
    "complex128": lambda npz, xlsx: npz(BOTH + 1j),
    "'inf' in column 'column 2' on row 2": lambda npz, xlsx: npz(np.where(BOTH == 0.1, np.inf, BOTH)),
    "damaged zip": lambda npz, xlsx: npz(X=X, y=Y)[:-30],
    "cannot be unpacked": lambda npz, xlsx: gzip.compress(b"1,2\n" * 99)[:-9],
    "cannot be unpacked .Compressed file ended": lambda npz, xlsx: bz2.compress(b"1,2\n" * 99)[:-9],
    "cannot be unpacked .Corrupt": lambda npz, xlsx: lzma.compress(b"1,2\n" * 99)[:30] + bytes(60),
    "packed twice": lambda npz, xlsx: gzip.compress(bz2.compress(b"1,2\n")),
    "Unpack it first": lambda npz, xlsx: b"7z\xbc\xaf" + bytes(99),
    "old or an encrypted Excel": lambda npz, xlsx: b"\xd0\xcf\x11\xe0" + bytes(99),
    "not xlsx or npz": lambda npz, xlsx: xlsx(A=ROWS).replace(b"xl/workbook.xml", b"xl/workbook.bin"),
    "'3.1x' in column 'column 1' on row 4": lambda npz, xlsx: xlsx(A=[*ROWS, ["3.1x", 1, "a"]]),
    "row 1,048,576 and column 16,384": lambda npz, xlsx: xlsx(lambda xml: xml.replace("C3", "XFD1048576"), A=ROWS),
    "no rows": lambda npz, xlsx: xlsx(A=[]),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals(read, npz, xlsx, cause):
    with pytest.raises(BoundcheckError, match=f"data.csv: .*{cause}"):
        read(REFUSED[cause](npz, xlsx))


@pytest.mark.parametrize(("limit", "cause"), [("FREE_BYTES", "500 times its size"), ("MAX_BYTES", "GB")])
def test_small_files_that_unpack_to_huge_ones(read, npz, xlsx, monkeypatch, limit, cause):
    monkeypatch.setattr(unpacking, limit, 1_000_000)
    for content in (
        gzip.compress(b"0,0\n" * 3_000_000),
        bz2.compress(b"0" * 5_000_000),
        lzma.compress(b"0" * 5_000_000, preset=0),
        npz(X=np.zeros((1000, 1000)), save=np.savez_compressed),
        xlsx(A=[["a" * 10_000_000]]),
    ):
        with pytest.raises(BoundcheckError, match=f"unpacks to more than the limit of .*{cause}"):
            read(content)
