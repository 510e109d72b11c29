"""How near each problem of a population comes to breaking a claim. Cheap, approximate, and never a verdict."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import sympy

from boundcheck.arithmetic.intervals import Floats
from boundcheck.checks.verify import verify
from boundcheck.claims.vocabulary import MEASURES, ON_PATH
from boundcheck.errors import BoundcheckError
from boundcheck.estimators.observable import SETTLED, STATE
from boundcheck.formula.algebra import mentions
from boundcheck.formula.evaluator import head
from boundcheck.search import laws
from boundcheck.search.families.affine import Affine
from boundcheck.search.rough import Rough
from boundcheck.search.space import Space, Trial

_EARLY = [1, 2, 3, 4, 5, 6, 8, 12, 16, 24]
_LATE = [32, 64, 256, 1024]  # only the moment equations get this far


@dataclass(frozen=True)
class Sides:
    """For each problem and step. `met` says which problems met each hypothesis, at some step."""

    steps: list[int | None]
    measured: Floats
    bound: Floats
    strain: Floats  # the excess as a share of the bound: −∞ where a hypothesis fails, or a side has no value
    met: dict[str, Any]


class Screen:
    def __init__(self, space: Space) -> None:
        self.space, claim = space, space.claim
        self.tree = space.conditions.comparison
        self.is_slow = space.need_verify
        terms = [part for part in sympy.preorder_traversal(self.tree) if head(part) in MEASURES]
        self.by_moments = all(map(self._has_moments, terms)) and not (self.is_slow and "dim(" in claim.used)
        averages = "avg(" in mentions(self.tree)
        far, varies = self.by_moments and not averages, bool(space.conditions.decays or claim.schedule)
        usual = _EARLY + _LATE[: 2 if varies else None] * far
        allowed = space.conditions.allowed_steps(usual, 10**6 if far and not varies else 300)
        self.steps = allowed if allowed and claim.used & ON_PATH else [1]
        self.steps = list(range(self.steps[-1] + 1)) if averages else self.steps

    def _has_moments(self, term: sympy.Basic) -> bool:
        return self.space.family.flags["quadratic"] and head(term) == "E" and laws.degree(term.args[0]) <= 2

    def _each_step(self, trial: Trial, values: Any) -> Any:
        return np.broadcast_to(values[:, :, 0], (len(trial.genes["step"]), len(self.steps), values.shape[-1]))

    def allowed(self, trial: Trial, constants: Rough | None = None) -> tuple[Any, dict[str, Any]]:
        """For each problem and step, whether the hypotheses are met; and for each of them, on which problems it is."""
        constants, screened = constants or trial.at(self.steps), self.space.conditions.screened
        truths = {text: self._each_step(trial, constants(tree)).all(axis=2) for text, tree in screened.items()}
        for text in (text for text, tree in screened.items() if trial.schedule and "eta" in mentions(tree)):
            truths[text] = np.logical_and.accumulate(truths[text], axis=1)
        eta = self._each_step(trial, constants(sympy.Symbol("eta")))[..., 0]
        usable = (eta > 1e-30) & (eta < 1e30) & (np.array(self.steps) > 0)
        usable &= np.isfinite(trial.constants.population.F_star)[:, None]
        return np.logical_and.reduce([*truths.values(), usable]), {text: x.any(axis=1) for text, x in truths.items()}

    def __call__(self, trial: Trial, fine: bool = False) -> Sides:
        constants = trial.at(self.steps)
        valid, met = self.allowed(trial, constants)
        if self.is_slow:
            return self._by_verify(trial, valid.any(axis=1), met)
        table = self._table(trial, constants, fine) if valid.any() else lambda _: np.full((1, 1, 1, 1), np.nan)
        measured, bound = (
            np.where(valid, self._each_step(trial, table(side))[..., 0], np.nan) for side in self.tree.args
        )
        named: list[int | None] = [*self.steps] if self.space.claim.used & ON_PATH else [None]
        return Sides(named, measured, bound, self._strain(measured, bound), met)

    def _strain(self, measured: Floats, bound: Floats) -> Floats:
        # Differences far below what either side was at any step, or of the problem's own scale, are rounding.
        noise = 1e-11 * np.nan_to_num(np.abs(measured[:, :2]), posinf=0).max(axis=1, keepdims=True) + 1e-18
        difference = {"<": measured - bound, ">": bound - measured, "=": np.abs(measured - bound)}[self.tree.rel_op[0]]
        size = np.where(bound == 0, np.abs(measured) + 1e-9, np.abs(bound))
        unseen = np.maximum(np.abs(measured), np.abs(bound)) < 1e4 * noise
        return np.where(np.isnan(difference), -np.inf, np.where(unseen, -1, np.minimum(difference / size, 1e30)))

    def _table(self, trial: Trial, constants: Rough, fine: bool) -> Rough:
        operations = trial.constants.operations

        @cache
        def inside(needs: frozenset[str], by_moments: bool) -> Rough:
            if by_moments:
                law = laws.with_the_moments(trial, needs, self.steps)
            else:
                law = laws.along_paths(trial, needs, self.steps, *((4096, 200) if fine else (64, 24)))

            def leaves(part: sympy.Basic) -> Any:
                if STATE.isdisjoint(mentions(part)):
                    return constants(part)
                return (
                    law[part.name]
                    if part.is_Symbol
                    else laws.running_mean(table(*part.args))
                    if head(part) == "avg"
                    else None
                )

            table = Rough(leaves, operations)
            return table

        def terms(part: sympy.Basic) -> Any:
            if head(part) not in MEASURES:
                return constants(part) if STATE.isdisjoint(mentions(part)) and not part.args else None
            needs = mentions(part) & STATE
            samples = list(map(inside(needs, bool(needs) and self._has_moments(part)), part.args))
            value = (
                samples[0].mean(axis=2, keepdims=True)
                if len(samples) == 1
                else _distance(samples[0], samples[1], int(head(part)[1]))
            )
            return value * _can_be_shown(trial) if SETTLED in needs else value

        return Rough(terms, operations)

    def _by_verify(self, trial: Trial, valid: Any, met: dict[str, Any]) -> Sides:
        """For what only `verify` can measure."""
        sides, last = np.full((2, len(valid), 1), np.nan), max(self.steps[0], min(self.steps[-1], 8))
        verdicts = np.full((len(valid), 1), -np.inf)
        fitted = "dim(" in self.space.claim.used  # a fit is slow, and could never confirm a lead
        for row in np.flatnonzero(valid).tolist():
            try:
                problem = self.space.problem(trial, row).replace(steps=last)
                result = verify(self.space.claim, problem, budget=0.002, method="exact" if fitted else "auto")
            except BoundcheckError:
                if self.space.claim.estimators:  # the user's own function is at fault, and must hear of it
                    raise
                continue
            values = result.measured.value, result.bound.value
            if fitted and values[0] is None and values[1] is not None:  # the less the bound, the more it says
                values = min(1, values[1]), values[1]
            if result.evidence == "estimate" and (result.ratio or 0) > 1:  # no lead: it could never be confirmed
                values = result.bound.value, result.bound.value
            sides[:, row, 0] = [np.nan if value is None else value for value in values]
            verdicts[row] = {"violated": 1, "not-applicable": -np.inf}.get(result.verdict, -1e6)
        strain = np.maximum(self._strain(*sides), verdicts)  # a known range can decide where there is no value
        return Sides([last if self.space.claim.used & ON_PATH else None], sides[0], sides[1], strain, met)


def _can_be_shown(trial: Trial) -> Any:
    """NaN where `verify` would get no limits on the stationary law."""
    if isinstance(trial.constants.population, Affine):
        return 1
    stretches = (np.abs(1 - trial.given["eta"] * trial.constants.named(name)) for name in ("alpha_i", "beta_i"))
    return np.where(np.maximum(*stretches).max(axis=3, keepdims=True) < 0.999, 1, np.nan)


def _distance(x: Floats, y: Floats, order: int) -> Any:
    """The lower limit of a Wasserstein distance that test functions give: one along the means, and two radial ones."""
    x, y = np.broadcast_arrays(x, y)
    centres = [points.mean(axis=2, keepdims=True) for points in (x, y)]
    heading = np.nan_to_num((centres[1] - centres[0]) / np.linalg.norm(centres[1] - centres[0], axis=3, keepdims=True))
    tests = [(x[..., 0], y[..., 0])]
    if x.shape[3] > 1:
        tests = [((x * heading).sum(axis=3), (y * heading).sum(axis=3))]
        tests += [(np.linalg.norm(x - c, axis=3), np.linalg.norm(y - c, axis=3)) for c in centres]
    costs = [(np.abs(np.sort(a) - np.sort(b)) ** order).mean(axis=2) for a, b in tests]
    return np.max(costs, axis=0)[..., None, None] ** (1 / order)
