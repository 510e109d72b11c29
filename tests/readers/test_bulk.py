"""Lines that are parsed in bulk give what they give cell by cell."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from boundcheck.errors import BoundcheckError
from boundcheck.readers import delimited
from boundcheck.readers.columns import Choice
from boundcheck.readers.dataset import read_dataset

ODD_CELLS = [
    *["", " ", "NA", " NA", "NA ", "nan", "NAN", "nan(1)", "-", "None", "inf", "1e999", "1e-999", "0x1F", "1_0", "1d3"],
    *[
        "+1",
        " 2 ",
        "1.",
        ".5",
        "1,5",
        "1.5",
        "−1",
        "1 000",
        '"3"',
        '""',
        '"1"2',
        ' "a"',
        '"a',
        'a"',
        '"a""b"',
        '"a\nb"',
    ],
    *["é", "#", "# x", "Total", "\t", "\0", "1e", "true", "٣", "'3'", " 'a|b' ", "'a", "a'", "'a''b'"],
]
ODD_LINES = [
    "",
    "\n",
    " ",
    "# remark",
    "|||",
    "Total|1|2|",
    '"Total"|1|2|a',
    "Source: a survey",
    "1|2",
    "a|1|2|b|",
    "a|1|2|b|c",
    "|NA|NA|",
]


def outcome(file):
    try:
        data = read_dataset(file, Choice(), numeric_target=False)
    except BoundcheckError as error:
        return str(error)
    return data.features.tolist(), data.targets.tolist(), data.classes, data.notes


@given(
    dialect=st.sampled_from([(",", ".5", ""), (";", ",5", ""), ("\t", "", ""), (" ", ".5", " "), (",", "", ",")]),
    cells=st.lists(st.tuples(st.integers(65, 119), st.integers(0, 3), st.sampled_from(ODD_CELLS)), max_size=2),
    lines=st.lists(st.tuples(st.integers(65, 119) | st.just(130), st.sampled_from(ODD_LINES)), max_size=3),
)
@example(dialect=(",", ".5", ""), cells=[], lines=[(65, "Total|1|2|"), (122, "Total|1|2|")])
@example(dialect=(";", ",5", ""), cells=[(70, 0, "'Sum:'")], lines=[(122, "Sum:|1|2|a")])
@example(dialect=(" ", ".5", " "), cells=[(70, 0, " mean")], lines=[(122, "mean|1|2|a")])
@example(dialect=(",", ".5", ""), cells=[(70, 0, "total")], lines=[(122, "Total|1|2|a")])
@example(dialect=(",", ".5", ""), cells=[(66, 1, "1e")], lines=[(110, "1|2")])
@example(dialect=(";", "", ""), cells=[(66, 1, "1e")], lines=[(110, "1|2")])
@settings(max_examples=2 * settings().max_examples)
def test_bulk_changes_nothing(tmp_path_factory, dialect, cells, lines):
    delimiter, fraction, end = dialect
    rows = [[f"n{i}", f"{i % 7}{fraction}", str(i % 5), "ab"[i % 2]] for i in range(120)]
    for row, column, cell in cells:
        rows[row][column] = cell
    text = ["name|x|z|y", *("|".join(row) + end for row in rows)]
    for place, line in lines:
        text.insert(place, line)
    file = tmp_path_factory.getbasetemp() / "bulk.csv"
    file.write_bytes("\n".join(text).replace("|", delimiter).encode())
    expected = outcome(file)
    with patch.multiple(delimited, CHUNK=100, SMALLEST_BULK=0, CHARACTERS_PER_COLUMN=0):
        assert outcome(file) == expected


@pytest.mark.parametrize("row", ["{},{},{}", '"{}";{};"{}"', "'{}',{},'{}'", "  {}   {} {}", "{}\t{}\t{}\t\r"])
def test_a_large_file_comes_in_bulk_and_exactly(read, row):
    numbers = np.random.default_rng(0).standard_normal((8000, 2)) * [1, 1e-30]
    lines = [row.format(x, "NA" if i == 7000 else z, "ab"[i % 2]) for i, (x, z) in enumerate(numbers)]
    text, bulks = "\n".join(lines).replace(".", "," if ";" in row else "."), []
    parse = delimited.parse_bulk
    with patch.object(delimited, "parse_bulk", lambda *given: bulks.append(parse(*given)) or bulks[-1]):
        data = read(text)
    assert len(bulks[-1].lines) == 7940
    assert data.features.tolist() == np.delete(numbers, 7000, axis=0).tolist()
    assert data.notes[1:] == ("1 row is left out for a missing value: line 7001, in 'column 2'.",)
