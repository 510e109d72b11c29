"""The order of the search, and its one way to a verdict: `verify`, on an exact problem and fresh random numbers."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from boundcheck.checks.result import Result
from boundcheck.checks.verify import verify
from boundcheck.claims.claim import Claim
from boundcheck.errors import BoundcheckError
from boundcheck.estimators.bench import Progress
from boundcheck.problems.problem import Problem
from boundcheck.search.climb import SUSPECT, Climber
from boundcheck.search.families.family import Genes
from boundcheck.search.shrink import simpler_genes, simpler_settings
from boundcheck.search.space import spaces

_PLAIN = 0.05  # strain that sampling confirms at once
_GENERATIONS = 30


@dataclass(frozen=True)
class Finding:
    problem: Problem
    result: Result


class Hunt:
    """`rounds` caps the climbs, which makes a search that has time enough repeatable."""

    def __init__(
        self, claim: Claim, seconds: float, seed: int, risk: float, rounds: int | None, progress: Progress
    ) -> None:
        self.claim, self.seed, self._risk, self._rounds = claim, seed, risk, rounds
        self._began, self._seconds, self._progress = time.monotonic(), seconds, progress
        self.climbers = [Climber(space, seed) for space in spaces(claim)]
        self._bars = dict.fromkeys(self.climbers, SUSPECT)
        self._checks = count(1)
        self.confirmed: Finding | None = None  # the latest counterexample

    def past(self, share: float) -> bool:
        spent = (time.monotonic() - self._began) / self._seconds
        self._progress("searching", spent)
        return spent >= share

    def check(self, problem: Problem, budget: float = 0.05) -> Finding:
        """The j-th check gets risk/(j·(j + 1)), which sums to the risk, and random numbers of its own."""
        j = next(self._checks)
        result = verify(self.claim, problem, seed=self.seed + 1009 * j, risk=self._risk / (j * (j + 1)), budget=budget)
        if result.verdict == "violated":
            self.confirmed = Finding(problem, result)
        return Finding(problem, result)

    def run(self) -> Finding | None:
        for climber in self._in_turn():
            if climber.best.strain > self._bars[climber] and (found := self._pursue(climber)):
                return self._in_a_smaller_space(climber) or found
        return None

    def _in_turn(self) -> Iterator[Climber]:
        """Work on one space after another, giving each up for inspection."""
        if not self.climbers:
            return
        for climber in self.climbers:
            if self.past(0.6) and any(each.tried for each in self.climbers):
                break
            climber.survey()
            yield climber
        random = np.random.default_rng(self.seed)
        for turn in count() if self._rounds is None else range(self._rounds):
            if self.past(0.88):
                return
            live = sorted((each for each in self.climbers if each.tried), key=lambda each: each.space.family.promise)
            if not live:
                climber = self.climbers[turn % len(self.climbers)]
                climber.survey()
            elif turn % 2:  # press on where the claim is tightest, by a screen that has no noise to chase
                ranked = sorted(live, key=lambda each: (not each.screen.by_moments, -each.best.strain))
                climber = ranked[min(random.geometric(0.4), len(live)) - 1]
                climber.climb(2 * _GENERATIONS, lambda: self.past(0.88), afresh=False)
            else:
                climber = live[turn // 2 % len(live) if turn % 8 else 0]
                climber.climb(_GENERATIONS, lambda: self.past(0.88), afresh=True)
            yield climber

    def _in_a_smaller_space(self, winner: Climber) -> Finding | None:
        family = winner.space.family
        until = (time.monotonic() - self._began) / self._seconds + 0.15
        for climber in self.climbers[: self.climbers.index(winner)]:
            other = climber.space.family
            if climber.tried and other.n_data <= family.n_data and other.d <= family.d and not self.past(until):
                climber.climb(_GENERATIONS, lambda: self.past(until), afresh=False)
                if climber.best.strain > self._bars[climber] and (found := self._pursue(climber)):
                    return found
        return None

    def _pursue(self, climber: Climber) -> Finding | None:
        """Widen the margin, shrink, and confirm. After a false lead, this space must do better to be heard again."""
        screen = climber.screen
        if climber.best.strain < _PLAIN and not screen.is_slow:
            climber.climb(_GENERATIONS, lambda: self.past(1), afresh=False)
        lead = climber.best
        if self._is_worth_shrinking(climber, lead.genes):
            needed = min(lead.strain * (0.1 if screen.by_moments else 0.7), 2 * _PLAIN)
            for genes in (simpler_genes(screen, lead, needed, lambda: self.past(1.2)), lead.genes):
                found = self._exact(climber, genes, needed, budget=0.2)
                if found and found.result.verdict == "violated":
                    return self._tidied(found)
            if self.confirmed:
                return self._tidied(self.confirmed)
        self._bars[climber] = min(1.5 * lead.strain, 100 * self._bars[climber] + 0.02 * (not screen.by_moments))
        climber.forget()
        return None

    def _is_worth_shrinking(self, climber: Climber, genes: Genes) -> bool:
        """Where each look is a whole check, shrinking is so slow that the lead is confirmed first."""
        if not climber.screen.is_slow:
            return bool(climber.screen(climber.space.trial(genes), fine=True).strain.max() > SUSPECT)
        found = self._exact(climber, genes, np.inf, budget=0.2)
        return found is not None and found.result.verdict == "violated"

    def _exact(self, climber: Climber, genes: Genes, needed: float, budget: float) -> Finding | None:
        """At the first step with the strain needed, or else the most. A problem on an edge may round across it."""
        for margin in (0, 1e-5):
            trial = climber.space.trial(genes, margin)
            sides = climber.screen(trial)
            if sides.strain.max() == -np.inf:
                continue
            k = sides.steps[int(np.minimum(sides.strain[0], needed).argmax())]
            try:
                problem = climber.space.problem(trial, 0)
            except BoundcheckError:  # beyond the limits on a problem's numbers
                continue
            found = self.check(problem if k is None else problem.replace(steps=k), budget)
            if found.result.verdict != "not-applicable":
                return found
        return None

    def _tidied(self, found: Finding) -> Finding:
        """Each try costs a check, so only an exact counterexample gets them."""
        if "k" in found.result.at:
            found = Finding(found.problem.replace(steps=found.result.at["k"]), found.result)
        for key in ("eta", "w0", "v0") if found.result.evidence == "exact" else ():
            for problem in simpler_settings(found.problem, key):
                result = verify(self.claim, problem, method="exact")
                if result.verdict == "violated" or self.past(1.3):
                    found = Finding(problem, result) if result.verdict == "violated" else found
                    break
        return found

    def tightest(self) -> Finding | None:
        """Of the best problems screened, the one whose limits come nearest to the bound, or cross it."""
        ranked = sorted((each for each in self.climbers if each.nearest.genes), key=lambda each: -each.nearest.strain)
        precise = [climber for climber in ranked if climber.screen.by_moments]
        best: Finding | None = None
        winner = None
        for climber in dict.fromkeys(precise[:2] + ranked[:2] + ranked):
            if best and ((best.result.ratio and climber not in precise[:2] + ranked[:2]) or self.past(1.05)):
                break
            found = self._exact(climber, climber.nearest.genes, np.inf, budget=0.01)
            if found and (best is None or self._shown_strain(found) > self._shown_strain(best)):
                best, winner = found, climber
        if best and winner and best.result.verdict != "violated" and not winner.screen.is_slow:
            simple = simpler_genes(winner.screen, winner.nearest, winner.nearest.strain - 1e-6, lambda: self.past(1.1))
            found = self._exact(winner, simple, np.inf, budget=0.01)
            best = found if found and self._shown_strain(found) > self._shown_strain(best) - 2e-6 else best
        return best

    def _shown_strain(self, found: Finding) -> float:
        """From the limit that faces the bound, so that noise in an estimate does not win."""
        result, upper = found.result, self.claim.comparison.tree.rel_op[0] != ">"
        limit, bound = result.measured.low if upper else result.measured.high, result.bound.value
        if "dim(" in self.claim.used and result.measured.value is not None and bound is not None:  # a fit has no limits
            limit = (min if upper else max)(result.measured.value, bound)
        if result.verdict == "violated" or limit is None or bound is None or limit == bound == 0:
            return np.inf if result.verdict == "violated" else -1e9
        return (limit - bound if upper else bound - limit) / (abs(bound) or 1)
