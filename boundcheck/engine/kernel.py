"""What a problem family hands to the driver."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boundcheck.engine.routines import Routine, pack
from boundcheck.engine.simd import LANES, Integers

TILE = 4 * LANES  # chains side by side; enough independent work to hide latencies and the cost of short loops


class Tile(NamedTuple):
    """A few chains that step together. Coordinate c of the chain in a lane lies at lane · lane_stride + columns[c]."""

    lanes: int
    lane_stride: int
    columns: Integers
    size: int  # of one array, with its padding; a multiple of LANES
    scratch: int = 0  # the floats that a step may overwrite
    indices: int = 0  # and the integers


@dataclass(frozen=True)
class Kernel:
    """A problem, ready to run.

    The routine `descend(packed data, batches, etas, w, tangent, scratch, indices)` takes the plain SGD steps `etas` on
    a tile, in place, and multiplies `tangent` by their Jacobians unless it is empty.
    """

    address: int  # of `descend`
    data: tuple[Any, ...]
    tile: Callable[[int], Tile]  # for a batch size
    separable: bool = False  # the Jacobians are diagonal, so each coordinate has an exponent of its own
    faster: "Callable[[], Kernel] | None" = None  # compiles a kernel for this problem alone, with the same results

    @cached_property
    def descend(self) -> Routine:
        return Routine(self.address, pack(self.data))


def round_up(count: int, multiple: int = LANES) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(*shape: int, dtype: Any = np.float64) -> NDArray[Any]:
    """Zeros of 8 bytes each that begin on a cache line, so that no vector straddles two."""
    spare = np.zeros(prod(shape) + LANES, dtype)
    skip = -spare.ctypes.data // 8 % LANES
    return spare[skip : skip + prod(shape)].reshape(shape)
