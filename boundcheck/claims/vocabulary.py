"""The names and functions of SGD that a claim may use."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from boundcheck.algorithms.variants import BUILT_IN, Variant
from boundcheck.formula.sorts import NUMBER, TRUTH, VECTOR, Misuse, Rule, Shape, Sort, takes


class Name(NamedTuple):
    sort: Sort
    meaning: str


_PER_MAP, _PER_SAMPLE, _PER_SET = Sort(listed="batches"), Sort(listed="samples"), Sort(listed="absorbing sets")
_ON_PATH = Sort(Shape.VECTOR, random=frozenset({"path"}))
_STATIONARY = Sort(Shape.VECTOR, random=frozenset({"stationary"}))

NAMES: Mapping[str, Name] = {
    "eta": Name(NUMBER, "step size"),
    "batch": Name(NUMBER, "samples in a batch"),
    "n_data": Name(NUMBER, "number of samples"),
    "n_maps": Name(NUMBER, "number of batches, each of which gives a map"),
    "d": Name(NUMBER, "dimension of w"),
    "k": Name(NUMBER, "steps taken"),
    "alpha_i": Name(_PER_MAP, "smoothness of each batch's loss"),
    "beta_i": Name(_PER_MAP, "strong convexity of each batch's loss"),
    "noise_i": Name(_PER_MAP, "length of each batch's gradient at w_star"),
    "inf_i": Name(_PER_MAP, "infimum of each batch's loss"),
    "alpha_j": Name(_PER_SAMPLE, "smoothness of each sample's loss"),
    "beta_j": Name(_PER_SAMPLE, "strong convexity of each sample's loss"),
    "noise_j": Name(_PER_SAMPLE, "length of each sample's gradient at w_star"),
    "L": Name(NUMBER, "smoothness of F"),
    "mu": Name(NUMBER, "strong convexity of F"),
    "sigma": Name(NUMBER, "root mean square of a batch's gradient at w_star"),
    "sigma_sample": Name(NUMBER, "root mean square of a sample's gradient at w_star"),
    "variance_at_w0": Name(NUMBER, "variance of a sample's gradient at w0"),
    "L_expected": Name(NUMBER, "expected smoothness: E|∇f_i(w) − ∇f_i(w*)|² ≤ 2·L_expected·(F(w) − F*)"),
    "mu_pl": Name(NUMBER, "Polyak–Łojasiewicz constant: |∇F(w)|² ≥ 2·mu_pl·(F(w) − F*)"),
    "delta_star": Name(NUMBER, "F_star − mean(inf_i), also where the batches are too many to list"),
    "growth_A": Name(NUMBER, "constant term of the noise growth: E|∇f_i(w)|² ≤ growth_A + growth_B·|∇F(w)|²"),
    "growth_B": Name(NUMBER, "its factor on the squared gradient"),
    "l2": Name(NUMBER, "weight of the penalty"),
    "x_max": Name(NUMBER, "length of the longest row of features"),
    "w_star": Name(VECTOR, "minimiser of F"),
    "F_star": Name(NUMBER, "minimum of F"),
    "w0": Name(VECTOR, "start"),
    "v0": Name(VECTOR, "start of the second chain"),
    "w": Name(_ON_PATH, "iterate after k steps"),
    "v": Name(_ON_PATH, "iterate of a second chain on the same batches"),
    "w_inf": Name(_STATIONARY, "draw from the stationary law"),
    "lyapunov": Name(Sort(measured=True), "top Lyapunov exponent"),
    "quadratic": Name(TRUTH, "every loss is quadratic"),
    "separable": Name(TRUTH, "every loss is a sum of functions of one coordinate"),
    "logistic": Name(TRUTH, "the problem is softmax regression"),
    "ridge": Name(TRUTH, "the problem is ridge regression"),
}

METHOD_NAMES: Mapping[str, Name] = {
    "eta_sum": Name(NUMBER, "sum of the step sizes so far"),
    "eta_square_sum": Name(NUMBER, "sum of their squares"),
    "p_i": Name(_PER_MAP, "probability of each batch"),
    "entropy": Name(NUMBER, "entropy of the draw of a batch"),
    "noise_scale": Name(NUMBER, "scale of the added noise"),
    "w0_spread": Name(NUMBER, "half-width of the cube of random starts"),
    "momentum": Name(NUMBER, "heavy-ball momentum"),
}

LANDSCAPE_NAMES: Mapping[str, Name] = {
    "n_sets": Name(NUMBER, "number of absorbing sets"),
    "absorption_length": Name(NUMBER, "steps in which some word leads into an absorbing set, from any start"),
    "overshoot": Name(NUMBER, "how far a map can send a point of an absorbing set out of it"),
    "probability_m": Name(_PER_SET, "probability of ending in each absorbing set, from w0"),
    "F_star_m": Name(_PER_SET, "minimum of F on each set"),
    "alpha_m": Name(_PER_SET, "max(alpha_i) on each set"),
    "noise_m": Name(_PER_SET, "max(noise_i) on each set"),
    **{
        f"{name}_m": Name(_PER_SET, f"each set's {name}")
        for name in ("H", "R", "splitting_length", "lyapunov", "epsilon", "c0")
    },
}

SET_NAMES: Mapping[str, Name] = {
    "H": Name(NUMBER, "Lipschitz constant of the Hessians on the absorbing set"),
    "R": Name(NUMBER, "diameter of the absorbing set"),
    "splitting_length": Name(NUMBER, "steps in which two words can send the absorbing set to separate boxes"),
    "epsilon": Name(NUMBER, "margin over the Lyapunov exponent for which c0 is finite"),
    "c0": Name(NUMBER, "mean square of the factor by which derivatives exceed exp(k·(lyapunov + epsilon))"),
}

# What the names mean, as conditions. Values that a user supplies must meet them.
BY_DEFINITION = (
    *(f"{name} >= 0" for name in ("alpha_i", "noise_i", "L", "sigma", "l2", "x_max", "H", "R", "k")),
    *(f"{name} >= 0" for name in ("alpha_j", "noise_j", "sigma_sample", "L_expected", "delta_star", "growth_A")),
    "beta_j <= alpha_j",
    *(f"{name} >= 1" for name in ("batch", "n_data", "n_maps", "d", "c0")),
    *(f"{name} == floor({name})" for name in ("batch", "n_data", "n_maps", "d", "k")),
    "eta > 0",
    "beta_i <= alpha_i",
    "mu <= L",
    "batch <= n_data",
)


def _measure(*shapes: Shape) -> Rule:
    """A function that averages over chance."""

    def rule(name: str, arguments: Sequence[Sort]) -> Sort:
        if takes(*shapes)(name, arguments).measured:
            raise Misuse(f"{name} cannot contain another measured term")
        if any(argument.listed for argument in arguments):
            raise Misuse(f"{name} averages over chains; for the mean of a list write mean(...)")
        if any(len(argument.random) > 1 for argument in arguments):
            raise Misuse(f"w_inf and the iterates have no joint law, so one argument of {name} cannot hold both")
        return Sort(measured=True)

    return rule


def _expectation(name: str, arguments: Sequence[Sort]) -> Sort:
    shape = Shape.VECTOR if arguments[0].shape is Shape.VECTOR else Shape.NUMBER
    return replace(_measure(shape)(name, arguments), shape=shape)


def _time_average(name: str, arguments: Sequence[Sort]) -> Sort:
    if len(arguments) != 1 or arguments[0].shape is Shape.TRUTH or arguments[0].random != _ON_PATH.random:
        raise Misuse("avg takes one number or vector that depends on the iterates")
    return arguments[0]


MEASURES: Mapping[str, Rule] = {
    "E": _expectation,
    "P": _measure(Shape.TRUTH),
    "W1": _measure(Shape.VECTOR, Shape.VECTOR),
    "W2": _measure(Shape.VECTOR, Shape.VECTOR),
    "KS": _measure(Shape.VECTOR, Shape.VECTOR),
    "dim": _measure(Shape.VECTOR),
}

OF_A_POINT = ("outside", "variance", "log_stretch")

FUNCTIONS: Mapping[str, Rule] = {
    **MEASURES,
    **dict.fromkeys(OF_A_POINT, takes(Shape.VECTOR)),
    "F": takes(Shape.VECTOR),
    "grad": takes(Shape.VECTOR, gives=Shape.VECTOR),
    "norm": takes(Shape.VECTOR),
    "dot": takes(Shape.VECTOR, Shape.VECTOR),
    "avg": _time_average,
}


def _of_an_exponent(name: str, arguments: Sequence[Sort]) -> Sort:
    if tuple(arguments) != (NUMBER,):
        raise Misuse(f"{name} takes one constant, the exponent")
    return NUMBER


SET_FUNCTIONS: Mapping[str, Rule] = {"lojasiewicz": _of_an_exponent}

# How a problem may depart from plain SGD. A claim applies to those that it allows.
VARIANTS = tuple(variant for variant in Variant if variant in BUILT_IN)

MEASURED = frozenset({*(f"{name}(" for name in MEASURES), "lyapunov"})
OF_THE_STEP = frozenset({"k", "eta_sum", "eta_square_sum"})
ON_PATH = OF_THE_STEP | {"w", "v"}
SETTLED_LAW = frozenset({"w_inf", "lyapunov"})
SECOND_CHAIN = frozenset({"v", "v0"})

# For pasted formulas.
ALIASES = {"w_k": "w", "v_k": "v"}
COUNTS = {"i": "n_maps", "j": "n_data", "m": "n_sets"}

ADVICE: Mapping[str, str] = {
    "n": "Papers differ on it: write n_data for the number of samples, or n_maps for the number of batches.",
    "A": "Write growth_A for the noise growth's constant term, or define A under [let].",
    "B": "Write growth_B for the noise growth's factor, or define B under [let].",
    "f": "The loss is F, and a batch's loss has no name.",
    "eta_k": "Write eta, which is the step from w_(k−1) to w_k where it varies.",
    **dict.fromkeys(("x_k", "x_t", "w_t", "theta_k", "theta_t"), "The iterate is w; define yours under [let]."),
    "b": "Write batch for the batch size, or define b under [let].",
    **dict.fromkeys(SET_NAMES, 'Define it under [let]; it is built in only with each = "absorbing-set".'),
}
