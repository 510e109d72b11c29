import math
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from scipy.stats import chisquare
from torch import nn

from boundcheck.errors import BoundcheckError
from boundcheck.experiments.devices import settings_restored
from boundcheck.experiments.images import load_images
from boundcheck.experiments.networks import Network
from boundcheck.experiments.settings import FULL, settings_of
from boundcheck.experiments.sliding import window_ends
from boundcheck.experiments.task import Task
from boundcheck.experiments.trainer import Trainer, draw_batches

pytestmark = pytest.mark.slow


def modules(channels, pools, widths):
    """The same network, as PyTorch's users would write it."""
    layers = []
    for inputs, outputs, pool in zip(channels, channels[1:], pools, strict=False):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), *[nn.MaxPool2d(2)] * pool]
    layers.append(ChannelsLast())
    for inputs, outputs in zip(widths, [*widths[1:], 10], strict=True):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


class ChannelsLast(nn.Module):
    def forward(self, x):
        return x.permute(0, 2, 3, 1).flatten(1)


def flat(model):
    return torch.cat([(p.permute(0, 2, 3, 1) if p.ndim == 4 else p).flatten() for p in model.parameters()]).detach()


@pytest.mark.parametrize(
    ("name", "image", "layout"),
    [
        ("shallow", (28, 28, 1), ([1, 8, 16], [1, 1], [784, 64])),
        ("shallow", (32, 32, 3), ([3, 16, 32, 32], [1, 1, 1], [512, 128])),
        ("deep", (32, 32, 3), ([3, 64, 64, 64, 64, 64], [1, 1, 0, 0, 1], [1024, 256, 128])),
        ("dense-100", (28, 28, 1), ([], [], [784, 100, 100, 100])),
        ("dense-200", (28, 28, 1), ([], [], [784, 200, 200, 200])),
    ],
)
def test_architectures(name, image, layout):
    torch.manual_seed(0)
    model, network, pixels = modules(*layout), Network.of(name, image), torch.randint(256, (3, *image)).byte()
    inputs = pixels.permute(0, 3, 1, 2) / 255
    torch.testing.assert_close(network(flat(model), pixels), (model(inputs), model[:-1](inputs)))
    assert network.initial_weights(8, np.random.default_rng(0)).std() == pytest.approx(
        8 * flat(model).std().item(), rel=0.02
    )


@pytest.mark.parametrize("name", ["grid", "grokking"])
def test_a_stretch_of_full_batches_matches_a_plain_loop(data, name):
    torch.manual_seed(0)
    images, is_sgd = load_images(data), name == "grid"
    model = modules([1, 8, 16], [1, 1], [16, 64]) if is_sgd else modules([], [], [16, 100, 100, 100])
    settings = settings_of(name, False, {} if is_sgd else {"network": "dense-100", "weight_decay": 5})
    rate = 0.1 if is_sgd else 1e-4
    task = Task(settings, rate, 300, 1, 0, "cpu", data, "", Path(), 60)
    optimizer = (torch.optim.SGD if is_sgd else torch.optim.AdamW)(
        model.parameters(), rate, weight_decay=settings.weight_decay
    )
    x, y = torch.tensor(images.train.pixels).permute(0, 3, 1, 2) / 255, torch.tensor(images.train.labels).long()

    def loss(rows=slice(None)):
        if is_sgd:
            return nn.functional.cross_entropy(model(x[rows]), y[rows])
        return (model(x) - nn.functional.one_hot(y)).square().mean()

    with settings_restored(), Trainer.started(task, images) as trainer:
        state = trainer.state()
        state.arrays[0] = start = flat(model).numpy()
        trainer.restore(state)
        trainer.advance()
        for _ in range(50):
            optimizer.zero_grad()
            loss().backward()
            optimizer.step()
        end = trainer.snapshots()[-1]
        assert np.linalg.norm(end - flat(model).numpy()) < 0.01 * np.linalg.norm(end - start)
        accuracy = (model(x).argmax(1) == y).float().mean().item()
        for copies in (1, 70):  # shared out between many points, every image still counts the same
            scores = trainer.scores(np.tile(flat(model), (copies, 1)))
            assert (scores["train_loss"], scores["train_accuracy"]) == pytest.approx((loss().item(), accuracy), 1e-5)
        if is_sgd:
            assert trainer.probe_losses()[-1] == pytest.approx(loss(slice(256)).item(), rel=1e-4)


@pytest.mark.parametrize(("count", "size"), [(12, 3), (6, 4)])
def test_every_batch_is_as_likely(count, size):
    rng = np.random.default_rng(0)
    batches = np.sort(np.vstack([draw_batches(count, size, rng) for _ in range(200)]))
    distinct, times = np.unique(batches, axis=0, return_counts=True)
    assert (np.diff(batches).min(), len(distinct)) == (1, math.comb(count, size))
    assert chisquare(times).pvalue > 0.01


def test_windows_slide_from_the_start_to_the_end():
    assert window_ends(settings_of("window", False, {}))[:3] == [1000, 1500, 2000]
    assert window_ends(settings_of("grokking", True, {"steps": 20_000, "windows": 3})) == [200, 2000, 20_000]
    assert window_ends(settings_of("window", True, {"windows": 1})) == [5000]


@pytest.mark.parametrize("name", FULL)
def test_quick_is_a_smaller_size_of_the_same_network(name):
    quick, full = settings_of(name, True, {}), FULL[name]
    assert (quick.network, quick.optimizer) == (full.network, full.optimizer)
    assert all(getattr(quick, key, 0) <= getattr(full, key, 0) / 5 for key in ("steps", "most_warmup", "collection"))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"repeat": 2}, "Did you mean 'repeats'"),
        ({"repeats": 0}, "positive whole number"),
        ({"repeats": 1.5}, "whole"),
        ({"repeats": True}, "whole"),
        ({"repeats": 10**400}, "at most"),
        ({"repeats": 10**6}, "limit of 10,000"),
        ({"step_sizes": [0.1, float("nan")]}, "positive number"),
        ({"step_sizes": [0.1, 0.1]}, "each once"),
        ({"batch_sizes": []}, "one or more"),
        ({"network": "vgg"}, "one of shallow"),
        ({"paths": "yes"}, "true or false"),
        ({"collection": 1001}, "multiple of 50"),
        ({"collection": 100}, "5 times least_points"),
        ({"most_warmup": 100}, "geweke_window must lie"),
        ({"least_points": 5}, "100 <= least_points"),
    ],
)
def test_bad_settings(changes, words):
    with pytest.raises(BoundcheckError, match=words):
        settings_of("grid", False, changes)
