"""One claim on one problem, or on one of its absorbing sets: hypotheses, points, and the result at the worst."""

import math
from functools import cached_property
from typing import Any

import sympy

from boundcheck.arithmetic.vector import Vector
from boundcheck.checks.hypotheses import decide, names_used, status, unmet_implied
from boundcheck.checks.instants import scopes_of
from boundcheck.checks.notes import coverage, remedy
from boundcheck.checks.point import Point
from boundcheck.checks.result import SEVERITY, Hypothesis, Result
from boundcheck.claims.claim import Claim
from boundcheck.claims.vocabulary import OF_A_POINT
from boundcheck.errors import Unknown
from boundcheck.estimators.bench import Bench
from boundcheck.estimators.names import CONSTANTS
from boundcheck.estimators.observable import ANCHOR
from boundcheck.estimators.quantity import QUICK_ENUMERATION, THOROUGH_ENUMERATION, Quantity
from boundcheck.estimators.scope import Scope
from boundcheck.formula.evaluator import head
from boundcheck.formula.parser import opaque
from boundcheck.formula.printing import plain
from boundcheck.problems.absorbing import AbsorbingSet

_ROUNDING = 1e-9
_FEW = 8  # points, for which listing very many paths is quicker than sampling
_CHEAP = 1e5  # chains that the budget must allow for a value to be measured that no verdict depends on


