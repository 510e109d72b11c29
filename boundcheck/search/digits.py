"""Problems in numbers that are short enough to read."""

import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np

from boundcheck.errors import BoundcheckError
from boundcheck.problems.files import problem_text
from boundcheck.problems.problem import Problem

_FRACTION = re.compile(r"(?<![\d.^/])\d+/\d+(?![\d.^])")
_LONG = re.compile(r"[\d/]{9}")


def is_long(problem: Problem) -> bool:
    return bool(_LONG.search(problem_text(problem)))


def shorter_problems(problem: Problem) -> Iterator[Problem]:
    """With its long numbers cut to a few digits, and then to more.

    Each comes also with a slightly shorter step and more curvature, since a tight problem lies on the edge of such
    hypotheses as `eta <= 1/L` and `min(beta_i) >= 0`.
    """
    for digits in (3, 5, 8):
        for inward in (False, True):
            settings = dict(problem.settings)
            if inward and isinstance(settings["eta"], Fraction):
                settings["eta"] *= 1 - Fraction(1, 10 ** (digits - 1))
            if inward and "hessians" in settings and problem.d > 1:
                hessians = np.array(settings["hessians"], dtype=object)
                unit = np.abs(hessians).max(axis=(1, 2), keepdims=True) / 10 ** (digits - 1)
                settings["hessians"] = (hessians + unit * np.eye(problem.d, dtype=int)).tolist()
            with suppress(BoundcheckError):
                shorter = problem.replace(**{key: cut(value, digits) for key, value in settings.items()})
                yield shorter


def cut(value: Any, digits: int) -> Any:
    """Each long number in a setting, as a decimal with so many digits."""
    if isinstance(value, dict):
        return {key: cut(entry, digits) for key, entry in value.items()}
    if isinstance(value, list):
        return [cut(entry, digits) for entry in value]
    if isinstance(value, str):
        return _FRACTION.sub(lambda match: str(cut(Fraction(match[0]), digits)), value)
    if isinstance(value, Fraction | float) and _LONG.search(str(value)):
        return float(f"{float(value):.{digits}g}")
    return value
