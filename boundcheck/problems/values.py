"""A problem's settings, as typed in a file or passed from Python, turned into checked numbers."""

from decimal import Decimal
from fractions import Fraction
from numbers import Integral

import numpy as np

from boundcheck.arithmetic.arrays import Array, pack
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.errors import BoundcheckError, Unknown
from boundcheck.formula.evaluator import evaluate
from boundcheck.formula.parser import parse
from boundcheck.formula.sorts import NUMBER, Vocabulary

LARGEST = 1e100  # so that products of three stay within floating point
MOST_EXACT_ENTRIES = 20_000


def constant(value: object, key: str) -> Enclosure:
    """A number or a formula for one. The float 0.1 means 1/10."""
    if isinstance(value, Enclosure):
        return value
    if isinstance(value, bool | np.bool_) or not isinstance(
        value, str | Integral | float | np.floating | Decimal | Fraction
    ):
        raise BoundcheckError(f"{key} must be a number or a formula in quotes, not {_brief(value)}")
    if isinstance(value, Integral | Fraction):
        return Enclosure.of(value if isinstance(value, Fraction) else int(value))
    if not isinstance(value, str):
        decimal = Decimal(str(value))
        if not decimal.is_finite():
            raise BoundcheckError(f"{key} must be finite, not {value}")
        if abs(decimal.adjusted()) < 400:
            return Enclosure.of(decimal)
    formula = parse(str(value), Vocabulary(), key)
    if formula.sort != NUMBER:
        raise BoundcheckError(f"{key} must be a number, not a condition")
    try:
        result: Enclosure = evaluate(formula.tree)
    except Unknown as error:
        raise BoundcheckError(f"{key} = {formula.text} is undefined: {error}") from None
    if not result.is_bounded:
        raise BoundcheckError(f"{key} = {formula.text} is infinite or too large")
    return result


def number(value: object, key: str) -> Enclosure:
    """A constant that simulation can work with."""
    result = constant(value, key)
    if not abs(float(result)) <= LARGEST:
        raise BoundcheckError(f"{key} is too large: the limit is {LARGEST:g}")
    return result


def non_negative(value: object, key: str) -> Enclosure:
    result = number(value, key)
    if not result.low >= 0:
        raise BoundcheckError(f"{key} must not be negative, but is {value}")
    return result


def count(value: object, key: str, least: int = 1) -> int:
    whole = number(value, key).integer
    if whole is None or whole < least:
        raise BoundcheckError(f"{key} must be a whole number, at least {least}, but is {value}")
    return whole


def switch(value: object, key: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise BoundcheckError(f"{key} must be true or false, not {_brief(value)}")
    return bool(value)


def array(value: object, key: str) -> Array:
    """Nested lists, or an array, of numbers: exact unless one is irrational or they are very many."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.size > MOST_EXACT_ENTRIES:
        if not (np.abs(value) <= np.float64(LARGEST)).all():
            raise BoundcheckError(f"{key} must hold finite numbers, of size at most {LARGEST:g}")
        near = Intervals.around(value.astype(float), 0)
        return near.rearranged(lambda ends: np.where(value == 0, 0.0, ends))  # a 0 is exact
    try:
        table = np.array(value, dtype=object)
    except ValueError:
        table = None
    if table is not None and table.ndim > 3:
        raise BoundcheckError(f"{key} has lists within lists more than 3 deep")
    if table is None or any(isinstance(entry, list | tuple | np.ndarray) for entry in table.flat):
        raise BoundcheckError(f"{key} has rows of different lengths")
    if table.size == 0:
        raise BoundcheckError(f"{key} is empty")
    return pack([number(entry, key) for entry in table.flat]).reshape(*table.shape or (1,))


def _brief(value: object) -> str:
    text = str(value).lower() if isinstance(value, bool) else repr(value)
    return text if len(text) <= 40 else text[:37] + "..."
