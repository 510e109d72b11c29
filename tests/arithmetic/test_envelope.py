"""An envelope must hold its sequence at every step, which plain floats check here."""

import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from known import contains

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.envelope import Envelope, StepRange, Term

RATES = [Fraction(n, 100) for n in (50, 90, 99, 100, 100, 101)]
terms = st.tuples(st.integers(-9, 9), st.sampled_from(RATES), st.sampled_from([-2, -1, -0.5, 0, 0, 1]))
sums = st.lists(terms, min_size=1, max_size=3)
ranges = st.builds(lambda a, n: StepRange(a, a + n), st.integers(1, 50), st.sampled_from([0, 1, 7, 300, math.inf]))


def envelope(steps, parts):
    return Envelope(steps, [Term(*map(Enclosure.of, part)) for part in parts])


def value(steps, parts, k):
    return sum(factor * float(rate) ** (k - steps.first) * (k / steps.first) ** power for factor, rate, power in parts)


def some(steps):
    return range(steps.first, int(min(steps.last, steps.first + 600)) + 1)


def at(found, k):
    """What the envelope says of one step."""
    gone, times = k - found.steps.first, Enclosure.of(k) / found.steps.first
    return sum((term.factor * term.rate**gone * times**term.power for term in found.terms), Enclosure.of(0))


def holds(found, k, number):
    rounding = Enclosure.between(-1e-9, 1e-9)
    return contains(at(found, k) + rounding, number, 1e-9) and contains(found.range + rounding, number, 1e-9)


@given(ranges, sums, sums)
def test_sums_products_and_powers(steps, first, second):
    a, b = envelope(steps, first), envelope(steps, second)
    difference, product, square = a - b, a * b, a ** Enclosure.of(2)
    for k in some(steps)[::7]:
        x, y = value(steps, first, k), value(steps, second, k)
        assert holds(difference, k, x - y) and holds(product, k, x * y) and holds(square, k, x * x)


@given(ranges, sums)
def test_a_sign_is_claimed_only_if_it_is_true(steps, parts):
    least = min(value(steps, parts, k) for k in some(steps))
    assert least >= -1e-12 or not envelope(steps, parts).is_positive(strictly=False)


@given(ranges, sums, st.integers(-5, 5))
def test_running_means(steps, parts, so_far):
    found, total = envelope(steps, parts).running_mean(Enclosure.of(so_far)), so_far * steps.first
    for k in some(steps):
        assert k % 11 or holds(found, k, total / k)
        total += value(steps, parts, k)


@pytest.mark.parametrize(("base", "slope"), [(0.9, 1), (0.9, 0.5), (-0.5, 2), (1.001, 3)])
def test_k_in_an_exponent(base, slope):
    steps = StepRange(3, math.inf)
    found = (Envelope.of_k(steps) * Enclosure.of(slope) + Enclosure.of(2)).as_exponent_of(Enclosure.of(base))
    assert all(holds(found, k, base ** (slope * k + 2)) for k in range(3, 60))


def test_an_irrational_rate_leads_for_ever():
    steps, one = StepRange(20, math.inf), Enclosure.of(1)
    slow, fast = (Envelope.geometric(steps, one, (one * share / 10).sqrt()) for share in (9, 8))
    assert (slow - fast).is_positive(strictly=False)


def test_the_slower_rate_leads_for_ever():
    steps = StepRange(20, math.inf)
    slow, fast_times_k = envelope(steps, [(1, Fraction(9, 10), 0)]), envelope(steps, [(1, Fraction(8, 10), 1)])
    assert (slow - fast_times_k).is_positive(strictly=False) and not (fast_times_k - slow).is_positive(strictly=False)
    assert (slow - slow).is_positive(strictly=False) and not (slow - slow).is_positive(strictly=True)
