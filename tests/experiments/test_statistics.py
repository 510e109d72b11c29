import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

from boundcheck.experiments.control import control_dimension, random_walk
from boundcheck.experiments.correlation import correlate
from boundcheck.experiments.outcome import PrincipalPaths
from boundcheck.experiments.records import StationarySample, TrainingRun
from boundcheck.experiments.relations import relations
from boundcheck.stats.dimension import ph_dimension


def plain(x, y, clusters=None):
    return correlate(x, y, np.empty((len(x), 0)), np.arange(len(x)) if clusters is None else clusters)


def test_coefficients_match_scipy_with_ties():
    x, y = np.random.default_rng(0).integers(6, size=(2, 30)) / 7
    pearson, kendall = plain(x, x + y)
    assert pearson.value == pytest.approx(stats.pearsonr(x, x + y).statistic)
    assert kendall.value == pytest.approx(stats.kendalltau(x, (x + y).round(12)).statistic)


def test_the_partial_correlation_matches_the_precision_matrix():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(25, 4)) @ rng.normal(size=(4, 4))
    precision = np.linalg.inv(np.cov(table.T))
    pearson, _ = correlate(table[:, 0], table[:, 1], table[:, 2:], np.arange(25))
    assert pearson.value == pytest.approx(-precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1]))


def test_intervals_cover_when_runs_of_one_setting_are_alike():
    rng, clusters, covered, naive = np.random.default_rng(0), np.repeat(np.arange(10), 4), [], []
    for _ in range(100):
        x, y = (rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 10)[clusters] + rng.normal(0, 0.2, (40, 2))).T
        truth, (pearson, kendall) = 0.5 / 1.04, plain(x, y, clusters)
        covered.append([pearson.low < truth < pearson.high, kendall.low < 2 / np.pi * np.arcsin(truth) < kendall.high])
        naive.append(abs(np.arctanh(pearson.value) - np.arctanh(truth)) < 1.96 / np.sqrt(37))
        assert (pearson.p < 0.05) == (pearson.low > 0 or pearson.high < 0)
    assert (np.mean(covered, axis=0) >= 0.9).all()
    assert np.mean(naive) < 0.75


def test_too_little_to_tell():
    x = np.arange(8.0)
    assert plain(x, np.full(8, 0.1)) is None
    assert plain(x[:3], x[:3] ** 2) is None
    assert correlate(x, x**2, 3 * x[:, None], np.arange(8)) is None
    assert [(c.low, c.high, c.p) for c in plain(x, np.sin(x), np.arange(8) // 2)] == [(-1, 1, None)] * 2
    assert plain(x, x**2)[1].p is None  # a perfect order would give an interval of no width


@pytest.mark.parametrize("is_cause", [False, True])
def test_a_confounded_correlation_is_told_from_a_real_one(is_cause):
    rng, runs = np.random.default_rng(1), []
    for step, batch, repeat in np.ndindex(5, 3, 3):
        noise, which = rng.normal(0, 0.3, 3), {"step_size": 2.0**step, "batch_size": 2**batch, "repeat": repeat}
        dimension, gap = step + noise[0], step + noise[1] + 3 * is_cause * noise[0]
        published = {"published_dimension": -dimension, "published_control": gap + noise[2]}
        sampled = StationarySample(dimension=dimension, gap=gap, control=noise[2], warmup=500, **published)
        runs.append(TrainingRun(**which, status="stationary", reason="", steps=1000, sampled=sampled))
    dead = TrainingRun(
        **which, status="collapsed", reason="", steps=1000, sampled=StationarySample(dimension=99.0, gap=-99.0)
    )
    every = relations([*runs, dead])
    found, other = ({(r.x, r.y, r.given): r for r in every if r.estimator == e} for e in ("default", "published"))
    assert other["dimension", "gap", ()].pearson.high < -0.7
    assert found["control", "gap", ()].pearson.low < 0 < 0.7 < other["control", "gap", ()].pearson.low
    assert found["dimension", "gap", ()].pearson.low > 0.7
    assert found["dimension", "gap", ()].runs == 45
    for given in [("step_size", "batch_size"), ("setting",)]:
        partial = found["dimension", "gap", given].pearson
        assert partial.low > 0.7 if is_cause else partial.low < 0 < partial.high


@pytest.mark.parametrize("width", [1, 3, 40])
def test_the_walk_has_the_law_of_one_taken_step_by_step(width):
    rng, lengths = np.random.default_rng(0), np.array([1.0, 2, 0, 3, 1, 2, 2])
    walks = [random_walk(lengths, width, rng) for _ in range(1000)]
    assert np.linalg.norm(np.diff(walks[0], axis=0), axis=1) == pytest.approx(lengths)
    directions = rng.normal(size=(1000, len(lengths), width))
    ends = (directions * (lengths / np.linalg.norm(directions, axis=2))[..., None]).sum(axis=1)
    reaches = [np.linalg.norm(points, axis=1).round(9) for points in ([walk[-1] for walk in walks], ends)]
    assert stats.ks_2samp(*reaches, method="asymp").pvalue > 0.01


@pytest.mark.parametrize("published", [False, True])
def test_the_control_matches_a_walk_and_not_a_line_with_the_same_steps(published):
    rng = np.random.default_rng(0)
    walk = rng.normal(size=(400, 1000)).cumsum(axis=0)
    line = np.linalg.norm(np.diff(walk, axis=0), axis=1).cumsum()[:, None] * np.eye(1000)[0]
    assert control_dimension(line, 1000, 0, published) == pytest.approx(
        ph_dimension(walk, published=published).value, rel=0.15
    )
    assert control_dimension(line, 1000, 0, published) > 1.5 * ph_dimension(line, published=published).value


def test_principal_components_match_the_singular_values():
    points = (np.random.default_rng(0).normal(size=(9, 5000)) + 100).astype(np.float32)
    found = PrincipalPaths.of([points[:4], [], points[4:]])
    left, values, _ = np.linalg.svd(points - points.mean(axis=0, dtype=float), full_matrices=False)
    assert [len(path) for path in found.coordinates] == [4, 0, 5]
    assert found.explained == pytest.approx(values[:3] ** 2 / (values**2).sum())
    assert pdist(np.vstack(found.coordinates[::2])) == pytest.approx(pdist(left[:, :3] * values[:3]))
