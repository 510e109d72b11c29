"""The problems of one family that meet a claim's hypotheses. They are made to, by solving for knobs and the step."""

from __future__ import annotations

from collections.abc import Callable, Set
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray

from boundcheck.algorithms.variants import Variant
from boundcheck.arithmetic.arrays import is_exact
from boundcheck.arithmetic.intervals import Floats, Mask
from boundcheck.claims.claim import Claim
from boundcheck.claims.vocabulary import SECOND_CHAIN
from boundcheck.errors import Unknown
from boundcheck.problems.problem import Problem
from boundcheck.search.constants import FloatConstants, exact_row, significant, simplest
from boundcheck.search.construction import Conditions, is_strict, residual
from boundcheck.search.families import families
from boundcheck.search.families.family import KNOBS, Family, Gene, Genes, start_offsets
from boundcheck.search.float_evaluator import FloatEvaluator, spread
from boundcheck.search.pinned import pinned
from boundcheck.search.searched_variants import DECAY, SCREENED, VARIANTS, SearchedVariant, decay_formula, decayed
from boundcheck.search.step import admissible_steps

_PROBES = 24
_LEAST, _MOST = {"scale": 1e-9, "floor": -1e3}, 1e9  # for the knobs


@dataclass(frozen=True)
class Candidates:
    """A population with its first step sizes and the values of the claim's parameters."""

    constants: FloatConstants
    given: dict[str, Floats]
    schedule: Callable[[Floats], Floats] | None = None  # the step size at steps laid along the second axis

    @property
    def genes(self) -> Genes:
        return self.constants.genes

    def rows(self, chosen: list[int] | NDArray[np.intp]) -> Genes:
        return {name: values[chosen] for name, values in self.genes.items()}

    def step_sizes(self, last: int) -> Floats:
        """From the first step on."""
        sizes = self.schedule(np.arange(1.0, last + 1).reshape(1, -1, 1, 1)) if self.schedule else self.given["eta"]
        return np.broadcast_to(sizes, (len(self.genes["scale"]), last, 1, 1))

    def at(self, steps: list[int]) -> FloatEvaluator:
        """The constants at these steps."""
        k, eta = np.array(steps, dtype=float).reshape(1, -1, 1, 1), self.given["eta"]
        sums = [k * eta, k * eta**2]
        if self.schedule:
            sizes = self.step_sizes(max(1, *steps))
            eta = sizes[:, np.maximum(np.array(steps) - 1, 0)]
            from_zero = np.concatenate([0 * sizes[:, :1], sizes], axis=1)
            sums = [(from_zero**power).cumsum(axis=1)[:, steps] for power in (1, 2)]
        return self.constants.table(**{"eta_sum": sums[0], "eta_square_sum": sums[1], **self.given, "eta": eta, "k": k})


def spaces(claim: Claim) -> list[SearchSpace]:
    """One for each family whose shape the hypotheses allow, and a few for each variant, from the smallest up."""
    conditions = Conditions(claim)
    found = spaces_with(conditions, None)
    for variant in (VARIANTS[name] for name in claim.allows if name in VARIANTS):
        suited = spaces_with(conditions, variant)
        smallest = sorted(suited, key=lambda space: space.family.n_maps == 1)[: variant.families - 1]
        found += dict.fromkeys(smallest + sorted(suited, key=lambda space: space.family.richness)[:1])
    return sorted(found, key=lambda space: space.family.size)


def spaces_with(conditions: Conditions, variant: SearchedVariant | None) -> list[SearchSpace]:
    """All that have this variant, or none."""
    shapes = families(conditions.asked_sizes)
    shapes = [shape for shape in dict.fromkeys(map(variant.shape, shapes)) if shape] if variant else shapes
    # A quadratic in several dimensions is separable if its Hessians are diagonal.
    shapes = [
        replace(shape, diagonal=True) if shape.kind == "quadratic" and not _fits(conditions, shape) else shape
        for shape in shapes
    ]
    return [SearchSpace(conditions, shape, variant) for shape in shapes if _fits(conditions, shape)]


def _fits(conditions: Conditions, family: Family) -> bool:
    table = FloatEvaluator(lambda tree: spread(family.shape_constants[tree.name]) if tree.is_Symbol else None)
    is_simple = family.d == 1 or (family.diagonal and family.n_data == family.d == 2)
    has_sets = family.kind == "well" or (
        family.kind == "quadratic" and family.convex and family.n_maps > 1 and is_simple
    )
    return (has_sets or not conditions.need_wells) and all(table.holds(atom).all() for atom in conditions.on_shape)


