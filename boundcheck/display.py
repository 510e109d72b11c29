"""How an object shows itself in Jupyter, without knowing of the layer that draws it."""

from collections.abc import Callable
from typing import ClassVar


class Displayed:
    """Shown as HTML in a notebook, by the view that `boundcheck/__init__.py` supplies."""

    html_view: ClassVar[Callable[["Displayed"], str]]

    def _repr_html_(self) -> str:
        return Displayed.html_view(self)
