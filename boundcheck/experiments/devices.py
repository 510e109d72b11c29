"""Where a run computes, and how many short kernels become one launch on a GPU."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from boundcheck.errors import BoundcheckError

_ONE_CAPTURE_AT_A_TIME = threading.Lock()
_of_thread = threading.local()


def check_device(name: str) -> None:
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0].partition(". ")[0]
        raise BoundcheckError(f"PyTorch {torch.__version__} cannot use the device {name!r}: {reason}") from None


@contextmanager
def working_on(device: torch.device) -> Iterator[None]:
    """The same numbers whatever else runs: one CPU thread, repeatable convolutions, and a GPU stream to itself."""
    torch.set_num_threads(1)
    torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = True, False
    stream = None
    if device.type == "cuda":
        streams = vars(_of_thread)
        stream = streams[str(device)] = streams.get(str(device)) or torch.cuda.Stream(device)
    with torch.cuda.stream(stream), torch.autograd.set_multithreading_enabled(False):
        yield


@contextmanager
def settings_restored() -> Iterator[None]:
    """`working_on` changes settings of the whole process, and cannot undo that while other runs go on."""
    cudnn = torch.backends.cudnn
    threads, deterministic, benchmark = torch.get_num_threads(), cudnn.deterministic, cudnn.benchmark
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        cudnn.deterministic, cudnn.benchmark = deterministic, benchmark


@contextmanager
def replayed(action: Callable[[], None], device: torch.device) -> Iterator[Callable[[], None]]:
    """On CUDA the action's kernels are captured once, as a graph: launching them takes longer than running them."""
    if device.type != "cuda":
        yield action
        return
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream(device)
    with _ONE_CAPTURE_AT_A_TIME, torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        action()
    try:
        yield graph.replay
    finally:
        stream.synchronize()
        with _ONE_CAPTURE_AT_A_TIME:
            graph.reset()
            del graph
