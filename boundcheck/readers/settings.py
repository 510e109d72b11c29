"""Problem and claim files, TOML or JSON, as plain dictionaries."""

import json
import tomllib
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from boundcheck.errors import BoundcheckError
from boundcheck.readers.files import read_start

MAX_BYTES = 4_000_000
MAX_DEPTH = 20
MAX_EXPONENT = 1000  # as a fraction, 1e999999999 would fill the memory


def read_settings(path: Path, *, is_json: bool = False) -> dict[str, Any]:
    """The file's top-level table. Floats are `Decimal`s, so that 0.1 is exactly 1/10."""
    content = read_start(path, MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise BoundcheckError(f"{path} is too large for a problem or a claim: the limit is {MAX_BYTES // 10**6} MB.")
    language = "JSON" if is_json or path.suffix.lower() == ".json" else "TOML"
    try:
        if language == "JSON":
            settings = json.loads(content, parse_float=_exact, parse_constant=_exact, object_pairs_hook=_table)
        else:
            settings = tomllib.loads(content.decode("utf-8-sig"), parse_float=_exact)
        _check_depth(settings, MAX_DEPTH)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BoundcheckError(f"{path} is not UTF-8 text (at line {line}). Save it as UTF-8.") from None
    except RecursionError:
        raise BoundcheckError(f"{path} is nested more than {MAX_DEPTH} levels deep.") from None
    except ValueError as error:
        raise BoundcheckError(f"{path} is not valid {language}: {error}.") from None
    except BoundcheckError as error:
        raise BoundcheckError(f"{path}: {error}") from None
    if not isinstance(settings, dict):
        raise BoundcheckError(f'{path} must hold one table of keys and values, such as {{"eta": 0.1}}.')
    return settings


def _exact(text: str) -> Decimal:
    try:
        number = Decimal(text)
    except InvalidOperation:
        number = Decimal("inf")
    if not number.is_finite() or abs(number.adjusted()) > MAX_EXPONENT:
        raise BoundcheckError(f"{text[:40]} is not a finite number with an exponent within ±{MAX_EXPONENT}.")
    return number


def _table(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = {}
    for key, value in pairs:
        if key in table:
            raise BoundcheckError(f"the key {key!r} is given twice.")
        table[key] = value
    return table


def _check_depth(value: object, levels: int) -> None:
    if isinstance(value, dict | list):
        if levels == 0:
            raise RecursionError
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, levels - 1)
