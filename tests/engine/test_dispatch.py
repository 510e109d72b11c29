"""A family of losses is one file in `families/`."""

from importlib import import_module

import numpy as np

from boundcheck.engine import dispatch, families
from boundcheck.engine.chains import advance, start, step_cost
from boundcheck.problems.gradients import Gradients

NEW_FAMILY = """
import numpy as np

from boundcheck.engine.families import polynomial
from boundcheck.engine.kernel import KernelFamily, tile_width
from boundcheck.problems.gradients import Gradients, PolynomialGradients


class BowlGradients(Gradients):
    sizes = 1, 1


def prepare(gradients, width):
    return polynomial.prepare(PolynomialGradients(np.array([[[0.0, 1.0]]])), width)


FAMILY = KernelFamily(BowlGradients, lambda _: 7, lambda _, chains, batch: tile_width(chains, batch), prepare)
"""


def test_every_class_of_gradients_has_a_family():
    shipped = {kind for kind in Gradients.__subclasses__() if kind.__module__.startswith("boundcheck.problems")}
    assert shipped == set(dispatch._families())


def test_a_new_file_is_all_that_a_family_needs(tmp_path, monkeypatch):
    (tmp_path / "bowl.py").write_text(NEW_FAMILY)
    monkeypatch.setattr(families, "__path__", [*families.__path__, str(tmp_path)])
    monkeypatch.setattr(dispatch, "_families", dispatch._families.__wrapped__)
    gradients = import_module("boundcheck.engine.families.bowl").BowlGradients()
    assert step_cost(gradients, 1) == 7.3
    np.testing.assert_array_equal(advance(gradients, start([8.0], 2), 3, eta=0.5).w, [[1], [1]])
