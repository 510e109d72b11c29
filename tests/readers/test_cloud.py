"""Files as clouds of points."""

import numpy as np
import pytest

from boundcheck.errors import BoundcheckError
from boundcheck.readers.cloud import read_points

POINTS = np.random.default_rng(0).random((30, 2))


@pytest.fixture
def points(tmp_path):
    def save_and_read(content, **options):
        (tmp_path / "cloud").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_points(tmp_path / "cloud", **options)

    return save_and_read


def lines(pattern):
    return "".join(pattern.format(i=i, x=x, y=y) + "\n" for i, (x, y) in enumerate(POINTS))


def test_numpy_files_are_mapped_and_keep_their_type(points, npz):
    narrow = POINTS.astype(np.float32)
    for content in (npz(narrow), npz(w=narrow, loss=narrow[:, 0]), npz(w=narrow, save=np.savez_compressed)):
        values = points(content).values
        assert isinstance(values.base, np.memmap)
        np.testing.assert_array_equal(values, narrow, strict=True)
        del values  # Windows cannot write over a mapped file


def test_choosing_an_array_and_dropping_columns(points, npz):
    content = npz(early=POINTS[:9], late=POINTS)
    assert points(content, name="late", drop=["1"]).values.tolist() == POINTS[:, 1:].tolist()
    with pytest.raises(BoundcheckError, match=r"'early' \(9, 2\), 'late' \(30, 2\). Choose one"):
        points(content)
    with pytest.raises(BoundcheckError, match="Did you mean 'late'"):
        points(content, name="lat")


@pytest.mark.parametrize("header", ["", "loss\n", "# loss\n", "A run, from Monday\n\nloss\n"])
@pytest.mark.parametrize("mark", ".,")
def test_one_column(points, header, mark):
    assert points(header + lines("{y}").replace(".", mark)).values.tolist() == POINTS[:, 1:].tolist()


@pytest.mark.parametrize("header", ["", "x,y\n"])
def test_pairs_of_whole_numbers_are_two_columns(points, header):
    assert points(header + "5,1\n3,25\n0,0\n").values.tolist() == [[5, 1], [3, 25], [0, 0]]


def test_step_numbers_and_text_are_not_coordinates(points):
    found = points("step,x,run,y\n" + lines("{i}0,{x},a,{y}"))
    assert found.values.tolist() == POINTS.tolist()
    assert "Column 'step' is left out: it is named as an id. To use it, name it in --keep." in found.notes
    assert points(lines("{i},{x}")).values.tolist() == POINTS[:, :1].tolist()
    assert points(lines("{i},{x}"), keep=["1"]).values[:, 0].tolist() == list(range(30))
    assert points(lines("{i}")).values.shape == (30, 1)


@pytest.mark.parametrize("name", [None, "{}", "id_{}"])
def test_a_matrix_of_distances_is_read_whole(points, name):
    distances = np.abs(np.arange(30)[:, None] - np.arange(30))
    rows = [list(map(str, row)) for row in distances]
    if name:
        names = [name.format(i) for i in range(30)]
        rows = [["", *names], *([label, *row] for label, row in zip(names, rows, strict=True))]
    assert points("\n".join(map(",".join, rows))).values.tolist() == distances.tolist()


@pytest.mark.parametrize("row", ["1,nan", "nan,nan", "1,", "1,inf"])
def test_no_row_is_left_out(points, row):
    with pytest.raises(BoundcheckError, match="on line 32 is"):
        points("x,y\n" + lines("{x},{y}") + row)


@pytest.mark.parametrize("cell", ["#DIV/0!", "about 0.5", "0.5x"])
def test_a_slip_in_the_first_row_is_no_header(points, cell):
    with pytest.raises(BoundcheckError, match=f"'{cell}' in column 'column 1' on line 1"):
        points(f"{cell},0.5\n" + lines("{x},{y}"))
    with pytest.raises(BoundcheckError, match=f"'{cell}' in column 'x' on line 2"):
        points(f"x\n{cell}\n" + lines("{x}"))
