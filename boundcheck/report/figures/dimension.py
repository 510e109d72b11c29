"""The log-log plots from which a dimension is read."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, StrMethodFormatter

from boundcheck.arithmetic.intervals import Floats
from boundcheck.report.dimension import rounded
from boundcheck.report.figures.canvas import BLUE, GREY, ORANGE, panels
from boundcheck.stats.dimension import DimensionEstimate
from boundcheck.stats.dimension.boxes import Boxes
from boundcheck.stats.dimension.report import DimensionReport


def picture(survey: DimensionReport) -> Figure:
    figure, axes = panels(2 if survey.boxes else 1)
    if survey.dimension.sizes:
        _draw_trees(axes[0], survey.dimension)
    else:
        axes[0].set_axis_off()
        axes[0].text(0.5, 0.5, "Dimension 0\nA finite set has no curve to fit.", ha="center", va="center", color=GREY)
    if survey.boxes:
        _draw_boxes(axes[1], survey.boxes)
    return figure


def _draw_trees(axes: Axes, found: DimensionEstimate) -> None:
    across, up = np.log(found.sizes), np.array(found.log_lengths)
    ends = [np.exp(up.mean() - (across - across.mean()) / value) for value in (found.low, found.high)]
    axes.fill_between(
        found.sizes,
        *ends,
        color=BLUE,
        alpha=0.15,
        lw=0,
        label=f"dimensions {rounded(found.low)} to {rounded(found.high)}",
    )
    _draw_fit(axes, found.sizes, up, found.slope, BLUE)
    axes.set(
        title=f"Spanning trees: dimension {rounded(found.value)}", xlabel="points in a tree", ylabel="typical edge"
    )


def _draw_boxes(axes: Axes, boxes: Boxes) -> None:
    _draw_fit(axes, boxes.divisions, np.log(boxes.counts), boxes.value, ORANGE)
    title = f"Box counting: dimension {rounded(boxes.value)}"
    axes.set(title=title, xlabel="boxes along the longest side", ylabel="boxes with a point")


def _draw_fit(axes: Axes, counts: Sequence[int], up: Floats, slope: float, colour: str) -> None:
    across = np.log(counts)
    axes.loglog(counts, np.exp(up.mean() + slope * (across - across.mean())), color=colour, label=f"slope {slope:.3g}")
    axes.loglog(counts, np.exp(up), "o", color=colour, markersize=5)
    axes.minorticks_off()
    if counts[-1] < 1e6:
        marked = counts[:: -(-len(counts) // 6)]
        axes.set_xticks(marked, [f"{count:,}" for count in marked])
    decades = np.ptp(up) / np.log(10)
    axes.yaxis.set_major_locator(
        MaxNLocator(5, steps=[1, 2, 5, 10]) if decades < 1 else LogLocator(subs=(1, 2, 5) if decades < 3 else (1,))
    )
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.legend(frameon=False)
