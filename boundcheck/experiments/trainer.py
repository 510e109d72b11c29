"""One network under SGD or AdamW. Its future depends only on its state, so it can stop and go on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from boundcheck.experiments.devices import replayed, working_on
from boundcheck.experiments.images import CLASSES, Images, Split
from boundcheck.experiments.networks import Network
from boundcheck.experiments.settings import SNAPSHOT_EVERY, STRETCH, StationarySettings
from boundcheck.experiments.task import Task

Singles = NDArray[np.float32]

PROBE_IMAGES = 256
IMAGES_AT_ONCE = 1000
PASSES = 10  # a cloud's scores see each image about this many times


@dataclass(frozen=True)
class TrainerState:
    step: int
    arrays: list[Singles]  # the weights, and then what the optimizer keeps


class Trainer:
    def __init__(self, task: Task, images: Images) -> None:
        self.task, self.settings, self.device = task, task.settings, torch.device(task.device)
        self.network = Network.of(self.settings.network, images.train.pixels.shape[1:])
        self.train, self.test = self._on_device(images.train), self._on_device(images.test)
        self.step = 0
        start = self.network.initial_weights(self.settings.init_scale, task.rng("weights"))
        self._weights = torch.tensor(start, device=self.device, requires_grad=True)
        self._optimizer = self._new_optimizer()

        # A stretch of steps reads and writes these three and nothing else, so that a graph can replay it.
        self._probes = isinstance(self.settings, StationarySettings)
        self._every = SNAPSHOT_EVERY if self._probes else 1
        self._batches = torch.zeros((STRETCH, task.batch_size), dtype=torch.int64, device=self.device)
        self._snapshots = torch.zeros((STRETCH // self._every, len(start)), device=self.device)
        self._losses = torch.zeros(STRETCH // self._every, device=self.device)
        self._replay: Callable[[], None] = self._stretch

        self._stretch(self._every)  # a rehearsal makes the optimizer's state, which starts at 0, and loads the kernels
        self._tensors = [self._weights.detach(), *self._optimizer.state[self._weights].values()]
        self.restore(TrainerState(0, [start, *(np.zeros(tensor.shape, np.float32) for tensor in self._tensors[1:])]))

    @classmethod
    @contextmanager
    def started(cls, task: Task, images: Images) -> Iterator["Trainer"]:
        with working_on(torch.device(task.device)):
            trainer = cls(task, images)
            with replayed(trainer._stretch, trainer.device) as trainer._replay:
                try:
                    yield trainer
                finally:
                    del trainer._replay

    def advance(self) -> None:
        """Take a stretch of steps."""
        batches = draw_batches(len(self.train[1]), self.task.batch_size, self.task.rng("batches", self.step))
        self._batches.copy_(torch.from_numpy(batches))
        self._replay()
        self.step += STRETCH

    def snapshots(self, rows: slice = slice(None)) -> Singles:
        """The weights during the last stretch: after every fifth step for a stationary run, or else after each."""
        return _copied(self._snapshots[rows])

    def probe_losses(self) -> Singles:
        """The loss of those snapshots on a fixed part of the training set. A batch's loss would be mostly noise."""
        return _copied(self._losses)

    def state(self) -> TrainerState:
        return TrainerState(self.step, [_copied(tensor) for tensor in self._tensors])

    def restore(self, state: TrainerState) -> None:
        self.step = state.step
        for tensor, array in zip(self._tensors, state.arrays, strict=True):
            tensor.copy_(torch.tensor(array))

    def scores(self, cloud: Singles) -> dict[str, float]:
        """Mean losses and accuracies over a cloud of weights, whose points share the images out between them."""
        found: dict[str, float] = {}
        for name, (pixels, labels) in {"train": self.train, "test": self.test}.items():
            shares, sums, seen = max(1, min(len(cloud) // PASSES, len(labels))), [], 0
            for row, point in enumerate(cloud):
                weights, share = torch.tensor(point, device=self.device), slice(row % shares, None, shares)
                for x, y in zip(_in_parts(pixels[share]), _in_parts(labels[share]), strict=True):
                    output = self.network(weights, x)[0]
                    sums.append(torch.stack([self._loss(output, y) * len(y), (output.argmax(1) == y).sum()]))
                    seen += len(y)
            loss, accuracy = _copied(torch.stack(sums)).sum(axis=0, dtype=np.float64) / seen
            found |= {f"{name}_loss": float(loss), f"{name}_accuracy": float(accuracy)}
        return found

    def representations(self, count: int) -> Singles:
        """The last hidden layer on test images."""
        parts = _in_parts(self.test[0][:count])
        return _copied(torch.cat([self.network(self._weights.detach(), x)[1] for x in parts]))

    def _stretch(self, steps: int = STRETCH) -> None:
        pixels, labels = self.train
        for step, rows in enumerate(self._batches[:steps], start=1):
            output = self.network(self._weights, pixels.index_select(0, rows))[0]
            (self._weights.grad,) = torch.autograd.grad(self._loss(output, labels[rows]), self._weights)
            self._optimizer.step()
            if step % self._every == 0:
                row, weights = step // self._every - 1, self._weights.detach()
                self._snapshots[row] = weights
                if self._probes:
                    output = self.network(weights, pixels[:PROBE_IMAGES])[0]
                    self._losses[row] = self._loss(output, labels[:PROBE_IMAGES])

    def _loss(self, output: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        if self.settings.loss == "cross-entropy":
            return functional.cross_entropy(output, labels)
        return functional.mse_loss(output, (labels[:, None] == torch.arange(CLASSES, device=self.device)).float())

    def _new_optimizer(self) -> torch.optim.Optimizer:
        weights, rate, decay = [self._weights], self.task.step_size, self.settings.weight_decay
        if self.settings.optimizer == "sgd":
            return torch.optim.SGD(weights, rate, weight_decay=decay, foreach=False)
        is_cuda = self.device.type == "cuda"
        return torch.optim.AdamW(weights, rate, weight_decay=decay, fused=True, capturable=is_cuda)

    def _on_device(self, split: Split) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.tensor(split.pixels, device=self.device), torch.tensor(split.labels, device=self.device).long()


def draw_batches(count: int, size: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """A stretch of them, each drawn afresh and without replacement, as in the thesis's Markov chain."""
    if 4 * size > count:
        return rng.permuted(np.tile(np.arange(count), (STRETCH, 1)), axis=1)[:, :size]
    batches = rng.integers(count, size=(STRETCH, size))
    while True:  # drawing the repeats again treats all images alike, so every set of them is as likely
        batches.sort()
        repeats = batches[:, 1:] == batches[:, :-1]
        if not repeats.any():
            return batches
        batches[:, 1:][repeats] = rng.integers(count, size=repeats.sum())


def _in_parts(images: torch.Tensor) -> tuple[torch.Tensor, ...]:
    return tuple(torch.split(images, IMAGES_AT_ONCE))


def _copied(tensor: torch.Tensor) -> Singles:
    copy: Singles = tensor.to("cpu", copy=True).numpy()
    return copy
