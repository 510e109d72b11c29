import pytest

import boundcheck as bc
from boundcheck.claims.constancy import check_constancy


def claim(hypothesis, **keys):
    return bc.Claim("E(F(w) - F_star) <= eta", assume=[hypothesis], **keys)


@pytest.mark.parametrize(
    ("hypothesis", "keys", "name"),
    [
        ("momentum == (k - 1)/(k + 1)", {"allows": ["momentum"]}, "momentum"),
        ("mu > 0 and (k - 1)/(k + 2) == momentum", {"allows": ["momentum"]}, "momentum"),
        ("momentum*(k + 1) == k - 1", {"allows": ["momentum"]}, "momentum"),
        ("b == 1 - 1/t", {"let": {"b": "momentum", "t": "k + 1"}}, "momentum"),
        ("eta == 1/(mu*k)", {}, "eta"),
        ("eta*sqrt(k) == 1", {}, "eta"),
        ("eta == 1/k", {"schedule": "1/L"}, "eta"),
        ("batch == 2*k", {}, "batch"),
        ("L == k + 1", {}, "L"),
        ("t == 1/k", {"parameters": {"t": [0, 1]}}, "t"),
    ],
)
def test_a_constant_set_to_a_formula_in_k_is_named(hypothesis, keys, name):
    opened = claim(hypothesis, **keys)
    with pytest.raises(bc.BoundcheckError, match=f": {name} is the same at every step"):
        bc.falsify(opened)


@pytest.mark.parametrize(
    ("hypothesis", "keys"),
    [
        ("k == ceil(1/(eta*mu))", {}),
        ("ceil(1/(eta*mu)) == k + 1", {}),
        ("floor(eta*k) == 3", {}),
        ("k*batch == n_data", {}),
        ("n_data == k*batch", {}),
        ("T == k + 1", {"parameters": {"T": [1, 10]}}),
        ("eta == 1/(mu*k)", {"allows": ["varying-step"]}),
        ("eta == 1/k", {"schedule": "1/(L*k)"}),
        ("batch == k", {"allows": ["varying-batch"]}),
        ("eta <= 1/k", {}),
    ],
)
def test_picking_a_step_and_setting_what_varies_are_fine(hypothesis, keys):
    check_constancy(claim(hypothesis, **keys))
