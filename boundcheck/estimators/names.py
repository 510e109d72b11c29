"""The value of each built-in name on a problem. It is computed only if a claim asks for it."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.arithmetic.listing import Listing
from boundcheck.errors import Unknown
from boundcheck.estimators.cache import ProblemCache
from boundcheck.estimators.observable import F_STAR, W_STAR
from boundcheck.landscapes.absorption import absorption_length, overshoot
from boundcheck.landscapes.transfer import lyapunov
from boundcheck.problems.affine import AffineLosses
from boundcheck.problems.problem import Problem
from boundcheck.problems.witnesses import is_shown_not_quadratic, is_shown_not_separable

Lookup = Callable[[ProblemCache], Any]


def _whole(name: str) -> Lookup:
    return lambda cache: Enclosure.of(int(getattr(cache.problem, name)))


def _of_data(name: str) -> Lookup:
    def lookup(cache: ProblemCache) -> Enclosure:
        if name not in cache.problem.data_constants:
            raise Unknown(f"only ridge and logistic problems have {name}")
        return cache.problem.data_constants[name]

    return lookup


def _of_sets(lookup: Lookup) -> Lookup:
    return lambda cache: Listing([lookup(part) for part in cache.parts])


def _is_quadratic(cache: ProblemCache) -> Enclosure:
    certain = isinstance(cache.problem.losses, AffineLosses)
    return Enclosure.truth(certain, certain or not is_shown_not_quadratic(cache.problem.losses))


def _is_separable(cache: ProblemCache) -> Enclosure:
    certain = cache.problem.losses.separable
    return Enclosure.truth(certain, certain or not is_shown_not_separable(cache.problem.losses))


_OWN = (
    "p_i",
    "entropy",
    "eta",
    "n_maps",
    "alpha_i",
    "beta_i",
    "noise_i",
    "L",
    "mu",
    "sigma",
    "w0",
    "w_star",
    "F_star",
    "H",
    "R",
)
_REGULARITY = ("L_expected", "mu_pl", "inf_i", "delta_star", "growth_A", "growth_B", "variance_at_w0")

CONSTANTS: dict[str, Lookup] = {
    **{name: attrgetter(f"problem.{name}") for name in _OWN},
    **{name: _whole(name) for name in ("batch", "n_data", "d")},
    **{name: _of_data(name) for name in ("l2", "x_max")},
    **{f"{name}_j": attrgetter(f"problem.by_sample.{name}_i") for name in ("alpha", "beta", "noise")},
    **{name: attrgetter(f"regularity.{name}") for name in _REGULARITY},
    "sigma_sample": attrgetter("problem.sigma_sample"),
    "splitting_length": attrgetter("splitting_length"),
    "epsilon": attrgetter("margin.epsilon"),
    "c0": attrgetter("margin.c0"),
    "noise_scale": attrgetter("problem.method.noise.fixed"),
    **{name: attrgetter(f"problem.method.{name}") for name in ("w0_spread", "momentum")},
    "n_sets": lambda cache: Enclosure.of(cache.landscape.count),
    "absorption_length": lambda cache: Enclosure.of(absorption_length(cache.landscape)),
    "overshoot": lambda cache: overshoot(cache.landscape),
    "probability_m": lambda cache: Listing([cache.basins.of_set(part) for part in cache.landscape.sets]),
    "alpha_m": _of_sets(lambda part: part.problem.alpha_i.max()),
    "noise_m": _of_sets(lambda part: part.problem.noise_i.max()),
    "lyapunov_m": lambda cache: Listing([lyapunov(part) for part in cache.landscape.sets]),
    "quadratic": _is_quadratic,
    "separable": _is_separable,
    "logistic": lambda cache: Enclosure.of(int(cache.problem.kind == "logistic")),
    "ridge": lambda cache: Enclosure.of(int(cache.problem.kind == "ridge")),
    W_STAR: attrgetter("stability.anchor"),
    F_STAR: attrgetter("problem.F_star"),
}
CONSTANTS |= {
    f"{name}_m": _of_sets(CONSTANTS[name]) for name in ("F_star", "H", "R", "splitting_length", "epsilon", "c0")
}


def at_step(problem: Problem, name: str, k: Enclosure) -> Enclosure:
    """Of a name that may change with k, at a step or over a range of steps."""
    method = problem.method
    if name == "batch":
        sizes = Intervals.of(method.batch.at(k))
        return Enclosure.between(*(int(method.rounded_batch(end)) for end in (sizes.low, sizes.high)))
    if name in ("eta", "noise_scale"):
        return (method.eta if name == "eta" else method.noise).at(k)
    power = 1 if name == "eta_sum" else 2
    if not method.eta.varies:
        return k * method.eta.fixed**power
    return Enclosure.between(*(method.eta.total(int(end), power) for end in k.floats))


# Known only within wide limits. A bound's `value` takes them at the upper one, which a theorem may always do.
TAKEN_AT_THEIR_TOP = ("noise_i", "noise_j", "delta_star", "c0", "c0_m")