class Case:
    def __init__(self, claim: Claim, bench: Bench) -> None:
        self.claim, self.bench = claim, bench
        given = bench.problem.parameters
        self.scope = Scope(claim, bench, {name: given[name] for name in claim.inputs if name in given})
        # A value on a parameter's grid lies in its range by construction, if the range has any.
        self._assumptions = claim.assumptions_given(bench.problem.parameters)
        self._varying = [c for c in self._assumptions if claim.uses(c.tree) & (claim.varying | self.scope.varying)]
        self.hypotheses = self._fixed_hypotheses()
        self.points: list[Point] = []
        if all(hypothesis.status == "true" for hypothesis in self.hypotheses):
            scopes = scopes_of(self.scope)
            statuses = {scope: {status(condition, scope) for condition in self._varying} for scope in scopes}
            if any(found <= {"true"} for found in statuses.values()):
                possible = (scope for scope in scopes if "false" not in statuses[scope])
                self.points = [Point(scope, statuses[scope] <= {"true"}) for scope in possible]
            else:
                likeliest = min(reversed(scopes), key=lambda scope: "false" in statuses[scope])
                self.hypotheses += [decide(condition, likeliest) for condition in self._varying]

    def _fixed_hypotheses(self) -> list[Hypothesis]:
        claim = self.claim
        if unmet := unmet_implied(self.scope):
            return unmet
        if missing := [name for name in claim.inputs if name not in self.scope.given]:
            advice = "give each under the problem's parameters, or use calc"
            return [Hypothesis(f"a value for {', '.join(missing)}", "undecided", advice)]
        stated = [decide(condition, self.scope) for condition in self._assumptions if condition not in self._varying]
        if all(hypothesis.status == "true" for hypothesis in stated):
            used = claim.uses(claim.comparison.tree) - claim.own - self.scope.varying
            names = [sympy.Symbol(name) for name in sorted(used & CONSTANTS.keys())]
            names += [opaque(name, sympy.Symbol(ANCHOR)) for name in OF_A_POINT if f"{name}(" in used]
            for needed in (*names, *(end.tree for ends in claim.parameters.values() for end in ends)):
                try:
                    self.scope.value(needed)
                except Unknown as reason:
                    name = head(needed) if head(needed) in OF_A_POINT else plain(needed)
                    stated.append(Hypothesis(f"{name} exists", "undecided", str(reason)))
        return stated

    @cached_property
    def _telling(self) -> list[Point]:
        """Where the bound says more than the known range, unless it does so nowhere. At the other points it holds."""
        return [point for point in self.points if point.verdict != "holds" or not point.is_vacuous] or self.points

    @property
    def quantities(self) -> list[Quantity]:
        return list(dict.fromkeys(quantity for point in self.points for quantity in point.quantities))

    @property
    def verdict(self) -> str:
        return max((point.verdict for point in self.points), key=SEVERITY.index, default="not-applicable")

    @property
    def worst(self) -> Point:
        verdict = self.verdict
        return max((point for point in self._telling if point.verdict == verdict), key=lambda point: point.strain)

    def update(self) -> None:
        for point in self.points:
            point.update()

    def solve(self, last_resort: bool) -> None:
        """The exact methods: cheaply wherever they could matter, then at length where that settles nothing."""
        self.update()
        strain, tied = -math.inf, False
        for point in sorted(self._telling, key=lambda point: (point.verdict == "holds", -point.most_strain)):
            if point.most_strain > (strain if point.verdict == "holds" else 0 if tied else -math.inf) + _ROUNDING:
                point.solve(QUICK_ENUMERATION)
                strain = max(strain, point.strain)
                tied |= point.is_tied
        undecided = self._undecided()
        for point in undecided if last_resort or len(undecided) <= _FEW else ():
            point.solve(THOROUGH_ENUMERATION)
            if point.verdict == "violated":
                break

    def _contenders(self) -> list[Point]:
        """The points that lack a value and could turn out worst, likeliest first."""
        worst = self.worst
        vague = (point for point in self._telling if None in point.values and point.verdict == worst.verdict)
        return sorted(
            (p for p in vague if p.most_strain > worst.strain + _ROUNDING or p is worst), key=lambda p: -p.most_strain
        )

    def _undecided(self) -> list[Point]:
        """The points on which the verdict still hangs. Beside a tie, only those that could be violated."""
        points = [point for point in self.points if point.verdict == "not-refuted"] * (self.verdict == "not-refuted")
        return [p for p in points if p.most_strain > _ROUNDING] if any(p.is_tied for p in points) else points

    @property
    def unsolved(self) -> list[Quantity]:
        """The quantities for which sampling could add a verdict or a value."""
        points = [] if self.verdict == "violated" else self._undecided() + self._contenders()
        return list(dict.fromkeys(q for point in points for q in point.quantities if not q.is_sharp))

    def first_wanted(self) -> list[Quantity]:
        """Every point that could be violated. Of the others, those at one step: they often rule out the rest."""
        undecided = self._undecided()
        points = [point for point in undecided if point.most_strain > _ROUNDING]
        contenders = self._contenders()
        earliest = sorted(contenders, key=lambda point: point.scope.instant.k or 0)
        for group in (undecided, [point for point in contenders if _is_cheap(point)] or earliest):
            points += [point for point in group if point.scope.instant.k == group[0].scope.instant.k]
        return [quantity for point in points for quantity in point.quantities]

    def wanted(self) -> list[Quantity]:
        """The quantities that the next round of sampling should serve."""
        undecided = self._undecided()
        points = [point for point in undecided if point.is_within_reach]
        if len(points) < len(undecided):  # then the claim cannot be shown to hold, but may yet be shown violated
            points = [point for point in points if point.strain > 0]
        points += [] if self.worst.is_precise else [self.worst]
        unseen = (q for point in self._contenders() if _is_cheap(point) for q in point.quantities if not q.chains)
        return [*(quantity for point in points for quantity in point.quantities), *unseen]

    def result(self) -> Result:
        problem, claim = self.bench.problem, self.claim
        at: dict[str, Any] = {"set": problem.number, "box": problem.ends} if isinstance(problem, AbsorbingSet) else {}
        trees = [formula.tree for formula in (claim.comparison, *claim.assumptions)]
        if not self.points:
            return Result(claim.id, "not-applicable", at=at, hypotheses=tuple(self.hypotheses))
        point, verdict = self.worst, self.verdict
        measured, bound = point.estimate(0), point.estimate(1)
        notes = self._notes(point)
        if verdict == "holds" and "w_inf" in claim.uses(claim.comparison.tree) and not self.bench.law_exists:
            verdict = "not-refuted"
            notes.append("The comparison is true of any stationary law, but the chain is not shown to settle to one.")
        k, v0 = point.scope.instant
        at |= {} if k is None else {"k": k}
        at |= {"v0": v0.tolist()} if isinstance(v0, Vector) else {}
        at |= (
            {"parameters": {name: float(point.scope.given[name]) for name in claim.parameters}}
            if claim.parameters
            else {}
        )
        return Result(
            claim.id,
            verdict,
            self._evidence(point),
            measured,
            bound,
            point.ratio,
            all(each.is_vacuous for each in self.points),
            at,
            hypotheses=(*self.hypotheses, *(decide(condition, point.scope) for condition in self._varying)),
            names=names_used(point.scope, trees),
            notes=tuple(dict.fromkeys(notes)),
        )

    def _evidence(self, worst: Point) -> str:
        relied_on = self.points if worst.verdict == "holds" else [worst]
        if any(quantity.evidence != "exact" for quantity in worst.quantities) or not all(p.is_exact for p in relied_on):
            return "statistical"
        guessed = worst.verdict == "not-refuted" and any(quantity.sampled for quantity in worst.quantities)
        return "estimate" if guessed else "exact"

    def _notes(self, worst: Point) -> list[str]:
        notes = [worst.undefined] if worst.undefined else []
        notes += [f"Read {pasted} as {formula}." for pasted, formula in self.claim.readings.items()]
        notes += coverage([point.scope for point in self.points])
        if unmeasured := [point for point in self._contenders() if point is not worst and worst.verdict == "holds"]:
            notes.append(
                f"At {len(unmeasured)} points only the known range was used, so the ratio may be higher there."
            )
        if free := [name for name in self.claim.parameters if name not in self.bench.problem.parameters]:
            notes.append(f"Checked on a grid of values for {' and '.join(free)}.")
        if self.claim.schedule:
            notes.append(f"The step size is the claim's own, {self.claim.schedule.text}, and not the problem's.")
        if methods := list(dict.fromkeys(method for quantity in worst.quantities for method in quantity.methods)):
            notes.append(f"Exact limits from {' and '.join(methods)}.")
        for quantity in worst.quantities:
            notes += [f"Monte Carlo on {quantity.chains:,} independent chains."] * bool(quantity.chains)
            notes += quantity.experiment.notes if quantity.experiment else []
            notes += quantity.notes
        if worst.verdict == "not-refuted" and not worst.undefined:
            notes.append(remedy(self._undecided() or [worst]))
        return notes


def _is_cheap(point: Point) -> bool:
    return all(quantity.affordable > _CHEAP for quantity in point.quantities if quantity.experiment)
