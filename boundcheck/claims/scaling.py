"""A check on units. Rescaling the loss or w changes no theorem, so whatever is added or compared must scale alike."""

from fractions import Fraction
from functools import reduce

import sympy

from boundcheck.claims.claim import Claim
from boundcheck.claims.units import PURE, Units
from boundcheck.claims.vocabulary import ALL_NAMES, FUNCTIONS
from boundcheck.errors import Unknown
from boundcheck.formula.algebra import mentions
from boundcheck.formula.evaluator import evaluate, head
from boundcheck.formula.printing import plain

_ALIKE = ("Add", "min", "max", "sum", "Abs", *(name for name, f in FUNCTIONS.items() if f.units == "of its arguments"))
_PRODUCTS = ("Mul", *(name for name, f in FUNCTIONS.items() if f.units == "their product"))
_FIXED = {name: f.units for name, f in FUNCTIONS.items() if isinstance(f.units, Units)}
_FIXED |= dict.fromkeys(("And", "Or", "Not"), PURE)


def scaling_faults(claim: Claim) -> list[str]:
    """Each place where the claim's comparison mixes units. A hypothesis that fixes a scale can make that harmless."""
    checker = _Checker(claim)
    checker.units(claim.comparison.tree)
    if not checker.faults:
        return []
    hypotheses = _Checker(claim)
    for condition in claim.assumptions:
        hypotheses.units(condition.tree)
    faults = list(dict.fromkeys(checker.faults))
    if hypotheses.faults:
        faults.append("A hypothesis fixes a scale, so this may be intended.")
    return faults


class _Checker:
    def __init__(self, claim: Claim) -> None:
        self.claim, self.faults = claim, list[str]()

    def units(self, tree: sympy.Basic) -> Units | None:
        """None where any would do: for 0, for a user's own names, and after a fault."""
        name = head(tree)
        if (name in FUNCTIONS and FUNCTIONS[name].units == "any") or (tree.is_Symbol and tree.name in self.claim.own):
            return None
        if tree.is_Symbol:
            let = self.claim.let
            return self.units(let[tree.name].tree) if tree.name in let else ALL_NAMES[tree.name].units
        if not tree.args:
            return None if tree == 0 else PURE
        if name == "mean":
            return self.units(tree.args[0])
        if name in _ALIKE or name == "where" or tree.is_Relational:
            common = self._alike(tree.args[1:] if name == "where" else tree.args)
            return PURE if tree.is_Relational else common
        parts = [self.units(part) for part in tree.args]
        known = [part for part in parts if part is not None]
        if name in _FIXED or len(known) < len(parts):
            return _FIXED.get(name)
        if name in _PRODUCTS:
            return reduce(Units.times, known)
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
