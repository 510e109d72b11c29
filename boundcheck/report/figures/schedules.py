"""The region of (gamma, sigma) that the convergence theorems admit, and the runs."""

from fractions import Fraction

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.decaying_steps.conditions import for_iterates, for_values
from boundcheck.decaying_steps.runs import Runs
from boundcheck.decaying_steps.schedule import ScheduleReport
from boundcheck.report.figures.canvas import BLUE, GREY, RED, SKY, panels


def picture(found: ScheduleReport) -> Figure:
    figure, axes = panels(3 if found.runs else 1, columns=3)
    _region(axes[0], *(float(Fraction(found.given[name])) for name in ("gamma", "sigma", "p")))
    if found.runs:
        _runs(axes[1], axes[2], found.runs)
    return figure


def _region(axes: Axes, gamma: float, sigma: float, p: float) -> None:
    """Drawn from the same thresholds that `schedule` reports."""
    sigmas, one = np.linspace(min(-1, sigma - 0.2), max(0.75, sigma + 0.2), 400), Enclosure.of(1)
    for criterion, colour, label in ((for_values, SKY, "F converges"), (for_iterates, BLUE, "the iterate too")):
        floors = (criterion(one, Enclosure.of(each), Enclosure.of(p)).gamma_above for each in sigmas.tolist())
        lefts = [floor.value if floor else 1 for floor in floors]
        axes.fill_betweenx(sigmas, lefts, 1, color=colour, linewidth=0, alpha=0.7, label=label)
    axes.axvline(0.5, color=GREY, linestyle=":", label="Robbins-Monro: 1/2 < γ ≤ 1")
    axes.plot(gamma, sigma, "o", color=RED, markeredgecolor="white", label="this schedule")
    axes.set(xlim=(min(0, gamma - 0.1), max(1.1, gamma + 0.1)), ylim=sigmas[[0, -1]])
    axes.set(xlabel="γ, in steps of size $k^{-γ}$", ylabel="σ, in noise of size $k^σ$")
    axes.set_title(f"Admissible schedules, for p = {p:.4g}")
    axes.legend(loc="upper left", fontsize="small")


def _runs(values: Axes, sizes: Axes, runs: Runs) -> None:
    def column(name: str) -> np.ndarray:
        return np.array([getattr(at, name) for at in runs.checkpoints], float)

    values.semilogx(column("k"), column("F"), "o-")
    values.set(xlabel="step k", ylabel="F", title=f"Median of {runs.chains - runs.diverged:,} chains (estimate)")
    curves = (
        ("gradient", "|∇F| at the iterate", runs.iterate_rate),
        ("averaged_gradient", "|∇F| at the average", runs.averaged_rate),
        ("movement", "distance moved since k/2", None),
    )
    for name, label, rate in curves:
        if (positive := column(name) > 0).any():
            slope = "" if rate is None else f", slope {-rate:.2f}"
            sizes.loglog(column("k")[positive], column(name)[positive], "o-", label=label + slope)
    sizes.set(xlabel="step k", title="Gradient and movement")
    if sizes.lines:
        sizes.legend(fontsize="small")
