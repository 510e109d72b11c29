import math
from itertools import combinations

import numpy as np
import pytest
import scipy.optimize
from known import CENTERS, HESSIANS, contains, differences, double_well, regression_data, softmax_loss, two_curvatures

import boundcheck as bc
from boundcheck.errors import Unknown


def numbers(listing):
    return [float(entry) for entry in listing.entries]


def test_constants_of_two_curvatures_are_exact():
    problem = two_curvatures()
    assert [str(x) for x in (problem.L, problem.mu, problem.sigma, problem.F_star)] == ["2", "2", "3/4", "3/16"]
    assert problem.w_star.tolist() == [0.75] and numbers(problem.alpha_i) == [1, 3]


def check_affine(problem, hessians, offsets):
    w_star = np.linalg.solve(hessians.mean(0), offsets.mean(0))
    batches = [list(chosen) for chosen in combinations(range(len(offsets)), problem.batch)]
    spectra = np.array([np.linalg.eigvalsh(hessians[chosen].mean(0)) for chosen in batches])
    noise = np.linalg.norm([(hessians @ w_star - offsets)[chosen].mean(0) for chosen in batches], axis=1)
    assert problem.w_star.tolist() == pytest.approx(w_star)
    assert numbers(problem.beta_i) == pytest.approx(spectra[:, 0])
    assert numbers(problem.alpha_i) == pytest.approx(spectra[:, -1])
    assert numbers(problem.noise_i) == pytest.approx(noise, abs=1e-12)
    assert float(problem.sigma) == pytest.approx(np.sqrt(np.mean(noise**2)), abs=1e-12)
    assert [float(problem.mu), float(problem.L)] == pytest.approx(np.linalg.eigvalsh(hessians.mean(0))[[0, -1]])


@pytest.mark.parametrize("batch", [1, 2, 3])
def test_quadratic_constants_match_numpy(batch):
    hessians, centers = np.array(HESSIANS, dtype=float), np.array(CENTERS, dtype=float)
    problem = bc.Quadratic(hessians, centers, eta=0.1, batch=batch)
    check_affine(problem, hessians, np.einsum("jab,jb->ja", hessians, centers))


@pytest.mark.parametrize(("rows", "columns", "batch"), [(6, 2, 1), (6, 2, 3), (30, 12, 2), (30, 12, 29)])
def test_ridge_constants_match_numpy(rows, columns, batch):
    x, y = regression_data(rows, columns)
    problem = bc.Ridge(x, y, l2=0.3, eta=0.01, batch=batch)
    check_affine(problem, x[:, :, None] * x[:, None, :] + 0.3 * np.eye(columns), x * y[:, None])
    w = np.array(problem.w_star.tolist())
    assert contains(problem.F_star, np.mean((x @ w - y) ** 2) / 2 + 0.15 * w @ w, 1e-12)


def test_logistic_constants_match_a_general_optimiser_and_differences():
    x, y = regression_data(12, 2)
    labels = np.digitize(y, np.quantile(y, [0.3, 0.7]))
    problem = bc.Logistic(x, np.array(["c", "d", "e"])[labels], l2=0.2, eta=0.1)
    best = scipy.optimize.minimize(lambda w: softmax_loss(x, labels, 0.2, w), np.zeros(6), tol=1e-9)
    assert problem.w_star.tolist() == pytest.approx(best.x, abs=1e-6)
    assert float(problem.F_star) == pytest.approx(best.fun, rel=1e-10)
    for j, point in enumerate(np.random.default_rng(0).normal(size=(12, 6))):

        def gradient(w, j=j):
            return differences(lambda u: softmax_loss(x[[j]], labels[[j]], 0.2, u), w, 1e-4)

        assert float(problem.noise_i.entries[j]) == pytest.approx(np.linalg.norm(gradient(best.x)), rel=1e-4)
        spectrum = np.linalg.eigvalsh(differences(gradient, point, 1e-3))
        assert spectrum[0] == pytest.approx(numbers(problem.beta_i)[j], abs=1e-4)
        assert spectrum[-1] <= numbers(problem.alpha_i)[j] + 1e-4


def test_batches_too_many_to_list_get_one_pair_valid_for_all():
    x, y = regression_data(400, 3)
    problem = bc.Ridge(x, y, l2=0.1, eta=0.01, batch=5)
    assert problem.batches is None and problem.n_maps.integer == math.comb(400, 5)
    random = np.random.default_rng(0)
    for chosen in [np.argsort((x**2).sum(1))[-5:], *(random.choice(400, 5, replace=False) for _ in range(50))]:
        spectrum = np.linalg.eigvalsh(x[chosen].T @ x[chosen] / 5) + 0.1
        assert numbers(problem.beta_i)[0] <= spectrum[0] <= spectrum[-1] <= numbers(problem.alpha_i)[0]
    quadratic = bc.Quadratic(np.arange(1, 41), np.zeros(40), eta=0.01, batch=20)
    assert (numbers(quadratic.beta_i), numbers(quadratic.alpha_i)) == ([10.5], [30.5])


