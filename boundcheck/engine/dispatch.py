"""Which kernel runs a problem, and roughly what a step costs. Each file in `families/` answers for its own family."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from weakref import WeakKeyDictionary

from boundcheck.engine import families
from boundcheck.engine.draws import SMALL_BATCH
from boundcheck.engine.kernel import Kernel, KernelFamily, round_up
from boundcheck.problems.gradients import Gradients

WORTH_COMPILING = 1e9  # nanoseconds, by step_cost; about what compiling takes

# For a width and a way to prepare: the kernel, and the nanoseconds of work that it has been given.
_KERNELS: WeakKeyDictionary[Gradients, dict[tuple[int, object], tuple[Kernel, float]]] = WeakKeyDictionary()
_COSTS: WeakKeyDictionary[Gradients, float] = WeakKeyDictionary()


@cache
def _families() -> dict[type[Gradients], KernelFamily[Gradients]]:
    modules = [import_module(f"{families.__name__}.{file.name}") for file in iter_modules(families.__path__)]
    return {module.FAMILY.gradients: module.FAMILY for module in modules}


def kernel_for(gradients: Gradients, chains: int, batch: int = 1, tangent: bool = False, cost: float = 0) -> Kernel:
    """Prepared once, and kept as long as `gradients` lives. `cost` is that of one chain in the work ahead."""
    family = _families()[type(gradients)]
    width = family.width(gradients, chains, batch)
    prepare = family.prepare_with_tangent if tangent and family.prepare_with_tangent else family.prepare
    known = _KERNELS.setdefault(gradients, {})
    kernel, spent = known.get((width, prepare)) or (prepare(gradients, width), 0)
    spent += cost * round_up(chains, width)
    if kernel.faster and spent >= WORTH_COMPILING:
        kernel = kernel.faster()
    known[width, prepare] = kernel, spent
    return kernel


def step_cost(gradients: Gradients, batch: int) -> float:
    """The rough nanoseconds that one step of one chain takes on one core. It is a formula, never a timing."""
    if gradients not in _COSTS:
        _COSTS[gradients] = _families()[type(gradients)].cost(gradients)
    drawing = 0.3 if batch <= SMALL_BATCH else 4
    return batch * (_COSTS[gradients] + drawing)
