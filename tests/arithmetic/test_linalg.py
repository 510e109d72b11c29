from fractions import Fraction

import mpmath
import numpy as np
import pytest
from known import contains, fractions

from boundcheck.arithmetic.arrays import rationals
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.arithmetic.linalg import extreme_eigenvalues, solve_positive
from boundcheck.errors import Unknown


def holds_exactly(intervals, truth):
    return (fractions(intervals.low) <= truth).all() and (truth <= fractions(intervals.high)).all()


def test_products_and_sums_allow_for_cancellation():
    random = np.random.default_rng(0)
    a, b = (random.normal(size=shape) * 10.0 ** random.integers(-8, 8, shape) for shape in [(6, 50), (50, 4)])
    assert holds_exactly(Intervals.of(a) @ b, fractions(a) @ fractions(b))
    assert holds_exactly(Intervals.of(a).sum(1), fractions(a).sum(1))
    assert holds_exactly(
        Intervals.around(a, 0.5) @ Intervals.around(b, 0.25), fractions(a + 0.49) @ fractions(b - 0.24)
    )


def test_rational_eigenvalues_are_exact():
    least, greatest = extreme_eigenvalues(rationals([[2, 1], [1, 2]]))
    assert (least.exact, greatest.exact) == (1, 3)
    assert extreme_eigenvalues(rationals([[1, 2], [2, 4]]))[0].exact == 0


@pytest.mark.parametrize("kind", [rationals, Intervals.of])
@pytest.mark.parametrize("size", [2, 5, 14])
def test_eigenvalues_hold_those_found_at_high_precision(kind, size):
    factor = np.random.default_rng(size).normal(size=(size, size))
    matrix = factor + factor.T
    with mpmath.workprec(150):
        spectrum = sorted(mpmath.eigsy(mpmath.matrix(matrix.tolist()), eigvals_only=True))
        for found, truth in zip(extreme_eigenvalues(kind(matrix)), (spectrum[0], spectrum[-1]), strict=True):
            assert contains(found, truth) and found.floats[1] - found.floats[0] < 1e-10


def test_a_badly_scaled_system_is_solved_tightly():
    scale = np.array([1e9, 1.0, 1e-3])
    matrix, right = np.array([[2.0, 1, 0], [1, 3, 1], [0, 1, 4]]) * np.outer(scale, scale), np.ones(3)
    truth = solve_positive(rationals(matrix), rationals(right), Enclosure.of(0))
    assert (rationals(matrix) @ truth == 1).all()
    found = solve_positive(Intervals.of(matrix), right, Enclosure.of(0))
    assert holds_exactly(found, np.array([Fraction(str(x)) for x in truth]))
    assert (found.radius < 1e-9 * np.abs(found.middle)).all()


def test_a_singular_system_is_solved_only_if_it_can_be():
    singular = rationals([[1, 1], [1, 1]])
    assert (singular @ solve_positive(singular, rationals([2, 2]), Enclosure.of(0)) == 2).all()
    with pytest.raises(Unknown):
        solve_positive(singular, rationals([2, 3]), Enclosure.of(0))
