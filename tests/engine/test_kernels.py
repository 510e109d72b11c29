"""Every kernel against a plain NumPy statement of the step, on the same batches."""

import gc
import tracemalloc
import weakref
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import sympy
from scipy.special import softmax

from boundcheck.engine.chains import advance, batches, noises, start, step_cost
from boundcheck.engine.dispatch import kernel_for
from boundcheck.engine.state import first_tangent
from boundcheck.errors import BoundcheckError
from boundcheck.problems.gradients import (
    AffineGradients,
    FormulaGradients,
    PolynomialGradients,
    RidgeGradients,
    SoftmaxGradients,
)

SEED = 2**64 - 3

# Each of these gives the description, n_data, d and the gradient of a sample. The gradients are analytic in w, so a
# tiny imaginary part of w carries the tangent.


def affine(rng, n, d):
    roots = rng.normal(size=(n, d, d))
    hessians, offsets = roots @ roots.transpose(0, 2, 1) / d, rng.normal(size=(n, d))
    return AffineGradients(hessians, offsets), n, d, lambda j, w: hessians[j] @ w - offsets[j]


def ridge(rng, n, d):
    x, y = rng.normal(size=(n, d)) / d**0.5, rng.normal(size=n)
    return RidgeGradients(x, y, 0.1), n, d, lambda j, w: (x[j] @ w - y[j]) * x[j] + 0.1 * w


def logistic(rng, n, features, classes):
    x, labels = rng.normal(size=(n, features)), rng.integers(classes, size=n)

    def gradient(j, w):
        weights = np.exp(w.reshape(classes, -1) @ x[j])
        return np.outer(weights / weights.sum() - np.eye(classes)[labels[j]], x[j]).ravel() + 0.1 * w

    return SoftmaxGradients(x, labels, classes, 0.1), n, classes * features, gradient


def polynomial(rng, n, d, terms):
    table = rng.uniform(-0.5, 0.5, size=(n, d, terms))
    table[:, 0, 1:], table[:, 1:2, 2:] = 0.4, 0.3  # coefficients that all samples share
    return PolynomialGradients(table), n, d, lambda j, w: (table[j] * w[:, None] ** np.arange(terms)).sum(axis=1)


def formula(rng, n):
    x, y = sympy.symbols("x y", real=True)
    shifts = rng.normal(size=n)
    partials = tuple((x + sympy.sin(x * y) - c, y / (1 + x**2) + c * sympy.exp(-(y**2))) for c in map(float, shifts))

    def gradient(j, w):
        return np.array(
            [w[0] + np.sin(w[0] * w[1]) - shifts[j], w[1] / (1 + w[0] ** 2) + shifts[j] * np.exp(-(w[1] ** 2))]
        )

    return FormulaGradients((x, y), partials), n, 2, gradient


CASES = [
    (affine, (2, 1), 1),
    (affine, (100, 1), 2),
    (affine, (3, 2), 2),
    (affine, (30, 4), 3),
    (affine, (16, 8), 1),
    (affine, (20, 9), 1),
    (affine, (5, 37), 2),
    (affine, (40, 19), 35),
    (ridge, (50, 12), 8),
    (ridge, (7, 1), 1),
    (ridge, (20, 2), 3),
    (ridge, (30, 21), 1),
    (ridge, (90, 37), 45),
    (logistic, (150, 4, 3), 4),
    (logistic, (12, 5, 2), 7),
    (logistic, (60, 3, 4), 41),
    (logistic, (30, 17, 10), 13),
    (logistic, (40, 33, 2), 40),
    (logistic, (20, 300, 3), 19),
    (polynomial, (3, 11, 4), 2),
    (polynomial, (4, 2, 4), 1),
    (polynomial, (16, 1, 1), 3),
    (polynomial, (5, 3, 4), 1),
    (polynomial, (17, 3, 6), 2),
    (formula, (3,), 1),
    (formula, (19,), 4),
]


@pytest.fixture(params=CASES, ids=lambda case: f"{case[0].__name__}{case[1]}-batch{case[2]}")
def case(request):
    family, shape, batch = request.param
    return *family(np.random.default_rng(0), *shape), batch


def reference(gradient, n, w, chain, etas, sizes, momentum, noise=0, noise_moments=None, **sampling):
    """The last iterate, the sum of the earlier ones, and the last move."""
    total, move = 0 * w, 0 * w
    for k, (eta, size) in enumerate(zip(etas, sizes, strict=True), start=1):
        batch = batches(n, size, seed=SEED, chain=chain, step=k, **sampling)
        xi = noise(k) * noises(len(w), seed=SEED, chain=chain, step=k, noise_moments=noise_moments) if noise else 0
        total = total + w
        move = momentum * move - eta * (np.mean([gradient(j, w) for j in batch], axis=0) + xi)
        w = w + move
    return w, total, move


