"""The picture of `analyze`: whichever panels apply to the problem."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from boundcheck.analysis.analyze import Analysis
from boundcheck.analysis.landscape import WellSummary
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.errors import BoundcheckError
from boundcheck.estimators.dynamics.explore import Basin
from boundcheck.estimators.dynamics.merging import MERGED
from boundcheck.estimators.dynamics.starts import ends_from, shares_by_descent, shares_in_boxes
from boundcheck.landscapes.absorbing import Landscape
from boundcheck.landscapes.basins import Basins
from boundcheck.landscapes.diffusion_error import Along, windows
from boundcheck.landscapes.pullback import Past
from boundcheck.problems.problem import Problem
from boundcheck.report.figures import terrain
from boundcheck.report.figures.canvas import BLUE, GREY, RED, SKY, panels
from boundcheck.report.figures.terrain import Places, name_of

Panel = Callable[[Axes], None]

_MOST_WINDOWS = 3
_STARTS = {1: (301, 256), 2: (61, 16)}  # by dimension: points along an axis, and chains from each


def picture(problem: Problem, found: Analysis) -> Figure:
    if not (drawings := list(_panels(problem, found))):
        reason = "no absorbing sets were found, and no simulated chain settled"
        raise BoundcheckError(f"there is nothing to plot: d is above 2, {reason}")
    figure, made = panels(len(drawings), columns=3 if len(drawings) == 3 else 2)
    for draw, axes in zip(drawings, made, strict=True):
        draw(axes)
    return figure


def _panels(problem: Problem, found: Analysis) -> Iterator[Panel]:
    sets, basins = found.absorbing_sets, found.dynamics.basins if found.dynamics else []
    minima = [each.w_star for each in sets] or [each.point for each in basins if each.point]
    boxes = np.array([each.box for each in sets]) if sets else None
    critical = np.transpose(found.landscape.critical_box) if found.landscape else np.empty((0, problem.d))
    places = Places("set" if sets else "basin", np.array(minima).reshape(-1, problem.d), boxes, critical)
    if problem.d <= 2:
        yield partial(terrain.landscape, problem=problem, places=places)
    if problem.d <= 2 and len(minima) > 1:
        yield partial(_chances, problem=problem, found=found, places=places)
    if found.landscape and found.diffusion:
        yield partial(
            _laws, along=found.diffusion.coordinates[0], wells=found.landscape.wells[0], name=name_of(problem, 0)
        )
    if found.landscape:
        yield partial(_paths, problem=problem, wells=found.landscape.wells[0], seed=found.seed)
    if basins:
        yield from (partial(draw, basins=basins, places=places) for draw in (_spectra, _distances))


def _chances(axes: Axes, problem: Problem, found: Analysis, places: Places) -> None:
    if problem.d == 1 and found.landscape and (landscape := Landscape(problem)).is_increasing:
        x = np.linspace(landscape.box[0][0].floats[1], landscape.box[0][1].floats[0], 1500)
        limits = Intervals.concatenate(
            [each[:, None] for each in Basins(landscape).along(0, Intervals.of(x)).values()], 1
        )
        if np.median(limits.radius) < 0.01 and limits.radius.max() < 0.1:
            return terrain.chances_on_a_line(axes, problem, places, x, limits.middle, "on the grid")
    count, chains = _STARTS[problem.d]
    starts = terrain.grid(places.window(problem), count)
    steps = found.dynamics.steps if found.dynamics else max(256, 4 * found.absorbing_sets[0].pullback.steps_back)
    ends = ends_from(problem, starts, chains, steps, found.seed)
    if places.boxes is None:
        shares = shares_by_descent(problem, ends, places.minima)
    else:
        shares = shares_in_boxes(ends, places.boxes)
    if problem.d == 1:
        return terrain.chances_on_a_line(axes, problem, places, starts[:, 0], shares, "estimate")
    return terrain.chances_in_a_plane(axes, problem, places, shares)


def _laws(axes: Axes, along: Along, wells: list[WellSummary], name: str) -> None:
    """With the axis broken between the wells. Of many, those with the most mass are shown."""
    edges, spans = np.array(along.edges), windows([well.ends for well in wells])
    below = np.cumsum([0, *np.add(along.diffusion_density, along.sgd_density or 0) * np.diff(edges)])
    title = "Stationary laws from w0" + (", on the heaviest wells" if len(spans) > _MOST_WINDOWS else "")
    if len(spans) > _MOST_WINDOWS:
        masses = np.ptp(np.interp(spans, edges, below), axis=1)
        spans = [spans[at] for at in sorted(np.argsort(-masses)[:_MOST_WINDOWS]) if masses[at] >= masses.max() / 1000]
    top = 1.3 * max(*along.diffusion_density, *along.sgd_density or [0])
    axes.set_axis_off()
    for number, (low, high) in enumerate(spans):
        part = axes.inset_axes((number / len(spans), 0, 0.94 / len(spans), 1), xlim=(low, high), ylim=(0, top or 1))
        if along.sgd_density:
            part.stairs(along.sgd_density, edges, fill=True, color=SKY, label="SGD")
        label = f"diffusion, with {along.mass_outside:.2g} outside the wells (dotted)"
        part.plot((edges[:-1] + edges[1:]) / 2, along.diffusion_density, color=RED, label=label)
        part.vlines([end for well in wells for end in well.ends], 0, top / 1.3, color=GREY, linestyle=":")
        part.spines[["top", "right", "left"] if number else ["top", "right"]].set_visible(False)
        part.set(xlabel=name, ylabel="density")
        part.yaxis.set_visible(not number)
    axes.legend(*part.get_legend_handles_labels(), fontsize="small", loc="upper center", frameon=False).set_zorder(10)
    axes.set_title(title)


def _paths(axes: Axes, problem: Problem, wells: list[WellSummary], seed: int) -> None:
    steps, past = max(16, *(well.pullback.steps_back // 3 for well in wells)), Past(Landscape(problem), 0, seed)
    times = np.arange(-steps, 1)
    axes.plot(times, past.paths(np.linspace(wells[0].ends[0], wells[-1].ends[1], 25), steps), color=GREY, linewidth=0.5)
    for well in wells:
        axes.axhspan(well.ends[0], well.ends[1], color=BLUE, alpha=0.15, linewidth=0)
        axes.plot(times, past.paths(np.array(well.ends), steps), color=BLUE, linewidth=1)
        axes.plot([0, 0], well.pullback.box[0], "o-", color=RED, markersize=4, label="pullback attractor")
    axes.legend(handles=axes.lines[-1:], fontsize="small")
    axes.set(xlabel="step, with now at 0", ylabel=name_of(problem, 0))
    axes.set_title(f"Paths on the same batches, seed {seed}")


def _spectra(axes: Axes, basins: list[Basin], places: Places) -> None:
    for number, basin in enumerate(basins):
        values, errors = (
            np.array([(each.value, each.standard_error) for each in basin.spectrum], float).reshape(-1, 2).T
        )
        ranks = np.arange(1, len(values) + 1)
        axes.errorbar(ranks, values, np.nan_to_num(errors), fmt="o-", color=places.colour(number), markersize=4)
    sizes = [abs(each.value) for basin in basins for each in basin.spectrum if each.value]
    if sizes and max(sizes) > 30 * min(sizes):
        axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(max(min(sizes), 1e-6 * max(sizes)))))
    axes.axhline(0, color=GREY, linewidth=0.5)
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)  # type: ignore[call-arg]
    axes.set(xlabel="rank", ylabel="exponent, a step", title="Lyapunov spectrum (estimate)")


def _distances(axes: Axes, basins: list[Basin], places: Places) -> None:
    for number, basin in enumerate(basins):
        ks, shares = np.array(basin.synchronization.median_distances).reshape(-1, 2).T
        axes.semilogy(ks, shares, color=places.colour(number), label=f"basin {number + 1}")
    axes.axhline(MERGED, color=GREY, linestyle=":", label="counts as merged")
    axes.legend(fontsize="small")
    axes.set(xlabel="step", ylabel="median distance, as a share of the first")
    axes.set_title("Pairs on the same batches (estimate)")
