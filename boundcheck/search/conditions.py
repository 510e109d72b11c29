"""A claim's hypotheses, sorted by how a generated problem can be made to meet them."""

from functools import cached_property
from typing import Any

import numpy as np
import sympy

from boundcheck.claims.claim import Claim
from boundcheck.claims.constancy import conjuncts
from boundcheck.claims.vocabulary import LANDSCAPE_NAMES, MEASURED, OF_THE_STEP, SET_NAMES
from boundcheck.estimators.observable import centre
from boundcheck.formula.algebra import mentions, rebuilt
from boundcheck.formula.evaluator import head
from boundcheck.search.rough import Rough, spread

SHAPE_NAMES = frozenset({"n_data", "n_maps", "batch", "d", "quadratic", "separable", "logistic", "ridge"})
# Too intricate to have a second form in floats.
OF_LANDSCAPES = frozenset({*SET_NAMES, *LANDSCAPE_NAMES, "outside(", "lojasiewicz("})
ONLY_BY_VERIFY = OF_LANDSCAPES | {"dim(", "KS(", "variance(", "log_stretch(", "lyapunov", "inf_i"}

# What stands for some of those on quadratics. The dimension is the one that `verify` can show if nothing overlaps.
_RATE = "mean(log(max(abs(1 - eta*alpha_i), abs(1 - eta*beta_i))))"
_ON_QUADRATICS = {"log_stretch": _RATE, "dim": f"where(d == 1 and sigma > 0, max(0, min(1, entropy/-{_RATE})), 0)"}


def names(tree: sympy.Basic) -> frozenset[str]:
    return frozenset(name for name in mentions(tree) if not name.endswith("("))


def residual(relation: sympy.Basic, table: Rough) -> Any:
    """Not above 0 where the relation holds; for an equality, the difference of its sides."""
    difference = table(relation.lhs) - table(relation.rhs)
    return -difference if relation.rel_op[0] == ">" else difference


def is_strict(relation: sympy.Basic) -> bool:
    return relation.rel_op in ("<", ">")


class Conditions:
    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self._intricate = (claim.used - claim.parameters.keys()) & ONLY_BY_VERIFY
        self.need_wells = bool(claim.each or (claim.used - claim.own) & OF_LANDSCAPES)
        self.schedule = claim.schedule and self.prepared(claim.schedule.tree)
        self.decays = not claim.needs_settling and (
            "varying-step" in claim.allows or bool((claim.used - claim.own) & OF_THE_STEP - {"k"})
        )
        unscreened = MEASURED | (ONLY_BY_VERIFY - claim.parameters.keys())
        if claim.each:  # a set's own curvatures lie between the whole problem's, so only the step can be screened
            unscreened |= {"beta_i", "beta_j", "mu"}
        self.screened = {
            c.text: self.prepared(c.tree) for c in claim.assumptions if not claim.uses(c.tree) & unscreened
        }
        atoms = [atom for tree in self.screened.values() for atom in conjuncts(tree)]
        self.on_shape = [atom for atom in atoms if names(atom) <= SHAPE_NAMES]
        self.on_k = [atom for atom in atoms if names(atom) == {"k"}]
        solvable = [
            a
            for a in atoms
            if a.is_Relational and a.rel_op != "!=" and not names(a) & OF_THE_STEP and a not in self.on_shape
        ]
        self.ranges = {name: [self.prepared(end.tree) for end in ends] for name, ends in claim.parameters.items()}
        self.after_step = {name for name, ends in self.ranges.items() if any("eta" in names(end) for end in ends)}
        self.on_step = [atom for atom in solvable if "eta" in names(atom) and not names(atom) & self.after_step]
        self.on_losses = [atom for atom in solvable if not names(atom) & {"eta", *claim.parameters}]

    def need_verify(self, quadratic: bool) -> bool:
        stood_for = {f"{name}(" for name in _ON_QUADRATICS if quadratic}
        return bool(self.claim.each or self.claim.estimators or self._intricate - stood_for)

    @cached_property
    def comparison(self) -> sympy.Basic:
        stand_ins = {name: Claim(f"{text} < 0").comparison.tree.lhs for name, text in _ON_QUADRATICS.items()}

        def replaced(part: sympy.Basic) -> sympy.Basic:
            return stand_ins[head(part)] if head(part) in stand_ins else rebuilt(part, [*map(replaced, part.args)])

        return centre(replaced(self.claim.written_out(self.claim.comparison.tree)), frozenset(), True)

    def prepared(self, tree: sympy.Basic) -> sympy.Basic:
        return centre(self.claim.written_out(tree), frozenset(), True)

    @cached_property
    def asked_sizes(self) -> set[int]:
        return _whole_numbers(self.on_shape)

    def allowed_steps(self, usual: list[int], most: int) -> list[int]:
        """Those of the usual steps, and of the ones that a hypothesis names, that the hypotheses allow."""
        named = {k + shift for k in _whole_numbers(self.on_k) for shift in (-1, 0, 1, k) if 0 < k + shift <= most}
        steps = np.array(sorted({*usual, *named}), dtype=float)
        table = Rough(lambda tree: spread(steps) if tree.is_Symbol else None)
        return [int(k) for row, k in enumerate(steps) if all(table(atom)[row].all() for atom in self.on_k)]


def _whole_numbers(atoms: list[sympy.Basic]) -> set[int]:
    """The values of the sides that are plain numbers."""
    sides = (
        side for atom in atoms for part in sympy.preorder_traversal(atom) if part.is_Relational for side in part.args
    )
    values = (Rough(lambda _: None)(side).item() for side in sides if not names(side))
    return {round(value) for value in values if np.isfinite(value)}
