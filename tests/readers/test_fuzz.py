"""Whatever a file holds, it is read soundly or refused with the product's own error."""

import gzip
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from boundcheck.errors import BoundcheckError
from boundcheck.readers.cloud import read_points
from boundcheck.readers.columns import Choice
from boundcheck.readers.dataset import read_dataset
from boundcheck.readers.settings import read_settings

often = settings(max_examples=3 * settings().max_examples)
WORDS = [
    *",;\t |\n\r\"'#:.-e01259a=[]{}\\“”\0²٣",
    "NA",
    "inf",
    "1e999",
    "Total",
    "1:2",
    "1.5",
    "1,5",
    "\n1,2\n",
    "a = ",
]
EDITS = st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 3), st.binary(max_size=3)), min_size=1, max_size=3)
ROWS = [["x", "kind", "y"], *([i / 4, "ab"[i % 2], i % 3] for i in range(6))]


@pytest.fixture(scope="module")
def try_all(tmp_path_factory):
    def read_in_every_way(content):
        (file := tmp_path_factory.mktemp("fuzz") / "file").write_bytes(content)
        for numeric in (False, True):
            with suppress(BoundcheckError):
                data = read_dataset(file, Choice(one_hot=not numeric), numeric_target=numeric)
                assert data.features.shape == (len(data.targets), len(data.feature_names))
                assert data.features.size and np.isfinite(data.features).all() and np.isfinite(data.targets).all()
        with suppress(BoundcheckError):
            assert read_points(file).values.size
        for is_json in (False, True):
            with suppress(BoundcheckError):
                assert isinstance(read_settings(file, is_json=is_json), dict)

    return read_in_every_way


def edited(content, edits):
    for place, cut, new in edits:
        place %= len(content) + 1
        content = content[:place] + new + content[place + cut :]
    return content


@given(st.lists(st.sampled_from(WORDS), max_size=40).map("".join), st.sampled_from(["utf-8", "utf-8", "utf-16"]))
@often
def test_any_text(try_all, text, encoding):
    try_all(text.encode(encoding))


@given(st.integers(0, 7), EDITS)
@often
def test_damaged_files(try_all, npz, xlsx, kind, edits):
    table, numbers = "\n".join(",".join(map(str, row)) for row in ROWS), np.arange(12.0).reshape(4, 3)
    sound = [
        table.encode(),
        table.encode("utf-16"),
        gzip.compress(table.encode(), mtime=0),
        b"1 1:2 3:0.5\n-1 2:1\n1 1:1\n",
        npz(numbers),
        npz(X=numbers, y=numbers[:, 0]),
        npz(X=numbers, save=np.savez_compressed),
        xlsx(A=ROWS),
    ]
    try_all(edited(sound[kind], edits))


@given(EDITS)
def test_damaged_sheets(try_all, xlsx, edits):
    try_all(xlsx(lambda xml: edited(xml.encode(), edits) if "sheetData" in xml else xml, A=ROWS))


KINDS = arrays.scalar_dtypes() | arrays.unicode_string_dtypes() | arrays.byte_string_dtypes() | arrays.array_dtypes()
ARRAYS = arrays.arrays(KINDS, arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3))


@given(ARRAYS, ARRAYS)
@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
def test_any_array(try_all, npz, first, second):
    try_all(npz(first))
    try_all(npz(X=first, y=second))