def variant(name, n):
    """Further arguments of `advance`."""
    weights = np.arange(n) % 3 + (np.arange(n) == n - 1) * n
    return {
        "plain": {},
        "replacement": {"replacement": True, "noise": lambda k: 0.1 * k**0.25},
        "weighted": {"probabilities": weights / weights.sum(), "noise": lambda k: 0.05 + 0 * k, "noise_moments": 2.5},
    }[name]


@pytest.mark.parametrize(("name", "momentum"), [("replacement", 0), ("weighted", 0.4)])
@pytest.mark.slow
def test_noise_and_growing_batches_with_repeats_match_numpy(case, name, momentum):
    gradients, n, d, gradient, _ = case
    options, sizes = variant(name, n), np.array([1, 1, 2, 3, 7, 8, 32, 33, 2 * n + 5])
    state = start(np.zeros(d), 300, first=5, v0=np.full(d, 0.1), spread=0.3, seed=1)
    end = advance(gradients, state, 9, eta=0.04, batch=lambda k: sizes[k - 1], seed=SEED, momentum=momentum, **options)
    for row, field in ((0, "w"), (299, "w"), (13, "v")):
        w, *_ = reference(gradient, n, getattr(state, field)[row], 5 + row, [0.04] * 9, sizes, momentum, **options)
        np.testing.assert_allclose(getattr(end, field)[row], w, rtol=0, atol=1e-13)


