"""Which columns and rows are used, and what the notes and errors say."""

import pytest

from boundcheck.errors import BoundcheckError

TABLE = "species,island,length,year,mass\nb,Dream,1.5,2007,10\na,Biscoe,2.5,2008,20\nb,NA,3.5,2009,2\n"


@pytest.mark.parametrize(("target", "year"), [("species", "year"), (1, 4), ("1", "4")])
def test_columns_by_name_or_number(read, target, year):
    data = read(TABLE, target=target, drop=[year])
    assert data.features.tolist() == [[1.5, 10], [2.5, 20], [3.5, 2]]
    assert (data.feature_names, data.target_name, data.targets.tolist()) == (("length", "mass"), "species", [1, 0, 1])
    assert data.notes == (
        "Column 'island' is left out: it holds text or dates, such as 'Dream'.",
        "`one_hot = true` would make features of 'island'.",
    )


def test_the_default_target_is_the_last_column_kept(read):
    data = read(TABLE, drop=["mass"], numeric_target=True)
    assert data.targets.tolist() == [2007, 2008, 2009]
    assert data.notes[-1] == "The target is 'year', the last column that is in use."


def test_numeric_classes_are_merged_and_sorted_by_value(read):
    data = read("x,y\n7,10\n2,+1\n3,1.0\n4,2\n5,-0\n6,0\n")
    assert (data.classes, data.targets.tolist()) == (("0", "1", "2", "10"), [3, 1, 1, 2, 0, 0])


def test_signs_and_none_can_be_classes(read):
    assert read("x,y\n1,+\n2,-\n3,None\n4,?\n").classes == ("+", "-", "None")


@pytest.mark.parametrize("gap", ["", " ", "NA", "?", "nan", "N/A", "#N/A", "null", "-"])
def test_rows_with_gaps_are_left_out(read, gap):
    data = read(f"x,z,unused,y\n{gap},1,1,c\n2,2,{gap},a\n3,3,3,b\n{gap},4,4,a\n5,7,5,NA\n", drop=["unused"])
    assert (data.features.tolist(), data.classes) == ([[2, 2], [3, 3]], ("a", "b"))
    assert data.notes[1:] == (
        "3 rows are left out for missing values, most often in 'x', first on line 2.",
        "Missing values remove most rows: only 2 of 5 are left. Adding 'x' to `drop` may keep more.",
        "Missing values remove every row of the class 'c'.",
    )


def test_columns_that_start_late_or_never(read):
    data = read("x,late,remark,never,y\n" + "1,,,,a\n" * 6000 + "2,3,odd,,a\n4,5,,,b\n", target="y")
    assert data.features.tolist() == [[2, 3], [4, 5]]
    assert "Column 'never' is left out: it is empty." in data.notes


def test_classes_that_look_alike(read):
    assert read("x,y\n1,setosa\n2,Setosa\n").notes[-1] == "'Setosa' and 'setosa' look alike, but count as two classes."


def with_last_column(name, value, rows=40):
    return f"x,y,{name}\n" + "".join(f"0.5,{i % 2},{value(i)}\n" for i in range(rows))


def scattered(i):
    return 37 * i % 41


@pytest.mark.parametrize(
    ("name", "value", "rows"),
    [
        *[(name, scattered, 40) for name in ["ID", "PatientID", "userid", "id_number", "Sample Number", "No.", "idx"]],
        *[(name, scattered, 40) for name in ["global_step", "Date", "startDate", "date of birth", "timestamp"]],
        ("subject_id", lambda i: 5 + i // 20, 40),
        ("transaction date", lambda i: 2013 + scattered(i) / 12, 40),
        ("n", lambda i: i + 1, 5),
        ("n", float, 5),
        ("n", lambda i: 1001 + i, 20),
    ],
)
def test_ids_and_dates_are_neither_features_nor_the_default_target(read, name, value, rows):
    text = with_last_column(name, value, rows)
    data = read(text)
    assert (data.feature_names, data.target_name) == (("x",), "y")
    assert data.notes[0].startswith(f"Column {name!r} is left out") and "The target is 'y'" in data.notes[1]
    for keep in ([name], [3], True):
        kept = read(text, keep=keep)
        assert (kept.features[:, 1].tolist(), kept.target_name) == (list(map(value, range(rows))), "y")
    assert read(text, target=name, numeric_target=True).targets.tolist() == list(map(value, range(rows)))


@pytest.mark.parametrize(("name", "value"), [("id", "N{}".format), ("date", "2024-01-{}".format)])
def test_ids_in_text_are_not_the_default_target(read, name, value):
    assert read(with_last_column(name, value)).target_name == "y"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[(name, scattered) for name in ["acid", "COVID", "update", "body mass index", "atomic number", "year"]],
        ("NO", lambda i: scattered(i) / 8),
        ("key", lambda i: i % 12),
        ("has_id", lambda i: i % 2),
        ("up_to_date", lambda i: i % 2 == 0),
        ("n", lambda i: i % 30),
    ],
)
def test_measurements_are_no_ids(read, name, value):
    assert read(with_last_column(name, value), numeric_target=True).target_name == name


def test_a_column_that_may_be_an_id_is_pointed_out(read):
    data = read("code,x,y\n" + "".join(f"{842_000 + scattered(i)},0.5,{i % 2}\n" for i in range(40)), target="y")
    assert data.notes == ("Column 'code' has another whole number in every row. If it is an id, add it to `drop`.",)