def test_standardizing_adds_an_intercept_that_is_not_a_feature():
    x, y = regression_data(50, 2)
    problem = bc.Ridge(np.column_stack([x * 1000, np.full(50, 0.1)]), y, l2=0, eta=0.01, standardize=True)
    assert (problem.design.features, problem.d) == (3, 4)
    assert (problem.design.floats**2).mean(0) == pytest.approx([1, 1, 0, 1])
    assert problem.design.floats.mean(0) == pytest.approx([0, 0, 0, 1], abs=1e-12)


def symbolic(*losses, eta=0.05, **run):
    return bc.Symbolic(["x", "y"] if "y" in "".join(losses) else ["x"], losses, eta=eta, **run)


@pytest.mark.parametrize(
    ("loss", "beta", "alpha"),
    [
        ("log(1 + exp(-2*x)) + x^2/2", 1, 2),
        ("log(cosh(x)) + x^2", 2, 3),
        ("sqrt(1 + x^2) + x^2", 2, 3),
        ("x^2 + cos(x)", 1, 3),
        ("where(abs(x) < 1, x^2/2, abs(x) - 1/2)", 0, 1),
        ("x^2/2 + max(x - 1, 0)^2", 1, 3),
        ("max(x - y, 0)^2 + (x^2 + y^2)/2", 1, 5),
        ("(x - y)^2 + x^2/2 + y^2/2", 1, 5),
    ],
)
def test_curvature_of_formulas_is_valid_and_nearly_tight(loss, beta, alpha):
    problem = symbolic(loss)
    assert beta - 0.02 <= numbers(problem.beta_i)[0] <= beta and alpha <= numbers(problem.alpha_i)[0] <= alpha + 0.02
    assert problem.region is None


@pytest.mark.parametrize(
    "loss",
    [
        "abs(x) + x^2",
        "sqrt(x^2) + x^2",
        "x^2 + sqrt((x - 10^9)^2)",
        "where(x < 0, 1, 0) + x^2",
        "x^2 + floor(x)",
        "x^2 + 1/x",
        "where(x == 0, 5, x^2)",
        "max(x, y) + x^2 + y^2",
        "abs(x*y) + x^2 + y^2",
        "x^2 + abs(x)^(3/2)",
    ],
)
def test_a_loss_with_a_corner_or_pole_has_no_smoothness_constant(loss):
    with pytest.raises(Unknown):
        _ = symbolic(loss).alpha_i


def test_a_quartic_takes_its_constants_on_the_box_of_its_critical_points():
    problem = double_well("120/343", eta="1/3")
    assert [str(end) for end in problem.box[0]] == ["-8/7", "8/7"]
    assert [str(problem.alpha_i.max()), str(problem.beta_i.min())] == ["143/49", "-1"]
    with pytest.raises(Unknown):
        _ = double_well(w0=10).alpha_i  # from there the chain diverges


def test_the_region_holds_the_global_minimiser_even_from_the_other_well():
    problem = symbolic("(1 - x^2)^2/4 + 3*x/20", "(1 - x^2)^2/4 - x/20", w0=1)
    assert problem.w_star.tolist() == pytest.approx([np.roots([1, 0, -1, 0.05]).min()])
    assert problem.beta_i.min().high < 0


def test_a_region_found_round_the_minimiser_is_never_left():
    problem = symbolic("exp(x) + x^2 + y^2", "exp(-x - y) + x^2 + y^2", eta=0.1)
    low, high = np.array([[float(end) for end in span] for span in problem.box]).T
    for steps in (1, 3, 50):
        points = bc.simulate(problem, chains=500, steps=steps).w
        assert (low <= points).all() and (points <= high).all()
    best = scipy.optimize.minimize(lambda w: (np.exp(w[0]) + np.exp(-w.sum())) / 2 + w @ w, [0, 0], tol=1e-10)
    assert problem.w_star.tolist() == pytest.approx(best.x, abs=1e-6)


def test_quadratic_and_separable_are_detected_from_the_losses():
    def flags(problem):
        constants = bc.analyze(problem).constants
        return constants["quadratic"], constants["separable"]

    assert flags(symbolic("(x + y)^2 - 2*x*y", "(x - 1)^2 + y^2")) == (True, True)
    assert flags(symbolic("(x - y)^2")) == (True, False)
    assert flags(symbolic("x^4 + exp(y)")) == (False, True)
    assert flags(bc.Ridge([[1, 0], [0, 2]], [1, 2], l2=1, eta=0.1)) == (True, True)


@pytest.mark.parametrize("losses", [("x^3",), ("-x^2",), ("x", "x"), ("(x*y - 1)^2 + x^2",)])
def test_no_minimiser_is_claimed_without_a_certificate(losses):
    with pytest.raises(Unknown):
        _ = symbolic(*losses).w_star
