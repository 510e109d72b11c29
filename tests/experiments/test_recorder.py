import tracemalloc

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from scipy.spatial.distance import pdist

import boundcheck as bc

pytestmark = pytest.mark.slow


def recorded(points, dtype=torch.float32, **options):
    weights = torch.zeros(points.shape[1], dtype=dtype, requires_grad=True)
    recorder = bc.Recorder([weights], **options)
    for point in points:
        weights.data[:] = torch.from_numpy(point)
        recorder.record()
    return recorder


def saved(recorder, folder):
    recorder.save(folder / "window.npy")
    return np.load(folder / "window.npy")


def test_the_window_holds_the_last_trainable_weights_in_order(tmp_path):
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Linear(4, 1))
    model[0].bias.requires_grad = False
    optimizer, seen = torch.optim.SGD(model.parameters(), 0.01), []
    recorder = bc.Recorder(model, window=5, every=2, folder=tmp_path)
    for _ in range(17):
        model(torch.ones(3)).square().backward()
        optimizer.step()
        recorder.record()
        seen.append(torch.cat([p.flatten() for p in (model[0].weight, *model[1].parameters())]).tolist())
    assert saved(recorder, tmp_path).tolist() == seen[1::2][-5:]
    recorder.close()
    assert [file.name for file in tmp_path.iterdir()] == ["window.npy"]


@pytest.mark.parametrize("columns", [None, 256])
def test_weights_on_a_square_have_dimension_two(columns):
    rng = np.random.default_rng(0)
    recorder = recorded(rng.uniform(size=(1100, 2)) @ rng.normal(size=(2, 600)) + 50, columns=columns)
    assert recorder.dimension().value == pytest.approx(2, rel=0.12)
    assert len(recorder) == 1000


def test_a_walk_is_like_its_control():
    recorder = recorded(np.random.default_rng(0).normal(size=(500, 1000)).cumsum(axis=0), window=400)
    assert recorder.control() == pytest.approx(recorder.dimension().value, rel=0.15)


def test_the_projection_keeps_distances_as_its_theory_says(tmp_path):
    points = np.random.default_rng(0).normal(size=(30, 20_000)) + np.arange(30)[:, None] / 30 + 1000
    errors = pdist(saved(recorded(points, columns=2048), tmp_path)) / pdist(points) - 1
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(1 / np.sqrt(2 * 2048), rel=0.3)


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_no_digit_is_lost(tmp_path, dtype):
    points = np.random.default_rng(0).normal(size=(3, 4))
    assert saved(recorded(points, dtype), tmp_path).tolist() == torch.from_numpy(points).to(dtype).tolist()


def test_memory_does_not_grow_with_the_window():
    recorder = bc.Recorder(torch.nn.Linear(300, 100), window=200)
    tracemalloc.start()
    for _ in range(300):
        recorder.record()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * 30_100 * 4


def test_bad_use(tmp_path):
    model = torch.nn.Linear(100, 100)
    for action, words in [
        (lambda: bc.Recorder(model, window=10**12), "Give columns="),
        (lambda: bc.Recorder(model, every=0), "every must be"),
        (lambda: bc.Recorder(model, folder=tmp_path / "absent"), "cannot write into"),
        (lambda: bc.Recorder(torch.nn.ReLU()), "trainable"),
        (lambda: bc.Recorder(model).dimension(), "nothing has been recorded"),
        (lambda: recorded(np.eye(5)).dimension(), "5"),
        (lambda: recorded(np.full((120, 2), np.nan)).control(), "not finite"),
    ]:
        with pytest.raises(bc.BoundcheckError, match=words):
            action()