@pytest.mark.parametrize("header", ["a,b,c,y\n", ""])
@pytest.mark.parametrize("one_hot", [True, False])
def test_true_and_false_are_one_and_zero(read, header, one_hot):
    text = header + "True,1.5,FALSE,true\nFalse,2.5,TRUE,false\n,3.5,TRUE,true\n"
    data = read(text, one_hot=one_hot)
    assert (data.features.tolist(), data.classes) == ([[1, 1.5, 0], [0, 2.5, 1]], ("false", "true"))
    assert read(text, numeric_target=True).targets.tolist() == [1, 0]
    assert read(header + "True,False,True,True\nFalse,False,True,False\n").features.tolist() == [[1, 0, 1], [0, 0, 1]]


@pytest.mark.parametrize("one_hot", [True, ["island", "species"], [1, 2]])
def test_one_hot(read, one_hot):
    data = read(TABLE + "c,,1,1,1\n", drop=["year"], numeric_target=True, one_hot=one_hot)
    assert data.feature_names == ("length", "species=a", "species=b", "island=Biscoe", "island=Dream")
    assert (data.features.tolist(), data.targets.tolist()) == ([[1.5, 0, 1, 0, 1], [2.5, 1, 0, 1, 0]], [10, 20])
    assert "2 rows are left out for missing values, most often in 'island', first on line 4." in data.notes


def test_one_hot_leaves_out_names_and_dates_and_codes_numbers_when_asked(read):
    text = "name,day,colour,size,y\n" + "".join(
        f"n{i},2024-01-0{i % 3 + 1},{'rg'[i % 2]},{i % 3},{i % 2}\n" for i in range(12)
    )
    assert read(text, one_hot=True).feature_names == ("size", "colour=g", "colour=r")
    assert read(text, one_hot=["size"]).features[:3].tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize("cell", ["3.1x", "inf", "-Infinity", "1e999", "1_000", "12%", "#DIV/0!", "3,1"])
@pytest.mark.parametrize("row", [0, 2])
def test_stray_text_names_the_cell(read, cell, row):
    rows = ["5.5,3.5,a", "5.25,3.25,b", "4.5,2.5,a"]
    rows.insert(row, f'5,"{cell}",b')
    with pytest.raises(BoundcheckError, match=f"'{cell}' in column 'width' on line {row + 2} "):
        read("\n".join(["length,width,kind", *rows]))


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (TABLE, {"target": "specie"}, "no column 'specie'. Did you mean 'species'"),
        (TABLE, {"drop": ["Year"]}, "Did you mean 'year'"),
        (TABLE, {"target": 0}, "numbered from 1 to 5"),
        (TABLE, {"drop": ["6"]}, "numbered from 1 to 5"),
        (TABLE, {"target": "mass", "drop": [5]}, "'mass', is also in `drop`"),
        (TABLE, {"drop": ["length", "year"]}, "no column of numbers is left"),
        (TABLE, {"target": "species", "numeric_target": True}, "'b' in column 'species' on line 2"),
        (TABLE, {"one_hot": ["mass"]}, "'mass' is in `one_hot`, but is the target"),
        (TABLE, {"one_hot": ["iland"]}, "Did you mean 'island'"),
        ("x,y\n" + "".join(f"{i},{i % 2}\n" for i in range(1001)), {"one_hot": ["x"]}, "'x' has 1,001 values"),
        ("x,x,y\n1,2,a\n3,4,b\n", {"drop": ["x"]}, "several columns are named 'x'"),
        ("3.1x,1,a\n2,3,b\n4,5,a\n", {}, "'3.1x' in column 'column 1' on line 1"),
        ("x,price,y\n1,$5,a\n2,$6,b\n", {}, r"'\$5' in column 'price'"),
        ("x,z,y\n1,NA,a\nNA,2,b\n3,NA,a\n", {}, "every row has a missing value, most often in 'z'"),
        ("x,z,y\n1,2,\n3,4,\n", {}, "'y', is empty"),
        ("x,y\n1,\u200b\n2,\u200b\n", {}, "missing value, most often in 'y'"),
        ("x,y\n1,a\n2,a\n", {}, "only one class, 'a'. Is it"),
        ("x,y\n1,1\n?,2\n3,1\n", {}, "only one class, '1'. Missing values remove every row of the class '2'.*in 'x'"),
        ("x,y\nTrue,a\nFalse,b\nmaybe,a\n", {}, "'maybe' in column 'x' on line 4 is not True or False"),
        ("x,y\n1,a\n2,b\nTrue,a\n", {}, "'True' in column 'x' on line 4 is not a finite number"),
        ("id,date\n7,20240101\n9,20240102\n", {}, "every column looks like an id or a date"),
        ("id,y\n7,a\n9,b\n", {}, "no column of numbers is left.*name it in `keep`"),
        (TABLE, {"keep": ["year"], "drop": [4]}, "'year' is both kept and dropped"),
        ("x,y\n" + "".join(f"1,{i}.5\n" for i in range(20)), {}, "'y', holds measurements"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors(read, text, options, cause):
    with pytest.raises(BoundcheckError, match=cause):
        read(text, **options)
