"""The thesis's networks, as functions of one flat vector of weights."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from boundcheck.errors import BoundcheckError
from boundcheck.experiments.images import CLASSES
from boundcheck.experiments.settings import Architecture


@dataclass(frozen=True)
class Network:
    """Convolutions of 3 by 3 with padding, and then dense layers, with ReLU after all but the last."""

    shapes: tuple[tuple[int, ...], ...]  # a layer's weights, then its biases, and so on
    pools: frozenset[int]  # the layers that 2 by 2 max pooling follows

    @classmethod
    def of(cls, name: Architecture, image: tuple[int, ...]) -> "Network":
        rows, columns, inputs = image
        filters, widths = {
            "shallow": ((8, 16), (64,)) if inputs == 1 else ((16, 32, 32), (128,)),
            "deep": ((64,) * 5, (256, 128)),
            "dense-100": ((), (100,) * 3),
            "dense-200": ((), (200,) * 3),
        }[name]
        pools = frozenset({0, 1, len(filters) - 1} if filters else ())
        shrink = 2 ** len(pools)
        if min(rows, columns) < shrink:
            raise BoundcheckError(f"the {name} network needs images of {shrink} by {shrink}, not {rows} by {columns}")
        shapes: list[tuple[int, ...]] = []
        for count in filters:
            shapes += [(count, 3, 3, inputs), (count,)]
            inputs = count
        inputs *= (rows // shrink) * (columns // shrink)
        for count in (*widths, CLASSES):
            shapes += [(count, inputs), (count,)]
            inputs = count
        return cls(tuple(shapes), pools)

    @property
    def sizes(self) -> list[int]:
        return [math.prod(shape) for shape in self.shapes]

    def initial_weights(self, scale: float, rng: np.random.Generator) -> NDArray[np.float32]:
        """PyTorch's default law, drawn from a generator that no other run shares."""
        limits = np.repeat([scale / math.sqrt(math.prod(shape[1:])) for shape in self.shapes[::2]], 2)
        return np.array(np.repeat(limits, self.sizes) * rng.uniform(-1, 1, sum(self.sizes)), np.float32)

    def __call__(self, weights: torch.Tensor, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The scores of the classes, and the last hidden layer. Colours lie last in memory, where pooling is fast."""
        parts = [part.view(shape) for part, shape in zip(torch.split(weights, self.sizes), self.shapes, strict=True)]
        x = pixels / 255
        for layer, (matrix, biases) in enumerate(zip(parts[:-2:2], parts[1:-2:2], strict=True)):
            if matrix.ndim == 4:
                x = functional.conv2d(x.permute(0, 3, 1, 2), matrix.permute(0, 3, 1, 2), biases, padding=1)
                x = (functional.max_pool2d(x, 2) if layer in self.pools else x).permute(0, 2, 3, 1)
            else:
                x = functional.linear(x.flatten(1), matrix, biases)
            x = x.relu()
        return functional.linear(x, *parts[-2:]), x
