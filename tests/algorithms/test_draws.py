"""What `Draws` says of a batch agrees with its own list of outcomes."""

from fractions import Fraction

import numpy as np
import pytest

from boundcheck.algorithms.draws import Draws
from boundcheck.arithmetic.arrays import rationals
from boundcheck.arithmetic.enclosure import Enclosure

VALUES, EQUAL, UNEQUAL = [0, 1, 5, 7], [Fraction(1, 4)] * 4, [Fraction(n, 10) for n in (1, 2, 3, 4)]


def variance(values, chances):
    values, chances = np.array(values), np.array(chances)
    return chances @ values**2 - (chances @ values) ** 2


@pytest.mark.parametrize("size", [1, 2, 3, 4])
@pytest.mark.parametrize(("replacement", "each"), [(False, EQUAL), (True, EQUAL), (True, UNEQUAL)])
def test_the_variance_factor_is_that_of_the_outcomes(replacement, each, size):
    draws = Draws(4, replacement, None if each is EQUAL else rationals(each))
    outcomes = draws.outcomes(size)
    chances = [Fraction(str(chance.exact)) for chance in draws.chances(size, outcomes).entries]
    means = [Fraction(sum(VALUES[j] for j in batch), size) for batch in outcomes]
    factor = Fraction(str(draws.variance_factor(Enclosure.of(size)).exact))
    assert sum(chances) == 1 and draws.count(size).integer == len(set(outcomes))
    assert variance(means, chances) == factor * variance(VALUES, each)
