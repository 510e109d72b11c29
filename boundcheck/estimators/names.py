"""The value of each built-in name on a problem. It is computed only if a claim asks for it."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.errors import Unknown
from boundcheck.estimators.bench import Bench
from boundcheck.estimators.observable import ANCHOR, FLOOR
from boundcheck.problems.affine import AffineLosses

Lookup = Callable[[Bench], Any]


def _whole(name: str) -> Lookup:
    return lambda bench: Enclosure.of(int(getattr(bench.problem, name)))


def _of_data(name: str) -> Lookup:
    def lookup(bench: Bench) -> Enclosure:
        if name not in bench.problem.data_constants:
            raise Unknown(f"only ridge and logistic problems have {name}")
        return bench.problem.data_constants[name]

    return lookup


_OWN = ("eta", "n_maps", "alpha_i", "beta_i", "noise_i", "L", "mu", "sigma", "w0", "w_star", "F_star", "H", "R")
_REGULARITY = ("L_expected", "mu_pl", "inf_i", "delta_star", "growth_A", "growth_B", "variance_at_w0")

CONSTANTS: Mapping[str, Lookup] = {
    **{name: attrgetter(f"problem.{name}") for name in _OWN},
    **{name: _whole(name) for name in ("batch", "n_data", "d")},
    **{name: _of_data(name) for name in ("l2", "x_max")},
    **{f"{name}_j": attrgetter(f"problem.by_sample.{name}_i") for name in ("alpha", "beta", "noise")},
    **{name: attrgetter(f"regularity.{name}") for name in _REGULARITY},
    "sigma_sample": attrgetter("problem.sigma_sample"),
    "splitting_length": attrgetter("splitting_length"),
    "epsilon": attrgetter("margin.epsilon"),
    "c0": attrgetter("margin.c0"),
    "quadratic": lambda bench: Enclosure.of(int(isinstance(bench.problem.losses, AffineLosses))),
    "separable": lambda bench: Enclosure.of(int(bench.problem.losses.separable)),
    "logistic": lambda bench: Enclosure.of(int(bench.problem.kind == "logistic")),
    "ridge": lambda bench: Enclosure.of(int(bench.problem.kind == "ridge")),
    ANCHOR: attrgetter("reach.anchor"),
    FLOOR: attrgetter("problem.F_star"),
}

# Known only within wide limits. A bound's `value` takes them at the upper one, which a theorem may always do.
TAKEN_AT_THEIR_TOP = ("noise_i", "noise_j", "delta_star", "c0")
