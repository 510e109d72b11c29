"""How the engine's functions are compiled and cached."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from boundcheck.engine.cache import CheckedCache
from boundcheck.engine.interrupts import between_passes
from boundcheck.engine.lowering import RolledLoops

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without Numba's reference counts, which are atomic.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "pipeline_class": RolledLoops,
}
_IN_USE: list[Any] = []  # keeps code alive once its address is out


def inlined(function: Function) -> Function:
    """A function that kernels may call, merged into its callers so that vectors stay in registers."""
    callee: Function = register_jitable(forceinline=True, **_OPTIONS)(function)
    return callee


def entry_point(function: Function, name: str, **options: Any) -> Function:
    """A kernel that Python may call. It releases the GIL, and is cached on disk under `name`."""
    # Numba names its files after the function, and would miss an edit to a callee in another file.
    function.__qualname__ = f"{name}_{_source_digest()}"
    dispatcher = numba.njit(nogil=True, **_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # no cache folder is writable
        dispatcher._cache = CheckedCache(function)
    return cast("Function", dispatcher)


def machine_code(function: Callable[..., Any], name: str, signature: tuple[Any, ...]) -> int:
    """The address of a function that only compiled code calls."""
    dispatcher: Any = entry_point(function, name, no_cpython_wrapper=True)
    with between_passes():
        dispatcher.compile(signature)
    result = dispatcher.overloads[signature]
    _IN_USE.append(result)
    address: int = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
    return address


@cache
def _source_digest() -> str:
    """Of the files that hold compiled code, and of those in the engine that they import types or constants from."""
    folder = Path(__file__).parent
    texts = {path: path.read_bytes() for path in sorted(folder.rglob("*.py"))}
    imports = {path: re.findall(rb"^from boundcheck\.engine\.([\w.]+) ", text, re.M) for path, text in texts.items()}
    holders = {path for path, modules in imports.items() if b"compiler" in modules} | {Path(__file__)}
    imported = {folder / f"{module.decode().replace('.', '/')}.py" for path in holders for module in imports[path]}
    return sha256(b"".join(text for path, text in texts.items() if path in holders | imported)).hexdigest()[:12]
