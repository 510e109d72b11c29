"""The exact methods, applied to an observable. Each raises `Unknown` where it does not apply."""

from functools import reduce
from typing import Any

import numpy as np

from boundcheck.arithmetic.arrays import Array, alike, concatenate, identity, pack
from boundcheck.arithmetic.enclosure import Enclosure
from boundcheck.arithmetic.intervals import Intervals
from boundcheck.arithmetic.vector import Vector
from boundcheck.errors import Unknown
from boundcheck.estimators.bench import Bench, Instant
from boundcheck.estimators.observable import GAP, MEAN, OFFSET, SECOND, SETTLED, SLOPE, SPREAD, Observable
from boundcheck.exact.forms import Form, Length, Quadric
from boundcheck.exact.transfer import operators, stationary_gap
from boundcheck.formula.evaluator import OPERATIONS
from boundcheck.problems.absorbing import AbsorbingSet
from boundcheck.problems.affine import AffineLosses

_BLOCKS = {"offset": {OFFSET, SECOND, MEAN}, "spread": {SPREAD, SECOND}, "total": {MEAN}}


def by_moments(bench: Bench, observable: Observable, instant: Instant) -> Any:
    """The observable as a `Form`, a `Quadric` or a `Length`."""
    losses = bench.problem.losses
    if not (isinstance(losses, AffineLosses) and bench.reach.centred):
        raise Unknown("moment equations need quadratic losses with a minimiser")
    operations = {
        **OPERATIONS,
        GAP: lambda x: x.dot(x.through(losses.hessian)) * (Enclosure.of(1) / 2),
        SLOPE: lambda x: x.through(losses.hessian),
    }

    def average(inner: Observable) -> Quadric:
        return Quadric(inner.on(_forms(bench, inner, instant, averaged=True), operations).mean + 0)

    try:
        value = observable.on(_forms(bench, observable, instant), operations, average)
    except (TypeError, AttributeError):  # an operation that these values do not have
        value = None
    if not isinstance(value, Form | Quadric | Length):
        raise Unknown("the observable is not a polynomial of degree 2")
    return value


def _forms(bench: Bench, observable: Observable, instant: Instant, averaged: bool = False) -> dict[str, Form]:
    problem, (k, v0), one = bench.problem, instant, pack([Enclosure.of(1)])
    stationary = SETTLED in observable.needs
    if (stationary or v0 == "stationary") and bench.covariance is None:
        raise Unknown("the chain is not shown to be stable in mean square")
    if stationary:
        unit = identity(problem.d + 1, one)
        return {SETTLED: Form(unit[:-1], _second_moments(unit[-1], unit[:-1], bench.covariance))}
    assert k is not None
    blocks = tuple(block for block, names in _BLOCKS.items() if names & observable.needs)
    recursion = bench.recursion(blocks)
    offset = (problem.w0 - problem.w_star).array
    second = problem.w_star if v0 == "stationary" else v0 or problem.w0
    starts = {"offset": offset, "spread": (second - problem.w0).array, "total": identity(problem.d, one)[0] * 0}
    unit, start = identity(recursion.size, one), concatenate([*(starts[block] for block in blocks), one])
    random = v0 == "stationary" and "spread" in blocks
    initial = _second_moments(start, *((unit[recursion.rows("spread")], bench.covariance) if random else ()))
    moments = recursion.after(k, initial, averaged=averaged)
    forms = {block: Form(unit[recursion.rows(block)], moments) for block in blocks}
    return {
        name: reduce(Form.__add__, (forms[block] for block in parts)) * scale
        for name, parts, scale in (
            (OFFSET, ["offset"], Enclosure.of(1)),
            (SPREAD, ["spread"], Enclosure.of(1)),
            (SECOND, ["offset", "spread"], Enclosure.of(1)),
            (MEAN, ["total"], Enclosure.of(1) / k),
        )
        if name in observable.needs
    }


def _second_moments(mean: Array, rows: Array = None, covariance: Array = None) -> Array:
    """Of a state with this mean, of which these rows have this covariance."""
    if rows is None:
        return mean[:, None] * mean
    mean, rows, covariance = alike(mean, rows, covariance)
    return mean[:, None] * mean + rows.mT @ covariance @ rows


def by_enumeration(bench: Bench, observable: Observable, instant: Instant, entries: int) -> Any:
    """The observable's value on each path, if arrays of this many entries hold them all."""
    k, v0 = instant
    paths = bench.paths(bench.problem.w0)
    if k is None or SETTLED in observable.needs or v0 == "stationary" or k > paths.depth(entries):
        raise Unknown("there are too many paths to list")

    def state(step: int, needs: frozenset[str]) -> dict[str, Vector]:
        found = {OFFSET: bench.offsets(paths.earlier(step, k))}
        if v0 is not None and needs & {SECOND, SPREAD}:
            second = bench.paths(v0).earlier(step, k)
            found |= {SECOND: bench.offsets(second), SPREAD: Vector(second - paths.earlier(step, k))}
        if MEAN in needs:
            found[MEAN] = bench.offsets(sum(paths.earlier(j, k) for j in range(step)) / step)
        return found

    def average(inner: Observable) -> Any:
        values = (inner.on(state(step, inner.needs), bench.operations) for step in range(k))
        return OPERATIONS["Add"](*values) * (Enclosure.of(1) / k)

    return observable.on(state(k, observable.needs), bench.operations, average)


def grows_to_stationary(bench: Bench, observable: Observable) -> bool:
    """Whether the observable's mean, for a chain started at w_star, is a lower limit of its stationary mean.

    On quadratics a stationary draw is, on average over its distant past, where that chain is. Jensen's inequality
    does the rest for a convex observable; and where the draw has no mean, one that grows like these is infinite.
    """
    problem = bench.problem
    convex = observable.is_just("norm", SETTLED) or observable.is_just(GAP, SETTLED)
    return convex and isinstance(problem.losses, AffineLosses) and bench.reach.centred and problem.mu.low > 0


def stationary_floor(bench: Bench, observable: Observable, entries: int) -> Enclosure:
    if not grows_to_stationary(bench, observable):
        raise Unknown("paths from w_star give no limit on this observable")
    paths = bench.paths(bench.problem.w_star)
    values = observable.on({SETTLED: bench.offsets(paths.at(min(paths.depth(entries), 64)))}, bench.operations)
    return Enclosure.between(values.mean().enclosure(), np.inf)


def by_transfer(bench: Bench, observable: Observable) -> Enclosure:
    problem = bench.problem
    if isinstance(problem, AbsorbingSet) and observable.is_just(GAP, SETTLED):
        return stationary_gap(problem)
    if isinstance(problem, AbsorbingSet) and observable.needs == {SETTLED} and problem.d == 1:
        (operator,) = operators(problem)
        values: Intervals = observable.on({SETTLED: bench.offsets(operator.cells[:, None])}, bench.operations)
        return operator.mean_of(values)
    raise Unknown("the grid takes the gap on an absorbing set, or any observable of one coordinate")
