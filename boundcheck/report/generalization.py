"""The split of a held-out risk, as a table."""

from collections.abc import Iterator

from rich.console import RenderableType

from boundcheck.analysis.generalization import Average, Generalization
from boundcheck.report.numbers import short
from boundcheck.report.terminal import indented, table, text


def _shown(average: Average) -> str:
    return f"{short(average.value)} ± {average.standard_error:.2g}"


def split(found: Generalization) -> Iterator[RenderableType]:
    rows = f"{found.training_rows:,} training rows and {found.held_out_rows:,} held out"
    yield text(f"Means over {found.draws:,} stationary draws, with {rows}", "bold")
    parts = {
        "held-out risk": _shown(found.risk),
        "≤ least training risk": short(found.least_risk),
        "+ optimization error": _shown(found.optimization_error),
        "+ generalization error": _shown(found.generalization_error),
    }
    yield indented(table(["", ""], parts.items()))
    yield text(f"\ngeneralization-gap, with M = {found.M:g} and zeta = {found.zeta:g}", "bold")
    inputs = {
        f"gap of {1 - 2 * found.zeta:.0%} of the draws": found.gap,
        "dimension": found.dimension,
        "lipschitz": found.lipschitz,
        "least C": found.least_C,
    }
    yield indented(table(["", ""], ([name, short(value)] for name, value in inputs.items())))
    yield text(
        "\n".join(["", *found.notes, "These are estimates, with their standard errors, and carry no guarantee."])
    )
