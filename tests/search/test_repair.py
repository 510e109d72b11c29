"""A repair is offered only if a search of the repaired claim passes."""

import math

import pytest

import boundcheck as bc
from boundcheck.search import repair as module

SMALL = ["quadratic", "not ridge", "n_data == 2", "d <= 2"]


def repair_of(text, *assume, **keys):
    claim = bc.Claim(text, assume=[*SMALL, *assume], **keys)
    return bc.falsify(claim, seconds=300, rounds=2).repair


@pytest.fixture(autouse=True)
def short_searches(monkeypatch):
    monkeypatch.setattr(module, "_ROUNDS", 1)


def test_a_factor_that_the_first_search_underrates_is_raised(monkeypatch):
    monkeypatch.setattr(module, "_press", lambda *_: None)
    assert repair_of("where(d == 1, 2, 7)*eta <= eta").factor == pytest.approx(7, rel=1e-3)


def test_no_factor_is_offered_for_a_ratio_without_end():
    assert repair_of("L <= mu", "mu > 0").factor == math.inf


def test_nothing_is_offered_where_the_repaired_claim_is_searched_only_in_a_corner():
    repair = repair_of("2*eta <= k*eta", "eta*sigma <= 0")
    assert (repair.factor, repair.shift, str(repair)) == (None, None, "")
    repair = repair_of("2*eta <= k*eta")
    assert (repair.factor, repair.shift) == (pytest.approx(2, rel=1e-3), 1)
