"""A check on units. Rescaling the loss or w changes no theorem, so whatever is added or compared must scale alike."""

from fractions import Fraction
from typing import NamedTuple

import sympy

from boundcheck.claims.claim import Claim
from boundcheck.errors import Unknown
from boundcheck.formula.algebra import mentions
from boundcheck.formula.evaluator import evaluate, head
from boundcheck.formula.printing import plain


class Units(NamedTuple):
    """Powers of the loss's scale and of w's."""

    loss: Fraction = Fraction(0)
    length: Fraction = Fraction(0)

    def times(self, other: "Units", power: Fraction | int = 1) -> "Units":
        return Units(self.loss + other.loss * power, self.length + other.length * power)

    def __str__(self) -> str:
        powers = [(name, power) for name, power in zip(("loss", "w"), self, strict=True) if power]
        return "·".join(name + (f"^{power}" if power != 1 else "") for name, power in powers) or "a pure number"


def _units(loss: Fraction | int, length: int) -> Units:
    return Units(Fraction(loss), Fraction(length))


PURE, _LOSS, _LENGTH, _SLOPE = Units(), _units(1, 0), _units(0, 1), _units(1, -1)
_CURVATURES = ("alpha_i", "beta_i", "alpha_j", "beta_j", "L", "mu", "l2", "L_expected", "mu_pl")

UNITS = {
    **dict.fromkeys(
        ("batch", "n_data", "n_maps", "d", "k", "lyapunov", "epsilon", "c0", "growth_B", "splitting_length"), PURE
    ),
    **dict.fromkeys(("quadratic", "separable", "logistic", "ridge"), PURE),
    **dict.fromkeys(("w_star", "w0", "v0", "w", "v", "w_inf", "R"), _LENGTH),
    **dict.fromkeys(("F_star", "inf_i", "delta_star"), _LOSS),
    **dict.fromkeys(("noise_i", "noise_j", "sigma", "sigma_sample"), _SLOPE),
    **dict.fromkeys(("variance_at_w0", "growth_A"), _units(2, -2)),
    **dict.fromkeys(_CURVATURES, _units(1, -2)),
    **dict.fromkeys(("eta", "eta_sum"), _units(-1, 2)),
    **dict.fromkeys(("p_i", "entropy", "momentum", "n_sets", "absorption_length", "probability_m"), PURE),
    **dict.fromkeys(("w0_spread", "overshoot"), _LENGTH),
    "eta_square_sum": _units(-2, 4),
    "noise_scale": _SLOPE,
    "H": _units(1, -3),
    "x_max": _units(Fraction(1, 2), -1),
}
UNITS |= {f"{name}_m": UNITS[name] for name in ("F_star", "H", "R", "splitting_length", "lyapunov", "epsilon", "c0")}
UNITS |= {"alpha_m": UNITS["alpha_i"], "noise_m": _SLOPE}

_ALIKE = ("Add", "min", "max", "sum", "Abs", "norm", "avg", "E", "W1", "W2")
_FIXED = {"F": _LOSS, "grad": _SLOPE, "dim": PURE, "P": PURE, "And": PURE, "Or": PURE, "Not": PURE}
_FIXED |= {"KS": PURE, "log_stretch": PURE, "outside": _LENGTH, "variance": _units(2, -2)}


def scaling_faults(claim: Claim) -> list[str]:
    """Each place where the claim's comparison mixes units. A hypothesis that fixes a scale can make that harmless."""
    checker = _Checker(claim)
    checker.units(claim.comparison.tree)
    if not checker.faults:
        return []
    hypotheses = _Checker(claim)
    for condition in claim.assumptions:
        hypotheses.units(condition.tree)
    excuse = ["A hypothesis fixes a scale, so this may be intended."] * bool(hypotheses.faults)
    return [*dict.fromkeys(checker.faults), *excuse]


class _Checker:
    def __init__(self, claim: Claim) -> None:
        self.claim, self.faults = claim, list[str]()

    def units(self, tree: sympy.Basic) -> Units | None:
        """None where any would do: for 0, for a user's own names, and after a fault."""
        name = head(tree)
        if name == "lojasiewicz" or (tree.is_Symbol and tree.name in self.claim.own):
            return None
        if tree.is_Symbol:
            return self.units(self.claim.let[tree.name].tree) if tree.name in self.claim.let else UNITS.get(tree.name)
        if not tree.args:
            return None if tree == 0 else PURE
        if name == "mean":
            return self.units(tree.args[0])
        if name in _ALIKE or name == "where" or tree.is_Relational:
            common = self._alike(tree.args[name == "where" :])
            return PURE if tree.is_Relational else common
        parts = [self.units(part) for part in tree.args]
        known = [part for part in parts if part is not None]
        if name in _FIXED or len(known) < len(parts):
            return _FIXED.get(name)
        if name in ("Mul", "dot"):
            return Units(*map(sum, zip(*known, strict=True)))  # type: ignore[arg-type]
        if name == "median":
            return known[0]
        if name == "Pow" and (exponent := _number(self.claim.written_out(tree.exp))) is not None:
            return PURE.times(known[0], exponent)
        for part, units in zip(tree.args, known, strict=True):
            if units != PURE:
                self.faults.append(f"In {_brief(tree)}, {_brief(part)} must be a pure number, but scales as {units}.")
                return None
        return PURE

    def _alike(self, parts: tuple[sympy.Basic, ...]) -> Units | None:
        known = [(part, units) for part in parts if (units := self.units(part)) is not None]
        for part, units in known[1:]:
            if units != known[0][1]:
                first, expected = known[0]
                self.faults.append(f"{_brief(first)} scales as {expected}, but {_brief(part)} as {units}.")
                return None
        return known[0][1] if known else None


def _number(tree: sympy.Basic) -> Fraction | None:
    try:
        value = evaluate(tree).exact if all(name.endswith("(") for name in mentions(tree)) else None
    except Unknown:
        return None
    return Fraction(int(value.p), int(value.q)) if value is not None and value.height_bits() <= 64 else None


def _brief(tree: sympy.Basic) -> str:
    text = plain(tree)
    return text if len(text) <= 70 else text[:67] + "..."
