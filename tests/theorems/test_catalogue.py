import pytest
from known import PROBLEMS

import boundcheck as bc

CLAIMS = [bc.load_claim(entry.id) for entry in bc.catalogue()]

EXACT_ONLY = {"batch-variance", "stationary-mean", "stationary-error-sharp"}  # ties, and tails with no known range


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.id)
@pytest.mark.parametrize("method", ["auto", "monte-carlo"])
def test_each_example_gets_its_verdict(claim, method):
    assert claim.examples and (claim.expect == "holds") != ("violated" in [each.expect for each in claim.examples])
    for example in claim.examples:
        verdict = bc.verify(claim, bc.load_problem(example.problem, **example.set), method=method, budget=0.2).verdict
        assert verdict == example.expect or (
            (method, verdict) == ("monte-carlo", "not-refuted") and claim.id in EXACT_ONLY
        )


@pytest.mark.parametrize(
    ("claim", "problem", "changes", "measured", "bound"),
    [
        ("average-contraction-printed", "expanding", {}, (27 / 25) ** 0.5, 1),
        ("w1-contraction-printed", "expanding", {"steps": 1}, 6 / 5, (3 + 33**0.5) / 10),
        ("stationary-error-printed", "long-step", {}, 27 / 16, -243 / 32),
    ],
)
def test_the_counterexamples_have_the_numbers_found_on_paper(claim, problem, changes, measured, bound):
    result = bc.verify(claim, bc.load_problem(PROBLEMS / f"{problem}.toml", **changes))
    assert (result.verdict, result.evidence) == ("violated", "exact")
    assert (result.measured.value, result.bound.value) == pytest.approx((measured, bound))


def test_the_printed_distance_bound_fails_although_the_law_exists():
    result = bc.verify("stationary-distance-printed", PROBLEMS / "heavy-tailed.toml")
    assert result.evidence == "exact" and result.bound.value == pytest.approx(2.2344, abs=1e-4)
    assert result.measured.low > 2.2765
