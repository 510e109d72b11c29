import numpy as np
import pytest
from matplotlib.figure import Figure

import boundcheck as bc
from boundcheck.checks.curves import Curve, Mark, trace, with_step_sizes
from boundcheck.checks.result import Estimate
from boundcheck.report.figures.verdicts import draw

# w <- (1 - eta)*w ± eta, so that E w_k^2 = q^k*w0^2 + eta^2*(1 - q^k)/(1 - q), with q = (1 - eta)^2.
PROBLEM = bc.Quadratic([1, 1], [-1, 1], eta="1/4", w0=2, steps=20)


def mean_square(k, eta=0.25):
    q = (1 - eta) ** 2
    return 4 * q**k + eta**2 * (1 - q**k) / (1 - q)


def over_eta(claim, problem, **options):
    options = {"risk": 1e-6, "progress": lambda what, share: None} | options
    return with_step_sizes(trace([claim], problem), problem, 6, **options)[0].curves[-1]


def test_steps_that_the_verdict_left_unsolved_get_their_exact_values():
    claim = bc.Claim("E(norm(w)^2) <= 100", assume=["k != 3"])
    ((curve,),) = (each.curves for each in trace([claim], PROBLEM))
    assert [mark.x for mark in curve.marks] == list(range(1, 21))
    assert curve.marks[2] == Mark(3, "not-applicable")
    for mark in curve.marks[:2] + curve.marks[3:]:
        assert (mark.measured.value, mark.bound.value) == (pytest.approx(mean_square(mark.x), rel=1e-9), 100)


@pytest.mark.parametrize("method", ["auto", "exact", "monte-carlo"])
def test_tracing_changes_no_result(method):
    claims = ["w1-contraction", "one-step", bc.Claim("E(sqrt(norm(w))) <= 2")]
    options = {"method": method, "budget": 0.01}
    assert [each.result for each in trace(claims, PROBLEM, **options)] == bc.verify_all(claims, PROBLEM, **options)


def test_a_sampled_curve_agrees_with_a_simulation_and_an_unsampled_one_has_no_values():
    claim = bc.Claim("E(exp(norm(w))) <= 100")
    problem = bc.Quadratic([[[2, 1], [1, 2]]] * 2, [[0, 1], [1, 0]], eta="1/4", w0=1, steps=20)
    last = trace([claim], problem)[0].curves[0].marks[-1].measured
    mean = np.exp(np.linalg.norm(bc.simulate(problem, chains=20_000, steps=20, seed=1).w, axis=1)).mean()
    assert last.low < mean < last.high and last.value == pytest.approx(mean, rel=0.03)
    unsampled = trace([claim], problem, method="exact")[0].curves[0].marks[-1].measured
    assert unsampled.value is None and unsampled.low < mean < unsampled.high


def test_a_curve_keeps_to_the_worst_parameter():
    claim = bc.Claim("E(norm(w)^2) <= t", parameters={"t": [1, 5]})
    (traced,) = trace([claim], PROBLEM)
    marks = traced.curves[0].marks
    assert {mark.bound.value for mark in marks} == {1}
    assert [mark.x for mark in marks if mark.verdict == "violated"] == [k for k in range(1, 21) if mean_square(k) > 1]


def test_a_curve_over_eta_has_the_closed_form_and_ends_with_the_hypothesis():
    curve = over_eta(bc.Claim("E(norm(w_inf)^2) <= 0.6*eta", assume=["eta < 2"]), PROBLEM)
    assert curve.over == "eta" and curve.reported == 0.25
    assert {mark.verdict for mark in curve.marks} == {"holds", "violated", "not-applicable"}
    for mark in curve.marks:
        if mark.x < 2:
            assert mark.measured.value == pytest.approx(mark.x / (2 - mark.x))
            assert mark.verdict == ("holds" if mark.x < 1 / 3 else "violated")
        else:
            assert mark.measured == Estimate() and "eta < 2 is false" in mark.why_not


def test_each_absorbing_set_keeps_its_own_curve():
    wells = bc.Symbolic(["x"], ["(1 - x^2)^2/4 + x/5", "(1 - x^2)^2/4 - x/10"], eta="1/4")
    claim = bc.Claim("F_star <= 1", each="absorbing-set")
    for each in with_step_sizes(trace([claim], wells), wells, 3, risk=1e-6, progress=print):
        *inside, last = each.curves[0].marks
        assert [mark.measured.value for mark in inside] == [pytest.approx(each.result.measured.value)] * 3
        assert last.verdict == "not-applicable"


def test_a_decaying_step_is_scaled():
    curve = over_eta(bc.Claim("E(norm(w)^2) <= 50", assume=["k == 1"]), PROBLEM.replace(eta="1/(k + 4)"))
    assert curve.over == "factor" and len(curve.marks) > 5
    assert [mark.measured.value for mark in curve.marks] == pytest.approx(
        [mean_square(1, mark.x / 5) for mark in curve.marks]
    )


def test_a_value_that_was_not_computed_is_not_drawn():
    one = Estimate(1, 1, 1)
    marks = [Mark(1, "holds", Estimate(0.5, 0.4, None), one), Mark(2, "holds", Estimate(None, 0, 0.9), one)]
    draw(axes := Figure().add_subplot(), Curve("k", (*marks, Mark(3, "not-applicable")), 1))
    drawn = {line.get_label(): str(line.get_ydata().tolist()) for line in axes.lines[:2]}
    assert drawn == {"measured": "[0.5, nan, nan]", "bound": "[1.0, 1.0, nan]"}
    assert [patch.get_label() for patch in axes.patches] == ["not applicable"]


@pytest.mark.parametrize("values", [(0, 0), (1e-320, 1e300), (-1e-9, 1e9), (-1e5, -1), (1e-30, 1e-30), (None, None)])
def test_any_numbers_can_be_drawn(values):
    marks = (Mark(k, "violated", Estimate(x, x, x), Estimate(x)) for k, x in zip((1, 10**12), values, strict=True))
    draw(axes := Figure().add_subplot(), Curve("k", tuple(marks), 1))
    axes.figure.draw_without_rendering()
    low, high = axes.get_ylim()
    assert all(low <= x <= high for x in values if x is not None and 1e-100 < abs(x) < 1e100) and low < high
