"""Measured against bound: over k, over the step size, and claim by claim. What was not computed is not drawn."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from boundcheck.checks.curves import Curve, Traced
from boundcheck.checks.result import Estimate, Result
from boundcheck.report.figures.canvas import BLUE, GREEN, GREY, ORANGE, RED, literal
from boundcheck.report.numbers import label, short

_X_LABELS = {"k": "step k", "eta": "step size η", "factor": "factor on the step sizes"}
_COLOURS = {"holds": GREEN, "violated": RED, "not-refuted": ORANGE, "not-applicable": GREY}
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_FEW = 16  # marks, which get a bar each and no band between them
_EXTREME = 1e100  # Matplotlib's scales overflow far beyond it


def picture(traced: Sequence[Traced]) -> Figure:
    """Every ratio, and under them each curve."""
    curves = [(each.result, curve) for each in traced for curve in each.curves]
    columns = max(1, min(len(curves), 3))
    heights = [1.1 + 0.26 * len(traced)] + [3.4] * -(-len(curves) // columns)
    figure = Figure(figsize=(max(7.0, 4.4 * columns), sum(heights)), dpi=150, layout="constrained")
    rows = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    _ratios(rows[0].add_subplot(), [each.result for each in traced])
    for number, (result, curve) in enumerate(curves):
        axes = rows[1 + number // columns].add_subplot(1, columns, 1 + number % columns)
        draw(axes, curve)
        axes.set_title(f"{_name(result)}: {result.verdict}", fontsize="medium")
        axes.legend(fontsize="small", framealpha=0.6)
    return figure


def _name(result: Result) -> str:
    return literal(label(result))


def _ratios(axes: Axes, results: Sequence[Result]) -> None:
    shown = {row: r.ratio for row, r in enumerate(results) if r.ratio and 1 / _EXTREME < r.ratio < _EXTREME}
    left, right = min([0.3, *shown.values()]) / 3, max([1, *shown.values()]) * 3
    for row, result in enumerate(results):
        colour, measured, bound = _COLOURS[result.verdict], result.measured, result.bound
        if row in shown:
            low = measured.low / bound.high if measured.low and bound.high else 0
            high = measured.high / bound.low if measured.high and bound.low and bound.low > 0 else math.inf
            axes.plot(np.clip([low, high], left, right), [row, row], color=colour, alpha=0.4, linewidth=4)
            axes.plot(shown[row], row, "o", color=colour)
        elif result.verdict != "not-applicable":
            words = f" measured {short(measured.value)}, bound {short(bound.value)}"
            axes.text(left, row, words, va="center", color=GREY, fontsize="small")
        verdict = literal(", ".join([result.verdict, *result.qualifiers]))
        axes.annotate(verdict, (1.01, row), xycoords=("axes fraction", "data"), va="center", color=colour)
    axes.axvline(1, color=GREY, linewidth=1)
    axes.set(xscale="log", xlim=(left, right), ylim=(len(results) - 0.4, -0.6), xlabel="measured / bound, with limits")
    axes.set_yticks(range(len(results)), [_name(result) for result in results])
    _decades(axes.xaxis, left, right)
    axes.spines[["top", "right"]].set_visible(False)


def draw(axes: Axes, curve: Curve) -> None:
    marks = curve.marks
    x, verdicts = np.array([mark.x for mark in marks], float), np.array([mark.verdict for mark in marks])
    applies = verdicts != "not-applicable"
    sides = {"measured": [mark.measured for mark in marks], "bound": [mark.bound for mark in marks]}
    floor, top = _scale(axes, [side[j] for side in sides.values() for j in np.flatnonzero(applies)])
    for (name, side), colour in zip(sides.items(), (BLUE, ORANGE), strict=True):
        value, low, high = np.array([[each.value, each.low, each.high] for each in side], float).T
        low, high = np.nan_to_num(low, nan=floor).clip(floor, top), np.nan_to_num(high, nan=top).clip(floor, top)
        under, over = value < floor, value > top
        value[under | over] = np.nan
        if len(marks) > _FEW:
            axes.fill_between(x, low, high, where=applies.tolist(), color=colour, alpha=0.18, linewidth=1.5)
        else:
            axes.vlines(x[applies], low[applies], high[applies], color=colour, alpha=0.3, linewidth=5)
        style, size = {"measured": (".-", 9), "bound": (".--", 5)}[name]  # both show where they coincide
        axes.plot(x, value, style, color=colour, markersize=size / (1 + (len(x) > _FEW)), linewidth=1.3, label=name)
        _on_edge(axes, x[under], 0, "v", colour, f"{name}, off the scale")
        _on_edge(axes, x[over], 1, "^", colour, f"{name}, off the scale")
    _on_edge(axes, x[verdicts == "violated"], 1, "x", RED, "violated")
    _across(axes, curve, x, applies.tolist())


def _on_edge(axes: Axes, x: np.ndarray, height: int, marker: str, colour: str, name: str) -> None:
    if len(x):
        edge = axes.get_xaxis_transform()
        axes.plot(x, [height] * len(x), marker, color=colour, markersize=5, label=name, transform=edge, clip_on=False)


def _across(axes: Axes, curve: Curve, x: np.ndarray, applies: list[bool]) -> None:
    """The horizontal axis. A stretch that is not applicable ends half way to the next mark."""
    is_wide = x[-1] > 20 * x[0] or curve.over != "k"
    axes.set(xscale="log" if is_wide else "linear", xlabel=_X_LABELS[curve.over])
    margin = (x[-1] / x[0]) ** 0.04
    inner = np.sqrt(x[1:] * x[:-1]) if is_wide else (x[1:] + x[:-1]) / 2
    edges = [x[0] / margin, *inner, x[-1] * margin] if is_wide else [x[0] - 0.5, *inner, x[-1] + 0.5]
    stretches = (list(run) for inside, run in groupby(range(len(x)), applies.__getitem__) if not inside)
    for number, run in enumerate(stretches):
        name = "" if number else "not applicable"
        axes.axvspan(edges[run[0]], edges[run[-1] + 1], color=GREY, alpha=0.2, linewidth=0, label=name)
    axes.axvline(curve.reported, color=GREY, linestyle=":", linewidth=1)
    axes.set_xlim(edges[0], edges[-1])
    _decades(axes.xaxis, edges[0], edges[-1]) if is_wide else axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.spines[["top", "right"]].set_visible(False)


def _scale(axes: Axes, estimates: Sequence[Estimate]) -> tuple[float, float]:
    """The vertical axis, fitted to the values. Limits far from them run off its edge."""
    known = [x for each in estimates for x in ([each.low, each.high] if each.value is None else [each.value])]
    numbers = [x for x in known if x is not None and abs(x) < _EXTREME] or [0.0]
    sizes = [abs(x) for x in numbers if abs(x) > 1 / _EXTREME]
    least, most = min(numbers), max(numbers)
    is_wide = bool(sizes) and max(sizes) > 30 * min(sizes)
    if is_wide and least >= 0:
        margin = (most / min(sizes)) ** 0.07
        floor, top = min(sizes) / margin, most * margin
        axes.set_yscale("log")
        _decades(axes.yaxis, floor, top)
    elif is_wide:
        floor, top = 2 * least, 2 * most if most > 0 else most / 2
        axes.set_yscale("symlog", linthresh=10 ** math.floor(math.log10(max(min(sizes), max(sizes) / 1e6))))
        axes.yaxis.set_major_formatter(FuncFormatter(_tick))
    else:
        margin = 0.08 * max(most - least, 0.01 * abs(most)) if sizes else 1
        floor, top = least - margin, most + margin
        axes.yaxis.set_major_locator(MaxNLocator(5))
        axes.yaxis.set_major_formatter(FuncFormatter(_tick))
    axes.set_ylim(floor, top)
    return floor, top


def _decades(axis: Axis, low: float, high: float) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 3) if high < 300 * low else (1,), numticks=7))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(_tick))


def _tick(number: float, _: int) -> str:
    """Without Matplotlib's mathematics, which is slow to set and is no text in an SVG."""
    if number == 0 or 1e-3 <= abs(number) < 1e5:
        return f"{number:.6g}".replace("-", "−")
    digits, _e, power = f"{abs(number):.3e}".partition("e")
    factor = "" if float(digits) == 1 else f"{float(digits):g}×"
    return f"{'−' if number < 0 else ''}{factor}10{str(int(power)).translate(_RAISED)}"
