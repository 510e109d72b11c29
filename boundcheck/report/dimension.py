"""A cloud's dimension in the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from boundcheck.report.terminal import indented, table, text
from boundcheck.stats.dimension.report import DimensionReport


def rounded(dimension: float) -> str:
    return f"{dimension:#.3g}" if dimension < 99.9 else f"{dimension:,.0f}"


def parts_of(survey: DimensionReport) -> Iterator[RenderableType]:
    found = survey.dimension
    interval = f", 95% interval {rounded(found.low)} to {rounded(found.high)}" if found.sizes else ""
    yield text(f"Dimension {rounded(found.value)}{interval}" if found.sizes else "Dimension 0", "bold")

    rows = []
    if chain := survey.chain:
        kept = "all are kept" if chain.stride == 1 else f"one row in {chain.stride:,} is kept"
        rows.append(("trajectory", f"{chain.reason} From there, {kept}."))
    repeats = f", of which {found.duplicates:,} repeat another" if found.duplicates else ""
    coordinates = "1 coordinate" if survey.columns == 1 else f"{survey.columns:,} coordinates"
    given = "with their distances" if survey.are_distances else f"in {coordinates}"
    rows.append(("points", f"{found.points:,} {given}{repeats}"))
    if found.sizes:
        fit = "total length" if survey.published else "typical edge"
        trees = f"spanning trees of {found.sizes[0]:,} to {found.sizes[-1]:,} points"
        rows.append(("fit", f"the {fit} of {trees}; an estimate, with no guarantee"))
    if survey.boxes:
        rows.append(("box counting", f"{rounded(survey.boxes.value)}"))
    yield indented(table(["", ""], rows))
    for note in survey.notes:
        yield indented(text(note, "dim"))
