"""What a check reports. Every field is plain data, and `as_dict` gives strict JSON."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.listing import Listing
from boundcheck.arithmetic.vector import Vector
from boundcheck.writing import Displayed

SEVERITY = ("holds", "not-applicable", "not-refuted", "violated")


def finite(number: float | None) -> float | None:
    return number + 0.0 if number is not None and math.isfinite(number) else None


@dataclass(frozen=True)
class Estimate:
    """`low` and `high` enclose the number, and are None where unbounded. `value` is the best guess, if any."""

    value: float | None = None
    low: float | None = None
    high: float | None = None

    @staticmethod
    def of(enclosure: Enclosure, value: float | None = None) -> Estimate:
        low, high = enclosure.floats
        value = enclosure.estimate if value is None else min(max(value, low), high)
        return Estimate(finite(value), finite(low), finite(high))


@dataclass(frozen=True)
class Hypothesis:
    text: str
    status: str  # "true", "false", "undecided", or "assumed" where there was nothing to check it on
    numbers: str = ""

    def __str__(self) -> str:
        words = {"true": "is true", "false": "is false", "undecided": "cannot be established", "assumed": "is assumed"}
        return f"{self.text} {words[self.status]}" + (f": {self.numbers}" if self.numbers else "")


@dataclass(frozen=True)
class Named:
    name: str
    meaning: str
    value: Any  # see `plain_value`


@dataclass(frozen=True, kw_only=True)
class Reasoned:
    """What an answer rests on."""

    hypotheses: tuple[Hypothesis, ...] = ()
    names: tuple[Named, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def unmet(self) -> list[Hypothesis]:
        return [hypothesis for hypothesis in self.hypotheses if hypothesis.status in ("false", "undecided")]

    def as_dict(self) -> dict[str, Any]:
        fields = asdict(self)
        return {key: fields[key] for key in sorted(fields, key=lambda key: key in ("hypotheses", "names", "notes"))}


@dataclass(frozen=True)
class Result(Reasoned, Displayed):
    """One claim on one problem or absorbing set, at the step where it comes nearest to failing."""

    claim: str
    verdict: str
    evidence: str | None = None
    measured: Estimate = Estimate()
    bound: Estimate = Estimate()
    ratio: float | None = None
    vacuous: bool = False
    at: dict[str, Any] = field(default_factory=dict)


class Results(list[Result], Displayed):
    """A list, which Jupyter shows as one table."""


def plain_value(value: Enclosure | Listing | Vector, truth: bool = False) -> Any:
    """A number, a truth value or a list of them; `low` and `high` for what is known only within wide limits."""
    if isinstance(value, Vector):
        return [finite(coordinate) for coordinate in value.tolist()]
    if isinstance(value, Listing):
        entries = [plain_value(entry, truth) for entry in value.entries]
        return entries if value.count is None else entries[0]
    if truth:
        return None if value.integer is None else bool(value.integer)
    if value.integer is not None and abs(value.integer) <= 2**53:
        return value.integer
    estimate = Estimate.of(value)
    return {"low": estimate.low, "high": estimate.high} if estimate.value is None else estimate.value


def brief(value: Any) -> str:
    """A plain value in a few characters."""
    if isinstance(value, list):
        if len(value) <= 6:
            return "(" + ", ".join(map(brief, value)) + ")"
        numbers = [entry for entry in value if isinstance(entry, int | float)]
        return f"{len(value):,} values" + (f" from {brief(min(numbers))} to {brief(max(numbers))}" if numbers else "")
    if isinstance(value, dict):
        low, high = value["low"], value["high"]
        return f"[{'-inf' if low is None else brief(low)}, {'inf' if high is None else brief(high)}]"
    if value is None or isinstance(value, bool):
        return "unknown" if value is None else str(value).lower()
    return str(value) if isinstance(value, int) else f"{value:.6g}"
