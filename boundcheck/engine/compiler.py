"""How the engine's functions are compiled and cached."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TypeVar, cast

import numba
from numba.extending import register_jitable

from boundcheck.engine.cache import CheckedCache
from boundcheck.engine.interrupts import between_passes
from boundcheck.engine.simd import NumbaObject

Function = TypeVar("Function", bound=Callable[..., object])

# Kernels allocate nothing, so they can do without Numba's reference counts, which are atomic.
_OPTIONS: dict[str, NumbaObject] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_IN_USE: list[object] = []  # keeps code alive once its address is out


def inlined(function: Function) -> Function:
    """A function that kernels may call, merged into its callers so that vectors stay in registers."""
    callee: Function = register_jitable(forceinline=True, **_OPTIONS)(function)
    return callee


def entry_point(function: Function, name: str, **options: NumbaObject) -> Function:
    """A kernel that Python may call. It releases the GIL, and is cached on disk under `name`."""
    # Numba names its files after the function, and would miss an edit to a callee in another file.
    function.__qualname__ = f"{name}_{_source_digest()}"
    dispatcher: NumbaObject = numba.njit(nogil=True, **_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # no cache folder is writable
        dispatcher._cache = CheckedCache(function)
    return cast("Function", dispatcher)


def machine_code(function: Callable[..., object], name: str, signature: tuple[NumbaObject, ...]) -> int:
    """The address of a function that only compiled code calls."""
    dispatcher: NumbaObject = entry_point(function, name, no_cpython_wrapper=True)
    with between_passes():
        dispatcher.compile(signature)
    result = dispatcher.overloads[signature]
    _IN_USE.append(result)
    address: int = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
    return address


@cache
def _source_digest() -> str:
    """Of every file in the engine."""
    paths = sorted(Path(__file__).parent.rglob("*.py"))
    return sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]
