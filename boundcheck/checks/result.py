"""What a check reports. Every field is plain data, and `as_dict` gives strict JSON."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.listing import Listing
from boundcheck.arithmetic.vector import Vector
from boundcheck.checks.infinite import with_infinity_named
from boundcheck.display import Displayed

Status = Literal["true", "false", "undecided", "assumed"]  # the last where there was nothing to check it on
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
    status: Status
    numbers: str = ""
    in_words: bool = False  # the text is no formula, and `numbers` says all that there is to say

    def __str__(self) -> str:
        if self.in_words:
            return self.numbers
        words = {"true": "is true", "false": "is false", "undecided": "cannot be established", "assumed": "is assumed"}
        return f"{self.text} {words[self.status]}" + (f": {self.numbers}" if self.numbers else "")


@dataclass(frozen=True)
class Coverage:
    """How far `holds` was shown. A field is empty where the claim was shown for all that the user left open.

    Attributes:
        last_step: the claim was shown up to this k only.
        step_count: it was shown at only so many of the steps up to `last_step`.
        parameters: for each free parameter whose range was not shown as a whole, at how many values it was.
        starts: it was shown from only so many starts of the second chain.
    """

    last_step: int | None = None
    step_count: int | None = None
    parameters: dict[str, int] = field(default_factory=dict)
    starts: int | None = None

    @property
    def is_complete(self) -> bool:
        return self == Coverage()

    @staticmethod
    def of_all(parts: Sequence[Coverage]) -> Coverage:
        """What is shown for each of several problems."""
        limited = (each for each in parts if each.last_step is not None)
        least = min(limited, key=lambda each: each.step_count or each.last_step or 0, default=Coverage())
        on_grid = min((each for each in parts if each.step_count), key=lambda each: each.last_step or 0, default=None)
        steps = on_grid or least
        parameters = dict[str, int]()
        for each in parts:
            parameters |= {name: min(count, parameters.get(name, count)) for name, count in each.parameters.items()}
        starts = min((each.starts for each in parts if each.starts is not None), default=None)
        return Coverage(steps.last_step, steps.step_count, parameters, starts)

    def __str__(self) -> str:
        parts = [f"{count} values of {name}" if count > 1 else f"one {name}" for name, count in self.parameters.items()]
        if self.last_step is not None:
            some = "" if self.step_count is None else f"{self.step_count} values of "
            is_round = self.last_step >= 10**7 and int(float(f"{self.last_step:.1e}")) == self.last_step
            parts.insert(0, f"{some}k ≤ {self.last_step:{'.2g' if is_round else 'd'}}")
        if self.starts is not None:
            parts.append(f"{self.starts} starts" if self.starts > 1 else "one start")
        return ", ".join(parts)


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
        fields = asdict(self, dict_factory=with_infinity_named)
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
    coverage: Coverage | None = None  # of a verdict that holds
    tied: bool = False  # it is not refuted only because the two sides agree to within their exact limits

    @property
    def qualifiers(self) -> list[str]:
        """What must be said in one breath with the verdict."""
        flags = [flag for flag, is_set in (("tied", self.tied), ("vacuous", self.vacuous)) if is_set]
        return flags if self.coverage is None or self.coverage.is_complete else [str(self.coverage), *flags]

    def as_dict(self) -> dict[str, Any]:
        fields = super().as_dict()
        if self.coverage is not None:
            fields["coverage"] |= {"complete": self.coverage.is_complete, "text": str(self.coverage)}
        return fields


def severity(result: Result) -> tuple[int, float]:
    return SEVERITY.index(result.verdict), result.ratio or 0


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
