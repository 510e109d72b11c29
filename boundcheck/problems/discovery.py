"""Finding the families that a folder defines, so that adding one needs no edit to a list."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any


def kinds_in(package: str, base: type) -> dict[str, Any]:
    """The subclasses of `base` in the package's modules that set a `kind`, by that kind, in the order of the files."""
    modules = (import_module(each.name) for each in iter_modules(import_module(package).__path__, f"{package}."))
    classes = (each for module in modules for each in vars(module).values() if isinstance(each, type))
    return {vars(each)["kind"]: each for each in classes if issubclass(each, base) and "kind" in vars(each)}
