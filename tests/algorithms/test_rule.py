"""Reading a rule, and giving one to a problem."""

import pickle

import pytest
import sympy
from known import two_curvatures

import boundcheck as bc
from boundcheck.algorithms.linear import linear_form
from boundcheck.algorithms.rule import FOLDER, Rule, built_in
from boundcheck.algorithms.variants import Variant

HALVED = Rule(step="w = w - eta*grad(i, w)/2")


@pytest.mark.parametrize(
    ("start", "step", "message"),
    [
        ("", "w - eta*grad(i, w)", "line 1 of step must have the form name = formula"),
        ("", "w = w - v\nv = w", "line 1 of step: unknown name 'v'"),
        ("", "g = grad(i, w)\nw = norm(g)", "line 2 of step: w is a vector, not a number"),
        ("", "eta = 1", "eta cannot be assigned"),
        ("", "w = w - grad(1, w)", "the batch i has no other use"),
        ("", "w = i*w", "the batch i has no other use"),
        ("v = grad(i, w)", "w = v", "line 1 of start: unknown name 'i'"),
        ("w = 2*w", "w = w", "start cannot assign w"),
    ],
)
def test_a_bad_line_is_named(start, step, message):
    with pytest.raises(bc.BoundcheckError, match=message):
        Rule(start=start, step=step)


def test_the_keys_choose_each_shipped_rule():
    keys = {"sgd": {}, "heavy-ball": {"momentum": 0.5}}
    keys |= {f"noisy-{name}": {"noise": 1, **each} for name, each in keys.items()}
    assert {file.stem for file in FOLDER.glob("*.toml")} == keys.keys()
    for name, each in keys.items():
        problem = two_curvatures(**each)
        assert problem.method.rule == built_in(name)
        assert problem.replace(algorithm=built_in(name)).variants == problem.variants


def test_another_rule_stays_with_the_problem():
    problem = two_curvatures().replace(algorithm=HALVED)
    for each in (problem.replace(eta=0.1), problem.replace(centers=[0, 2]), pickle.loads(pickle.dumps(problem))):
        assert each.variants == {Variant.OTHER_RULE} and each.method.rule == HALVED


@pytest.mark.parametrize("keys", [{"momentum": 0.5}, {"noise": 1}])
def test_another_rule_cannot_have_the_keys_of_a_built_in_one(keys):
    with pytest.raises(bc.BoundcheckError, match="choose a built-in rule"):
        two_curvatures(**keys).replace(algorithm=HALVED)


def test_no_file_holds_a_rule(tmp_path):
    (tmp_path / "p.toml").write_text('kind = "quadratic"\nhessians = [1]\ncenters = [0]\neta = 1\nalgorithm = "sgd"')
    with pytest.raises(bc.BoundcheckError, match="unknown key 'algorithm'"):
        bc.load_problem(tmp_path / "p.toml")


def test_the_matrices_of_the_heavy_ball():
    linear, (eta, beta) = linear_form(built_in("heavy-ball")), sympy.symbols("eta momentum")
    A, B, C = (sympy.Matrix(matrix).doit() for matrix in (linear.A, linear.B, linear.C))
    assert (A.tolist(), B.tolist(), C.tolist()) == ([[1, beta], [0, beta]], [[-eta], [-eta]], [[1, 0]])
