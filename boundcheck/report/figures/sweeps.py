"""How tight each bound is across a sweep."""

from collections import defaultdict
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from boundcheck.report.figures.canvas import COLOURS, GREY, literal, panels
from boundcheck.report.sweeps import applied, title_of
from boundcheck.sweeps.sweep import Sweep
from boundcheck.sweeps.table import Row

_MARKS = {"holds": ("o", True), "not-refuted": ("o", False), "violated": ("X", True)}
_MOST_LABELS = 8


def tightness(found: Sweep) -> Figure:
    """A panel for each claim: measured over bound, against the first key, with a line for each value of the others."""
    by_claim = defaultdict[str, list[Row]](list)
    for row in applied(found):
        by_claim[title_of(row)].append(row)
    figure, made = panels(max(1, len(by_claim)), columns=2 if len(by_claim) <= 4 else 3)
    for axes, (title, rows) in zip(made, by_claim.items(), strict=False):
        _panel(axes, rows, found.keys)
        axes.set(title=literal(title), xlabel=found.keys[0], ylabel="measured / bound")
    figure.supxlabel(
        "filled: holds    pale: holds on a range    open: not refuted\n"
        "cross: violated    tick: not applicable    bars: limits",
        fontsize=9,
        color=GREY,
    )
    return figure


def _panel(axes: Axes, rows: list[Row], keys: list[str]) -> None:
    values = list(dict.fromkeys(row.settings[keys[0]] for row in rows))
    numbers = [value for value in values if not isinstance(value, str)]
    numeric = numbers == values
    place = {value: value if numeric else number for number, value in enumerate(values)}
    lines = defaultdict[str, list[Row]](list)
    for row in sorted(rows, key=lambda row: place[row.settings[keys[0]]]):
        lines[", ".join(f"{key} = {row.settings[key]}" for key in keys[1:])].append(row)
    ratios = [row.ratio for row in rows if row.ratio is not None]
    axes.set_yscale("log" if ratios and min(ratios) > 0 and min(ratios) < 0.1 else "linear")
    for (name, line), colour in zip(lines.items(), cycle(COLOURS), strict=False):
        x = np.array([place[row.settings[keys[0]]] for row in line], dtype=float)
        y = np.array([row.ratio for row in line], dtype=float)
        axes.plot(x, y, color=colour, linewidth=1.2, label=literal(name))
        for at, row in zip(x, line, strict=True):
            _mark(axes, at, row, colour)
    axes.axhline(1, color=GREY, linewidth=0.8, linestyle="--")
    if numeric and min(numbers) > 0 and max(numbers) >= 10 * min(numbers):
        axes.set_xscale("log")
    elif not numeric:
        axes.set_xticks(range(len(values)), [literal(str(value)) for value in values])
    if keys[1:] and len(lines) <= _MOST_LABELS:
        axes.legend(frameon=False, fontsize=8)


def _mark(axes: Axes, x: float, row: Row, colour: str) -> None:
    """A verdict that has no ratio stands on the panel's upper edge, and a point that is not applicable on its lower."""
    if row.ratio is None or row.bound is None:
        marker, height = ("|", 0.02) if row.verdict == "not-applicable" else (_MARKS[row.verdict][0], 1)
        edge = axes.get_xaxis_transform()
        axes.plot(x, height, marker, color=GREY if marker == "|" else colour, transform=edge, clip_on=False, alpha=0.6)
        return
    marker, filled = _MARKS[row.verdict]
    axes.plot(
        x,
        row.ratio,
        marker,
        color=colour,
        markerfacecolor=to_rgba(colour, 0.35 if row.coverage else 1) if filled else "white",
        markersize=8 if marker == "X" else 5,
    )
    if row.low is not None and row.high is not None:
        axes.vlines(x, row.low / row.bound, row.high / row.bound, color=colour, linewidth=0.8, alpha=0.6)
