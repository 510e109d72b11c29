"""A schedule of decaying steps, as text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import astuple
from typing import TYPE_CHECKING

from rich.console import RenderableType

from boundcheck.report.numbers import short
from boundcheck.report.terminal import indented, table, text

if TYPE_CHECKING:
    from boundcheck.decaying_steps.age import Age
    from boundcheck.decaying_steps.conditions import Criterion
    from boundcheck.decaying_steps.runs import Runs
    from boundcheck.decaying_steps.schedule import ScheduleReport

_TITLES = {
    "robbins_monro": "The Robbins-Monro conditions",
    "values_converge": "The conditions for F to converge, and its gradient to tend to 0,",
    "iterates_converge": "The conditions for the iterate to converge to a critical point",
}


def schedule(found: ScheduleReport) -> Iterator[RenderableType]:
    yield text("Steps C*k^-gamma and noise k^sigma, with " + ", ".join(f"{n} = {x}" for n, x in found.given.items()))
    for name, criterion in found.criteria.items():
        verdict = text("are met", "green") if criterion.is_met else text("are not met", "bold red")
        yield text(f"\n{_TITLES[name]} ") + verdict
        lines = [*(f"{condition}." for condition in criterion.conditions), _admissible(criterion)]
        if name != "robbins_monro":
            least = criterion.least_p
            need = f"p {'>=' if least.included else '>'} {least.text} is needed" if least else "no p will do"
            lines.append(f"With this gamma and sigma, {need}.")
        yield indented(text("\n".join(lines)))
    yield ""
    yield table(["age", "steps"], ([short(age.age), _steps(age)] for age in found.ages), ("age", "steps"))
    yield from _runs(found.runs) if found.runs else ()
    yield text("\n" + "\n".join(found.notes), "dim")


def _admissible(criterion: Criterion) -> str:
    floor = criterion.gamma_above
    return f"gamma may lie in ({floor.text}, 1]." if floor else "With this sigma and p, no gamma will do."


def _steps(age: Age) -> str:
    if age.log10_steps is None:
        return "never"
    return f"about 10^{age.log10_steps:.4g}" if age.steps is None else f"{age.steps:,}"


def _median(number: float | None) -> str:
    return "overflow" if number is None else short(number)


def _runs(runs: Runs) -> Iterator[RenderableType]:
    yield text(f"\nEstimates: medians of {runs.chains:,} chains", "bold")
    law = "Gaussian" if runs.noise_moments is None else f"with {runs.noise_moments:g} moments and no more"
    yield text(f"Noise of scale {runs.noise}, {law}, is added." if runs.noise else "The only noise is the batches'.")
    headings = ["k", "F", "|grad F|", "moved since k/2", "|grad F| at the average"]
    yield table(headings, ([f"{at.k:,}", *map(_median, astuple(at)[1:])] for at in runs.checkpoints), headings)
    if runs.ends:
        yield text("\nWhere they end: " + ", ".join(f"{kind} ({count:,})" for kind, count in runs.ends.items()) + ".")
    for where, rate in (("iterate", runs.iterate_rate), ("averaged iterate", runs.averaged_rate)):
        if rate is not None:
            yield text(f"At the {where}, |grad F| goes like k^{-rate:.2f}.")
