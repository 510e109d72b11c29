"""What saved results and pages record beside the verdicts, so that both can be read and run again elsewhere."""

import json
import platform
from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal
from importlib.metadata import version
from typing import Any

from boundcheck.claims.catalogue import locate
from boundcheck.readers.settings import read_settings

_PACKAGES = ("boundcheck", "numpy", "scipy", "sympy", "numba", "python-flint")
_LONGEST_SETTING = 4000  # characters; a longer one is data, and is left to its file


def versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES} | {"Python": platform.python_version()}


def statements(claims: Iterable[Any]) -> dict[str, dict[str, Any]]:
    """The keys of these claims' files, by id. Two files with one id could not be told apart, and are left out."""
    files = list(dict.fromkeys(map(locate, claims)))
    ids = Counter(file.stem for file in files)
    tables = {file.stem: read_settings(file) for file in files if ids[file.stem] == 1}
    return {name: _plain({key: x for key, x in table.items() if key != "example"}) for name, table in tables.items()}


def brief_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    plain = _plain(settings)
    return {key: value for key, value in plain.items() if len(json.dumps(value)) <= _LONGEST_SETTING}


def _plain(table: Mapping[str, Any]) -> dict[str, Any]:
    def written(value: Any) -> Any:
        """A decimal that a float would change is kept as a formula."""
        return float(value) if isinstance(value, Decimal) and Decimal(repr(float(value))) == value else str(value)

    return dict(json.loads(json.dumps(table, default=written)))