class SearchSpace:
    def __init__(self, conditions: Conditions, family: Family, variant: SearchedVariant | None = None) -> None:
        self.conditions, self.claim, self.family, self.variant = conditions, conditions.claim, family, variant
        is_screened = variant is None or variant.name in SCREENED
        self.need_verify = conditions.need_verify(family.flags["quadratic"]) or not is_screened
        longest = 1 - 1e-5 if any(map(is_strict, conditions.on_step)) else 1
        # Where each problem goes through `verify`, slow chains would take all the time.
        shortest, simple = (0.2, ()) if self.need_verify else (1e-4, ("1/100",))
        step = Gene((), shortest, longest, ("1/2", "1", "1/4", "9/10", *simple), power=2)
        self.genes = {**KNOBS, **family.own_genes(), "heading": Gene.signed(family.d), "step": step}
        if self.need_verify and self.genes["floor"] is KNOBS["floor"]:
            self.genes["floor"] = Gene((), 0.1, 1, ("1/2", "1", "1/3", "1/7"))
        if conditions.need_wells:  # without noise there are no absorbing sets
            self.genes["noise"] = replace(self.genes["noise"], low=0.01, simple=("1/5", "1", "1/3", "2"))
        self.genes |= {"apart": Gene.signed(family.d)} if self.claim.used & SECOND_CHAIN else {}
        self.genes |= DECAY if conditions.decays else {}
        self.genes |= {f"variant {variant.name}": variant.gene} if variant else {}
        self.genes |= {f"parameter {name}": Gene.share() for name in self.claim.parameters}
        self.width = sum(gene.size for gene in self.genes.values())

    def variants_of(self, candidates: Candidates) -> dict[str, Mask | bool]:
        """Which of the candidates have each variant."""
        varies = candidates.genes["decay"] > 0 if self.conditions.decays else self.conditions.varies
        found: dict[str, Mask | bool] = {Variant.VARYING_STEP: varies}
        return found | (
            {self.variant.name: candidates.genes[f"variant {self.variant.name}"] > 1e-9} if self.variant else {}
        )

    def pin_to_extremes(self, units: Floats) -> None:
        """Give every Hessian both the least and the greatest curvature, as worst cases mostly do.

        Differential evolution never moves what its whole population agrees on, so it then searches only the rest.
        """
        if "spectra" in self.genes and self.family.d > 1:
            columns = self._by_gene(np.arange(self.width)[None])["spectra"][0]
            units[:, columns[:, 0]], units[:, columns[:, -1]] = 1, 0

    def _by_gene(self, rows: Any) -> Genes:
        parts = np.split(rows, np.cumsum([gene.size for gene in self.genes.values()])[:-1], axis=1)
        return {
            name: x.reshape(len(rows), *gene.shape) for (name, gene), x in zip(self.genes.items(), parts, strict=True)
        }

    def decoded(self, units: Floats) -> Genes:
        """Genes from rows of numbers between 0 and 1."""
        genes = {name: self.genes[name].from_unit(part) for name, part in self._by_gene(units).items()}
        if self.need_verify:  # which is quicker on short fractions, and can show that they meet an equality
            for name, gene in self.genes.items():
                genes[name] = significant(genes[name], 2).clip(gene.low, gene.high)
        return genes

    def simple(self, random: np.random.Generator, count: int) -> Genes:
        """So many problems in small fractions and edge values."""
        return {name: random.choice(gene.simple_values, (count, *gene.shape)) for name, gene in self.genes.items()}

    def _residual(self, relation: sympy.Basic, genes: Genes) -> Floats:
        values = residual(relation, FloatConstants(self.family, genes).table())[:, 0, 0]
        worst = np.abs(values).argmax(axis=1) if relation.rel_op == "==" else values.argmax(axis=1)
        return np.take_along_axis(values, worst[:, None], 1)[:, 0] + 0 * genes["scale"]  # type: ignore[no-any-return]

    @cached_property
    def _knobs(self) -> list[tuple[sympy.Basic, str]]:
        """The knob to solve each condition for, in the order of solving. One that is often true needs none."""
        probe, chosen = (
            self.decoded(np.random.default_rng(0).uniform(0.15, 0.85, (_PROBES, self.width))),
            list[tuple[sympy.Basic, str]](),
        )
        for relation in self.conditions.on_losses:
            before = self._residual(relation, probe)
            if ((before < 0).mean() > 0.3 and is_strict(relation)) or (relation.rel_op != "==" and (before <= 0).all()):
                continue
            moved = {
                knob: np.abs(self._residual(relation, probe | {knob: probe[knob] * 1.01}) - before) for knob in KNOBS
            }
            effects = {
                knob: np.median(np.nan_to_num(change / (np.abs(before) + 1e-9))) for knob, change in moved.items()
            }
            taken = [knob for other, knob in chosen if "==" in (other.rel_op, relation.rel_op) or knob == "scale"]
            free = [knob for knob in KNOBS if effects[knob] > 1e-7]
            if free := [knob for knob in free if knob not in taken] or free:
                chosen.append((relation, _suited(relation, free)))
        return sorted(chosen, key=lambda pair: ["scale", "floor", "noise", "start"].index(pair[1]))

    def _solved(self, relation: sympy.Basic, knob: str, genes: Genes, margin: float) -> Genes:
        """The secant method, on the problems that miss. An inequality is then met at its edge."""
        miss = self._residual(relation, genes)
        rows = (
            np.abs(miss) > 1e-13
            if relation.rel_op == "=="
            else miss > (-1e-13 if is_strict(relation) or margin else 1e-13)
        )
        if not rows.any():
            return genes
        inward = 0 if relation.rel_op == "==" else max(margin, 0.02 * is_strict(relation))
        part = {name: values[rows] for name, values in genes.items()}
        last, missed, value = part[knob], miss[rows], part[knob] * 1.05 + 0.01
        for attempt in range(8):
            miss = self._residual(relation, part | {knob: value})
            slope = (miss - missed) / (value - last)
            step = np.nan_to_num(miss / slope, posinf=0, neginf=0)
            target = value - step
            last, missed = value, miss
            value = np.clip(
                np.where((target < -1e-9) & (knob != "floor"), value / 10, target), _LEAST.get(knob, 0), _MOST
            )
            if ((np.abs(step) <= 1e-9 * np.abs(value)) | (value == last) | (value != target)).all() and attempt:
                break
        if inward:
            nudged = value + inward * (np.abs(value) + (np.abs(value) < 1e-9))
            value = np.where(self._residual(relation, part | {knob: nudged}) < 0, nudged, 2 * value - nudged)
        solved = genes[knob].copy()
        value = np.where(np.isfinite(value), np.where(np.abs(value) < 1e-12, 0, value), part[knob])
        solved[rows] = np.clip(value, _LEAST.get(knob, 0), _MOST)
        return genes | {knob: solved}

    def candidates(self, genes: Genes, margin: float = 0) -> Candidates:
        """`margin` keeps clear of edges, for when rounding to fractions would cross one."""
        coupled = {"scale", "floor"} <= {knob for _, knob in self._knobs}
        for relation, knob in [
            pair for pair in self._knobs if pair[1] in ("scale", "floor")
        ] * 2 * coupled + self._knobs:
            genes = self._solved(relation, knob, genes, margin)
        constants, given = FloatConstants(self.family, genes), dict[str, Floats]()

        def choose(names: Set[str]) -> None:
            """The parameters' values, and those that an equality gives."""
            nonlocal constants, genes
            for name in names & self.claim.parameters.keys():
                low, high = map(constants.table(**given), self.conditions.ranges[name])
                given[name] = low + (high - low) * spread(genes[f"parameter {name}"]).clip(margin, 1 - margin)
            for name in (name for name in self.conditions.set_to if name in names):
                value = constants.table(**given)(self.conditions.set_to[name]) + 0 * spread(genes["scale"])
                if name in self.claim.parameters:
                    given[name] = value
                elif self.variant and name == self.variant.size:
                    genes = genes | {f"variant {self.variant.name}": value.ravel()}
                    constants = FloatConstants(self.family, genes)

        choose({*self.claim.parameters, *self.conditions.sizes_of_variants} - self.conditions.after_step)
        if (tree := self.conditions.schedule) is not None:
            given["eta"] = constants.table(k=spread(1.0), **given)(tree) + 0 * spread(genes["scale"])
            choose(self.conditions.after_step)
            return Candidates(constants, given, lambda k: constants.table(k=k, **given)(tree))
        usual = self.family.longest_step / constants.named("alpha_i").max(axis=3, keepdims=True)
        low, high = admissible_steps(self.conditions.on_step, lambda eta: constants.table(eta=eta, **given), usual)
        high = np.minimum(high, usual) if self.family.longest_step == 1 else high
        given["eta"] = low + (high - low) * spread(genes["step"]).clip(0, self.genes["step"].high - margin)
        choose(self.conditions.after_step)
        return Candidates(constants, given, partial(decayed, given["eta"], genes) if "decay" in genes else None)

    def problem(self, candidates: Candidates, row: int, steps: int | None = None) -> Problem:
        """One of the candidates, in fractions. It leaves `verify` no start or parameter to choose."""
        genes = exact_row(candidates.genes, row)
        problem = self.family.problem(genes)
        centre: Any = simplest(candidates.constants.population.w_star[row], 1e-9)
        try:
            if self.family.flags["quadratic"] and is_exact(problem.w_star.array):
                centre = np.array([Fraction(str(x)) for x in problem.w_star.array])
        except Unknown:
            pass
        starts = {name: (centre + offset[0]).tolist() for name, offset in start_offsets(genes).items()}
        given = {
            name: simplest(np.broadcast_to(x.ravel(), len(candidates.genes["step"]))[row]).item()
            for name, x in candidates.given.items()
        }
        eta = given.pop("eta")
        eta = decay_formula(eta, genes) if "decay" in genes else eta
        starts |= self.variant.settings(genes[f"variant {self.variant.name}"][0], self.family) if self.variant else {}
        starts |= {"steps": steps} if steps else {}
        return pinned(self.conditions, problem.replace(eta=eta, **starts, **({"parameters": given} if given else {})))


def _suited(relation: sympy.Basic, knobs: list[str]) -> str:
    """The first, except that a condition on the least curvature alone is for the floor."""
    on_least = {symbol.name for symbol in relation.free_symbols} <= {"mu", "beta_i", "beta_j", "l2"}
    return "floor" if on_least and "floor" in knobs else knobs[0]
