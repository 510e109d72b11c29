import json
import re

import numpy as np
import pytest
from known import EXAMPLES, two_curvatures

import boundcheck as bc
from boundcheck.problems.data import dominant_column
from boundcheck.problems.files import held_out_data
from boundcheck.report.record import about

GOOD = {"kind": "quadratic", "hessians": [1, 3], "centers": [0, 1], "eta": "1/4"}
IRIS = {"kind": "logistic", "data": str(EXAMPLES / "iris.csv"), "l2": 0.1, "eta": 0.01}
WELL = {"kind": "symbolic", "variables": ["x"], "losses": ["x^4"], "eta": 0.1}


def load(tmp_path, settings):
    file = tmp_path / "problem.json"
    file.write_text(json.dumps({key: value for key, value in settings.items() if value is not None}))
    return bc.load_problem(file)


def test_a_decimal_means_exactly_what_was_typed(tmp_path):
    assert str(load(tmp_path, GOOD | {"eta": 0.1}).eta) == str(two_curvatures(eta=0.1).eta) == "1/10"
    assert str(two_curvatures(eta=np.float32(0.1)).eta) == "1/10"


def test_defaults(tmp_path):
    problem = load(tmp_path, GOOD | {"eta": "1/100"})
    assert (problem.batch, problem.w0.tolist(), problem.v0, problem.steps) == (1, [0], None, 500)
    assert load(tmp_path, GOOD).steps == 100


def test_data_keys(tmp_path):
    problem = load(tmp_path, IRIS | {"drop": [1], "standardize": True})
    assert bc.analyze(problem).data == {"rows": 150, "features": 3, "classes": 3, "target": "species"}
    assert problem.d == 12
    assert load(tmp_path, IRIS | {"standardize": True, "intercept": False}).d == 12
    ridge = load(tmp_path, IRIS | {"kind": "ridge", "target": 4})
    assert ridge.d == 3 and "species" in " ".join(ridge.notes)


def test_ids_are_left_out_alike_in_held_out_rows(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,n\n" + "".join(f"{i * i},{i % 2},{i}\n" for i in range(9)))
    (tmp_path / "b.csv").write_text("x,y,n\n5,1,77\n6,0,12\n")
    settings = IRIS | {"data": "a.csv"}
    problem = load(tmp_path, settings)
    assert about(problem)["settings"]["target"] == "y" and "The target is 'y'" in " ".join(problem.notes)
    assert [part.tolist() for part in held_out_data(problem, tmp_path / "b.csv")] == [[[5], [6]], [1, 0]]
    for keep in ("n", ["n"], True):
        assert held_out_data(load(tmp_path, settings | {"keep": keep}), tmp_path / "b.csv")[0][0].tolist() == [5, 77]


def test_a_column_that_dominates_x_max():
    (note,) = dominant_column(np.array([[3.0, 1200, 4], [5, -84, 12]]), ["a", "mass", "b"])
    assert note.startswith("Column 'mass' dominates x_max, which is 1200 with it and 13 without.")
    assert dominant_column(np.array([[3.0, 40, 4], [5, -8, 12]]), "abc") == dominant_column(np.ones((2, 1)), "a") == ()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (GOOD | {"centers": None, "centres": [0, 1]}, "'centres' for a quadratic problem. Did you mean 'centers'?"),
        (GOOD | {"kind": "quadrtic"}, "Did you mean 'quadratic'?"),
        (GOOD | {"kind": None}, "'kind' is missing"),
        (GOOD | {"kind": [1]}, "unknown kind"),
        (GOOD | {"eta": None}, "needs the key 'eta'"),
        (GOOD | {"eta": 0}, "eta must be positive"),
        (GOOD | {"eta": "1/0"}, "undefined"),
        (GOOD | {"eta": True}, "eta must be a number"),
        (GOOD | {"eta": "9^9^9^9"}, "too large"),
        (GOOD | {"batch": 3}, "batch is 3, but there are only 2"),
        (GOOD | {"batch": 1.5}, "batch must be a whole number"),
        (GOOD | {"steps": 0}, "steps must be a whole number, at least 1"),
        (GOOD | {"w0": [1, 2]}, "w0 has 2 coordinates, but w has 1"),
        (GOOD | {"centers": [0, 1, 2]}, "centers must have shape"),
        (GOOD | {"hessians": []}, "hessians is empty"),
        (GOOD | {"hessians": [[[1, 0], [0]], [[1, 0], [0, 1]]]}, "different lengths"),
        (GOOD | {"hessians": [[[1, 2], [0, 1]]], "centers": [[0, 0]]}, "matrix 1 is not symmetric"),
        (WELL | {"losses": ["x^2 + z"]}, "loss 1: unknown name 'z'"),
        (WELL | {"losses": ["x^9^9^9"]}, "exponent beyond"),
        (WELL | {"losses": ["x/0"]}, "not a real function"),
        (WELL | {"losses": ["x < 1"]}, "not a condition"),
        (WELL | {"variables": ["x", "x"]}, "given twice"),
        (IRIS | {"l2": -1}, "l2 must not be negative"),
        (IRIS | {"standardize": "yes"}, "true or false"),
        (IRIS | {"target": "specie"}, "species"),
        (IRIS | {"data": "absent.csv"}, "absent.csv"),
        (IRIS | {"drop": [[1]]}, "drop must give a column"),
        (IRIS | {"keep": [1.5]}, "keep must give a column"),
        (IRIS | {"target": ["species"]}, "target must give a column"),
    ],
)
def test_bad_input_gets_one_message_with_the_file_and_the_cause(tmp_path, settings, message):
    with pytest.raises(bc.BoundcheckError, match=re.escape(message)) as caught:
        load(tmp_path, settings)
    assert "problem.json" in str(caught.value)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([[1.0], [np.nan]], [0, 1], "row 2"),
        ([[1.0], [2.0]], [0, 1, 1], "one entry for each of the 2 rows"),
        ([[1.0], [2.0]], [1, 1], "from 2"),
        ([[1.0], [2.0]], [1, np.nan], "missing label"),
        ([["a"], ["b"]], [0, 1], "numbers"),
        ([[1.0], [2.0]], [{"a": 1}, {"a": 2}], "one label for each row"),
        (np.ones((50, 1)), np.linspace(0, 1, 50), "use ridge"),
    ],
)
def test_bad_arrays(x, y, message):
    with pytest.raises(bc.BoundcheckError, match=message):
        bc.Logistic(x, y, l2=1, eta=0.1)


