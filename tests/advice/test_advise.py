import numpy as np
import pytest
from known import double_well, noncommuting, regression_data

import boundcheck as bc
from boundcheck.calculator.calc import Calculation


def error_after(problem, eta, batch, steps, iterate="last"):
    """Exactly, by the moment equations."""
    claim = bc.Claim(f"E(F({'w' if iterate == 'last' else 'avg(w)'}) - F_star) >= 0", assume=[f"k == {steps}"])
    return bc.verify(claim, problem.replace(eta=eta, batch=batch, steps=steps), method="exact").measured.value


@pytest.mark.slow
@pytest.mark.parametrize("batch", [None, 2])
def test_every_guarantee_is_kept_and_simulation_is_no_slower(batch):
    problem = bc.Ridge(*regression_data(30, 3), l2=0.1, eta=1)
    advice = bc.advise(problem, "5%", batch=batch)
    assert advice.target == pytest.approx(0.05 * advice.start_error) and len(advice.guarantees) >= 5
    for each in advice.guarantees:
        assert error_after(problem, each.eta, each.batch, each.steps, each.iterate) <= each.error <= advice.target
    best, seen = advice.guaranteed, advice.simulated
    assert best.batch * best.steps == min(each.batch * each.steps for each in advice.guarantees)
    assert seen.batch == best.batch == (batch or best.batch) and seen.steps <= best.steps
    assert error_after(problem, seen.eta, seen.batch, seen.steps) <= 1.2 * advice.target


@pytest.mark.slow
def test_gradient_descent_turns_unstable_at_two_over_l():
    advice = bc.advise(bc.Quadratic([np.diag([1, 4])], [[1, 1]], eta=1), 1e-3)
    assert advice.simulated.unstable_eta == pytest.approx(2 / 4, rel=0.05)


@pytest.mark.parametrize("target", ["200%", 0, "lots"])
def test_a_target_that_makes_no_sense(target):
    with pytest.raises(bc.BoundcheckError, match="target"):
        bc.advise(noncommuting(), target)


@pytest.mark.slow
def test_advice_is_the_same_far_from_the_origin():
    near, far = (bc.advise(bc.Quadratic([1, 3], [c, c + 1], eta=1, w0=c + 5), "1%").simulated for c in (0, 10**9))
    assert near == far


def test_a_theorem_that_cannot_be_decided_is_not_said_to_fail():
    advice = bc.advise(double_well(w0=2), "10%")
    assert not advice.guarantees and "was shown to" in advice.notes[0] and "could not be told" in advice.notes[1]


def test_a_step_that_cannot_be_confirmed_gives_way_to_a_shorter_one(monkeypatch):
    problem = bc.Quadratic([1], [1], eta=1)
    best = bc.advise(problem, "1%").guaranteed

    def hesitant(claim, problem, eta, k):
        return bc.calc(claim, problem, eta=eta, k=k) if float(eta) != best.eta else Calculation(claim.id)

    monkeypatch.setattr("boundcheck.advice.advise.calc", hesitant)
    (again,) = (each for each in bc.advise(problem, "1%").guarantees if each.claim == best.claim)
    assert 0.9 * best.eta < again.eta < best.eta
