"""What all pictures share: panels, colours, and saving."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from boundcheck.writing import check_picture, drafted, printable

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = COLOURS = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
GREY = "#777777"


def panels(count: int = 1, columns: int = 2) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(5.2 * columns, 3.8 * rows), dpi=150, layout="constrained")
    made = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for axes in made:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, made


def literal(text: str) -> str:
    """A user's text as a label: Matplotlib would read what lies between two dollar signs as mathematics."""
    return printable(text).replace("$", r"\$")


def save(figure: Figure, path: Path) -> None:
    check_picture(path)
    with drafted(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower())