@pytest.mark.parametrize(("momentum", "average", "varying"), [(0, False, False), (0, False, True), (0.4, True, True)])
def test_steps_match_numpy(case, momentum, average, varying):
    gradients, n, d, gradient, batch = case
    w0, v0 = np.random.default_rng(1).uniform(-0.3, 0.3, size=(2, 43, d))
    eta = (lambda k: 0.1 / np.sqrt(k)) if varying else (lambda k: 0.04 + 0 * k)
    size = (lambda k: 1 + k // 3 * 7 % batch) if varying else (lambda k: batch + 0 * k)
    state = start(w0, 43, first=5, v0=v0, average=average, lyapunov=True)
    state = advance(gradients, state, 37, eta=eta, batch=size, seed=SEED, momentum=momentum)
    k, tiny, direction = np.arange(1, 38), 1e-100, first_tangent(d)
    for row in (0, 13, 42):
        w, total, move = reference(gradient, n, w0[row] + 1j * tiny * direction, 5 + row, eta(k), size(k), momentum)
        v, *_ = reference(gradient, n, v0[row], 5 + row, eta(k), size(k), momentum)
        np.testing.assert_allclose(state.w[row], w.real, rtol=0, atol=1e-13)
        np.testing.assert_allclose(state.v[row], v, rtol=0, atol=1e-13)
        lengths = np.hypot(w.imag, move.imag if momentum else 0) / tiny
        separable = isinstance(gradients, PolynomialGradients)
        growth = max(lengths / abs(direction)) if separable else np.linalg.norm(lengths)
        assert state.lyapunov[row] == pytest.approx(np.log(growth) / 37, abs=1e-12)
        if momentum:
            np.testing.assert_allclose(state.total[row], total.real, rtol=0, atol=1e-12)
            np.testing.assert_allclose(state.velocity[row], move.real, rtol=0, atol=1e-13)


@pytest.mark.parametrize(("name", "momentum"), [("plain", 0), ("plain", 0.3), ("weighted", 0)])
def test_workers_blocks_and_resumption_change_no_bit(case, name, momentum):
    gradients, n, d, _, batch = case
    options = {"momentum": momentum, **variant(name, n)}

    def run(chains, cuts, first=0, workers=1):
        state = start(
            np.full(d, 0.1), chains, first=first, v0=np.zeros(d), average=momentum > 0, lyapunov=True, spread=0.1
        )
        for steps in cuts:
            size = lambda k: np.where(k < 30, 1, batch)  # noqa: E731
            state = advance(gradients, state, steps, eta=0.01, batch=size, workers=workers, **options)
        return np.column_stack([state.w, state.v, state.lyapunov])

    whole = run(150, [70])
    np.testing.assert_array_equal(run(150, [70], workers=3), whole)
    np.testing.assert_array_equal(run(150, [1, 0, 20, 33, 16]), whole)
    blocks = [run(high - low, [70], low) for low, high in pairwise([0, 1, 4, 15, 50, 150])]  # in every layout
    np.testing.assert_array_equal(np.vstack(blocks), whole)


@pytest.mark.parametrize("batch", [2, lambda k: 1 + k // 30_000])
def test_a_long_run_in_turns_equals_short_calls(batch):
    gradients, *_ = affine(np.random.default_rng(0), 5, 3)
    options = {"eta": lambda k: 1 / (k + 9), "batch": batch, "noise": 0.1}
    whole = cut = start(np.zeros(3), 70, lyapunov=True, average=True)
    whole = advance(gradients, whole, 70_000, workers=2, **options)
    for _ in range(70):
        cut = advance(gradients, cut, 1000, workers=1, **options)
    np.testing.assert_array_equal([whole.w, whole.total, whole.tangent], [cut.w, cut.total, cut.tangent])


def test_tracking_more_does_not_change_w(case):
    gradients, _, d, _, batch = case
    plain, tracked = start(np.zeros(d), 9), start(np.zeros(d), 9, v0=np.ones(d) / 9, average=True, lyapunov=True)
    ends = [advance(gradients, state, 20, eta=0.01, batch=batch).w for state in (plain, tracked)]
    np.testing.assert_array_equal(*ends)
    assert not plain.w.any() and plain.step == 0


def test_a_diverged_chain_harms_no_other(case):
    gradients, _, d, _, batch = case
    w0 = np.zeros((100, d))
    healthy = advance(gradients, start(w0, 100, lyapunov=True), 40, eta=0.01, batch=batch)
    w0[0], w0[3] = np.nan, np.inf
    state = advance(gradients, start(w0, 100, lyapunov=True), 40, eta=0.01, batch=batch)
    finite = np.isfinite(state.w).all(axis=1)
    assert list(np.flatnonzero(~finite)) == [0, 3]
    np.testing.assert_array_equal(state.w[finite], healthy.w[finite])
    np.testing.assert_array_equal(state.lyapunov[finite], healthy.lyapunov[finite])


def test_cost_rises_with_the_batch(case):
    assert 0 < step_cost(case[0], 1) < step_cost(case[0], 2)


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize(("eta", "exponent"), [(4, np.log(3)), (0.5, np.log(0.5)), (1, -np.inf)])
def test_the_exponent_outlives_the_range_of_floats(d, eta, exponent):
    gradients = AffineGradients(np.eye(d)[None], np.zeros((1, d)))
    state = advance(gradients, start(np.ones(d), 2, lyapunov=True), 20_000, eta=eta)
    assert state.lyapunov == pytest.approx(exponent)
    assert np.isfinite(state.w).all() == (eta < 2)


def test_softmax_is_accurate_at_every_scale_of_logits():
    gaps = np.concatenate([np.linspace(0, 599, 5000), [1e3, 1e300]])
    gradients = SoftmaxGradients(np.ones((1, 1)), np.array([0]), 2, 0.0)
    state = advance(gradients, start(np.column_stack([gaps, 0 * gaps]), len(gaps)), 1, eta=1)
    np.testing.assert_allclose(-state.w[:, 1], softmax([gaps, 0 * gaps], axis=0)[1], rtol=1e-15)


def test_a_large_matrix_is_read_in_place():
    gradients, n, d, gradient = ridge(np.random.default_rng(0), 2**17, 32)
    tracemalloc.start()
    kernel_for(gradients, 1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < gradients.features.nbytes / 4
    state = advance(gradients, start(np.zeros(d), 1), 2, eta=0.1, batch=500, seed=SEED)
    w, *_ = reference(gradient, n, np.zeros(d), 0, [0.1] * 2, [500] * 2, 0)
    np.testing.assert_allclose(state.w[0], w, rtol=0, atol=1e-15)


def test_long_rows_that_are_fetched_ahead_match_numpy():
    gradients, n, d, gradient = logistic(np.random.default_rng(0), 500, 530, 3)
    state = advance(gradients, start(np.zeros(d), 3), 2, eta=0.01, batch=45, seed=SEED)
    w, *_ = reference(gradient, n, np.zeros(d), 2, [0.01] * 2, [45] * 2, 0)
    np.testing.assert_allclose(state.w[2], w, rtol=0, atol=1e-15)


def test_prepared_data_does_not_keep_a_problem_alive():
    gradients, *_ = ridge(np.random.default_rng(0), 5, 2)
    advance(gradients, start([0, 0], 1), 1, eta=0.1)
    watcher = weakref.ref(gradients)
    del gradients
    gc.collect()
    assert watcher() is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch": 0}, "batch=0"),
        ({"batch": lambda k: k + 3}, "batch=6"),
        ({"batch": 2.5}, "batch=2.5"),
        ({"batch": 2**16 + 1, "replacement": True}, "1 to 65536"),
        ({"probabilities": [0.5, 0.5]}, "5 samples"),
        ({"probabilities": [0.5, 0.5, 0.5, 0, -0.5]}, "one is -0.5"),
        ({"probabilities": [np.nan] * 5}, "one is nan"),
        ({"probabilities": [1] * 5}, "add up to 5"),
        ({"noise": 1, "noise_moments": 1}, "noise_moments=1"),
        ({"seed": -1}, "seed=-1"),
        ({"seed": 2**64}, "seed="),
        ({"workers": 0}, "workers=0"),
        ({"state": start([0, 0, 0], 4)}, r"w has the shape \(4, 3\)"),
        ({"state": replace(start([0, 0], 4), v=np.zeros((3, 2)))}, "v has the shape"),
    ],
)
def test_bad_arguments_are_named(options, message):
    gradients, *_ = ridge(np.random.default_rng(0), 5, 2)
    with pytest.raises(BoundcheckError, match=message):
        advance(gradients, **{"state": start([0, 0], 4), "steps": 3, "eta": 0.1, **options})
