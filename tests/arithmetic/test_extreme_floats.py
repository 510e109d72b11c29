"""Intervals hold the truth from the least subnormal number to the largest float, and beyond 2^53."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from known import fractions

from boundcheck.arithmetic.arrays import rationals
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.arithmetic.linalg import frobenius, lengths_above
from boundcheck.arithmetic.vector import Vector

SCALES = [1e-322, 1e-315, 1e-308, 1e-300, 1e-162, 1.0, 1e150, 1e300]


def holds(intervals, truth):
    ends = zip(intervals.low.ravel().tolist(), np.ravel(truth), intervals.high.ravel().tolist(), strict=True)
    return all(low <= value <= high for low, value, high in ends)


@pytest.mark.parametrize("left", SCALES)
def test_arithmetic_at_every_scale(left):
    random = np.random.default_rng(0)
    for right in SCALES:
        a, b = random.normal(size=(2, 5, 5)) * [[[left]], [[right]]]
        exact_a, exact_b = fractions(a), fractions(b)
        for x, y in [(Intervals.of(a), Intervals.of(b)), (Intervals.around(a, 0), Intervals.around(b, 0))]:
            assert holds(x @ y, exact_a @ exact_b)
            assert holds(x * y, exact_a * exact_b)
            assert holds((x - y).mean(1), (exact_a - exact_b).sum(1) / 5)
            assert holds(x**3, exact_a**3)


def test_a_product_with_subnormal_entries_stays_tight():
    product = Intervals.of(np.array([1e300 / 3, 1e300 / 7])) @ np.array([3e-320, 5e-321])
    assert holds(product, Fraction(1e300 / 3) * Fraction(3e-320) + Fraction(1e300 / 7) * Fraction(5e-321))
    assert product.radius < 1e-14 * product.middle


@pytest.mark.parametrize("number", [2**53 + 1, -(2**53) - 1, 2**63 - 1, 10**22 + 1, 10**400])
def test_large_integers(number):
    forms = [number, [number, 0.5], np.array([number]), np.array([number])[0]]
    for form in forms:
        found = Intervals.of(form).reshape(-1)[0]
        assert holds(found, number) and found.low < found.high
    assert holds(Intervals.of(0.0) + number, number)
    assert rationals([number, 0.5])[0] == number


def test_what_a_float_holds_stays_thin():
    for form in (2**53, np.arange(3), np.float32(0.1), np.array([True]), np.inf):
        found = Intervals.of(form)
        assert (found.low == form).all() and (found.high == form).all()


def test_rationals_lie_between_neighbouring_floats():
    numbers = [sign * Fraction(10) ** power / 3 for sign in (1, -1) for power in (-400, -320, 0, 30, 308, 400)]
    found, thin = Intervals.of(rationals(numbers)), Intervals.of(rationals([0, Fraction(-3, 8)]))
    assert holds(found, numbers) and [math.nextafter(low, math.inf) for low in found.low] == found.high.tolist()
    assert thin.low.tolist() == thin.high.tolist() == [0, -0.375]


def test_longer_floats_and_nan():
    third = np.longdouble(1) / 3
    assert holds(Intervals.of(third), Fraction(*third.as_integer_ratio()))
    undecided = Intervals.of(np.array([np.nan])).less(Intervals.of(1))
    assert (undecided.low.tolist(), undecided.high.tolist()) == ([0], [1])


def test_functions_with_subnormal_values():
    x = np.linspace(-746, -705, 200)
    with mpmath.workprec(200):
        assert holds(Intervals.of(x).exp(), [mpmath.exp(each) for each in x])
    assert Intervals.of(-1e-300).sqrt().low == -np.inf


@pytest.mark.parametrize("scale", SCALES)
def test_lengths(scale):
    vector = np.array([0.1, 0.7, 0.3]) * scale
    square = (fractions(vector) ** 2).sum()
    for low, high in (frobenius(vector).floats, Vector(vector).norm().floats, (0, float(lengths_above(vector)))):
        assert Fraction(low) ** 2 <= square and (high == np.inf or square <= Fraction(high) ** 2)
