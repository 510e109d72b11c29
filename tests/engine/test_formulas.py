"""Each operation of the formula interpreter, and its derivative."""

import numpy as np
import pytest
import sympy
from sympy import Abs, And, DiracDelta, E, Heaviside, Max, Min, Not, Or, Piecewise, Rational, pi

from boundcheck.engine.chains import advance, start
from boundcheck.errors import BoundcheckError
from boundcheck.problems.gradients import FormulaGradients

x = sympy.Symbol("x", real=True)
POINTS = np.array([-2.3, -1.2, -0.4, 0.3, 0.7, 1.6, 2.9])

NAMESAKES = ["exp", "sin", "cos", "tan", "sinh", "cosh", "tanh", "atan", "sign", "floor"]
OPERATIONS = [
    *((getattr(sympy, name)(x), getattr(np, name)) for name in NAMESAKES),
    (x * sympy.ceiling(x), lambda t: t * np.ceil(t)),
    (Abs(sympy.log(x**2), evaluate=False), lambda t: abs(np.log(t**2))),
    (pi * x**3 - E / x**2 + Rational(1, 3), lambda t: np.pi * t**3 - np.e / t**2 + 1 / 3),
    ((x / 3) ** 11 + 2**x, lambda t: (t / 3) ** 11 + 2**t),
    (sympy.sqrt(x + 3) + (x + 3) ** (x / 7), lambda t: np.sqrt(t + 3) + (t + 3) ** (t / 7)),
    (Min(x, x**2, 1) + Max(2 * x, -1), lambda t: np.minimum(np.minimum(t, t**2), 1) + np.maximum(2 * t, -1)),
    (x * Heaviside(x) + DiracDelta(x), lambda t: t * (t > 0)),
    (
        Piecewise((sympy.log(x), And(x > 0, x <= 1)), (x**2, Or(x >= 2, x < -2)), (3 * x, True)),
        lambda t: np.select([(t > 0) & (t <= 1), (t >= 2) | (t < -2)], [np.log(abs(t)), t**2], 3 * t),
    ),
    (Piecewise((x, Not(And(x > 0, x < 1))), (2, True)), lambda t: np.where((t > 0) & (t < 1), 2, t)),
    (x, lambda t: t),
    (sympy.Integer(0), lambda t: 0 * t),
]


def one_step(partial, points, **options):
    state = start(np.array(points, float)[:, None], len(points), **options)
    return advance(FormulaGradients((x,), ((partial,),)), state, 1, eta=0.25)


@pytest.mark.parametrize(("partial", "expected"), OPERATIONS, ids=[str(partial) for partial, _ in OPERATIONS])
def test_value_and_derivative(partial, expected):
    state = one_step(partial, POINTS, lyapunov=True)
    np.testing.assert_allclose(state.w[:, 0], POINTS - expected(POINTS) / 4, rtol=1e-14)
    slope = (expected(POINTS + 1e-6) - expected(POINTS - 1e-6)) / 2e-6
    np.testing.assert_allclose(np.exp(state.lyapunov), abs(1 - slope / 4), rtol=1e-7)


@pytest.mark.parametrize(
    "partial",
    [Heaviside(x), sympy.sign(x)]
    + [Piecewise((1, relation(x, 0)), (2, True)) for relation in (sympy.Eq, sympy.Ne, sympy.Le, sympy.Lt, sympy.Ge)],
    ids=str,
)
def test_values_at_a_jump(partial):
    assert one_step(partial, [0]).w[0, 0] == -float(partial.subs(x, 0)) / 4


@pytest.mark.parametrize("partial", [sympy.log(x), sympy.sqrt(x), 1 / (x + 1), Max(sympy.sqrt(x), 1)], ids=str)
def test_leaving_the_domain_diverges_quietly(partial):
    assert not np.isfinite(one_step(partial, [-1]).w).any()


@pytest.mark.parametrize(
    ("partial", "name"), [(sympy.gamma(x), "gamma"), (x * sympy.Symbol("q"), "q"), (sympy.I * x, "I")]
)
@pytest.mark.parametrize("lyapunov", [False, True])
def test_anything_else_is_named(partial, name, lyapunov):
    with pytest.raises(BoundcheckError, match=f"contains {name}"):
        one_step(partial, [1], lyapunov=lyapunov)