@pytest.mark.parametrize("family", [bc.Ridge, bc.Logistic])
@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([[1], [2]], [[1, 2], [3]], "y must .* lists of different lengths"),
        ([[1], [2]], [1, [2]], "y must .* lists of different lengths"),
        ([[1, 2], [3]], [0, 1], "X has rows of different lengths"),
        ([[10**400], [1]], [0, 1], "X is too large"),
        ([[{"a": 1}], [1]], [0, 1], "X must be a number"),
        (np.array([1j, 2]), [0, 1], "X must hold real numbers"),
        (np.ma.masked_array([1.0, 2.0], [0, 1]), [0, 1], "X has masked values"),
        (json.loads("[" * 70 + "1" + "]" * 70), [0], "more than 3 deep"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_ragged_and_ill_typed_arrays(family, x, y, message):
    with pytest.raises(bc.BoundcheckError, match=message):
        family(x, y, l2=1, eta=0.1)


def test_a_misspelt_keyword_in_python():
    with pytest.raises(bc.BoundcheckError, match="Did you mean 'batch'"):
        two_curvatures(batches=2)


def test_a_step_that_varies_is_simulated_as_written():
    run = bc.simulate(bc.Quadratic([1], [1], eta="1/(k + 1)"), chains=2, steps=9, average=True)
    assert run.w == pytest.approx(np.full((2, 1), 0.9))
    assert run.average[0, 0] == pytest.approx(np.mean([k / (k + 1) for k in range(9)]))
    with pytest.raises(bc.BoundcheckError, match="k = 4"):
        bc.simulate(bc.Quadratic([1], [1], eta="3.5 - k"), steps=9)


def test_a_diverging_simulation_has_no_nan():
    run = bc.simulate(bc.Symbolic(["x"], ["x^4 - x^2"], eta=1, w0=3), chains=3, steps=50, lyapunov=True)
    assert run.diverged.all() and np.isinf(run.w).all() and not np.isnan(run.lyapunov).any()
