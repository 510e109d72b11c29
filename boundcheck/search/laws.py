"""The law of a population's chains, as equally weighted points (problems, steps, points, d)."""

from functools import cache
from typing import Any

import numpy as np
import sympy

from boundcheck.arithmetic.intervals import Floats
from boundcheck.estimators.observable import GAP, GRADIENT, MEAN, OFFSET, SECOND, STATE, V_MINUS_W, W_INF
from boundcheck.formula.algebra import mentions
from boundcheck.formula.evaluator import head
from boundcheck.search.constants import VARIANCE
from boundcheck.search.families.affine import AffinePopulation
from boundcheck.search.families.family import start_offsets
from boundcheck.search.space import Candidates

Law = dict[str, Floats]

_FOREVER = 1 << 24
_HUGE = 1e60


@cache
def _words(maps: int, paths: int, steps: int) -> Any:
    """A sequence of maps for each path. Any few consecutive steps run through every combination once."""
    window = max(1, int(np.log(paths + 0.5) / np.log(maps))) if maps > 1 else 1
    words, random = list(np.indices([maps] * window).reshape(window, -1)), np.random.default_rng(paths)
    while len(words) < steps:
        between = np.ravel_multi_index(words[len(words) - window + 1 :], [maps] * (window - 1)) if window > 1 else 0
        words.append((words[-window] + random.integers(maps, size=maps ** (window - 1))[between]) % maps)
    return words[:steps]


def along_paths(candidates: Candidates, needs: frozenset[str], steps: list[int], paths: int, burn_in: int) -> Law:
    """Exact for as many steps as the paths can list, and beyond that an even sample."""
    population, family = candidates.constants.population, candidates.constants.family
    weights, starts = family.batches, start_offsets(candidates.genes)

    def run(start: Floats, length: int) -> Floats:
        words = _words(len(weights), paths, max(length, 1))
        states = [np.repeat(start[:, None], len(words[0]), axis=1)]
        for word, eta in zip(words[:length], candidates.step_sizes(length).swapaxes(0, 1), strict=True):
            states.append((states[-1] - eta * population.gradient(states[-1], weights[word])).clip(-_HUGE, _HUGE))
        return np.stack(states, axis=1)

    law = {}
    if W_INF in needs:
        noisy = np.reshape(population.sample_noise.any(axis=(1, 2)), (-1, 1, 1, 1))
        law[W_INF] = run(0 * starts["w0"], burn_in)[:, -1:] * noisy
    if needs - {W_INF}:
        first = run(starts["w0"], steps[-1])
        law[OFFSET] = first[:, steps]
        if MEAN in needs:
            law[MEAN] = running_mean(first)[:, steps]
        if needs & {SECOND, V_MINUS_W}:
            law[SECOND] = run(starts["v0"], steps[-1])[:, steps]
            law[V_MINUS_W] = law[SECOND] - law[OFFSET]
    return law


def running_mean(values: Floats) -> Floats:
    """Over the steps before each, for values at every step from 0."""
    return (values.cumsum(axis=1) - values) / np.maximum(np.arange(values.shape[1]), 1).reshape(1, -1, 1, 1)  # type: ignore[no-any-return]


def degree(tree: sympy.Basic) -> float:
    """Of a polynomial in the state, on quadratic losses."""
    name = head(tree)
    if STATE.isdisjoint(mentions(tree)) or tree.is_Symbol:
        return int(tree.is_Symbol and tree.name in STATE)
    if name == "Pow" and tree.exp == 2:
        return 2 * degree(tree.base.args[0] if head(tree.base) == "norm" else tree.base)
    parts = [degree(part) for part in tree.args]
    rules = {"Add": max(parts), "Mul": sum(parts), "dot": sum(parts), GRADIENT: parts[0], GAP: 2 * parts[0]}
    rules[VARIANCE] = rules[GAP]
    return max(2, parts[0]) if name == "avg" else rules.get(name, np.inf)


def with_the_moments(candidates: Candidates, needs: frozenset[str], steps: list[int]) -> Law:
    """A few points with the chain's own mean and covariance, on which a polynomial of degree 2 has its true mean."""
    population, family, eta = candidates.constants.population, candidates.constants.family, candidates.given["eta"]
    assert isinstance(population, AffinePopulation)
    weights, starts, d = family.batches, start_offsets(candidates.genes), family.d
    settled = W_INF in needs
    blocks = {OFFSET: starts["w0"] * (not settled)}
    blocks |= {V_MINUS_W: starts["v0"] - starts["w0"]} if needs & {SECOND, V_MINUS_W} else {}
    blocks |= {MEAN: 0 * starts["w0"]} if MEAN in needs else {}
    rows = {name: slice(place * d, (place + 1) * d) for place, name in enumerate(blocks)}
    start = np.concatenate([*blocks.values(), np.ones((len(eta), 1))], axis=1)
    count, size = start.shape

    def step(eta: Floats) -> Floats:
        maps = np.tile(np.eye(size), (count, len(weights), 1, 1))
        for name in blocks.keys() - {MEAN}:
            maps[..., rows[name], rows[name]] -= eta * hessians
        maps[..., rows[OFFSET], -1] = -eta[..., 0] * (weights @ population.sample_noise) * (not family.is_full_batch)
        if MEAN in blocks:
            maps[..., rows[MEAN], rows[OFFSET]] = np.eye(d)
        return maps

    hessians = np.einsum("ij,pjab->piab", weights, population.hessians)
    powers = [np.einsum("piab,pice->pacbe", step(eta), step(eta)).reshape(count, size**2, size**2) / len(weights)]
    found = {0: (start[:, :, None] * start[:, None]).reshape(count, -1, 1)}

    for k, each in enumerate(candidates.step_sizes(steps[-1]).swapaxes(0, 1) if candidates.schedule else ()):
        maps, before = step(each[:, None]), found[k].reshape(count, 1, size, size)
        found[k + 1] = (maps @ before @ maps.mT).mean(axis=1).clip(-_HUGE, _HUGE).reshape(count, -1, 1)

    def at(k: int) -> Floats:
        while k not in found and len(powers) < k.bit_length():
            powers.append((powers[-1] @ powers[-1]).clip(-_HUGE, _HUGE))
        if k not in found:
            found[k] = powers[k.bit_length() - 1] @ at(k - (1 << k.bit_length() - 1))
        return found[k]

    moments = np.stack([at(k) for k in ([_FOREVER] if settled else steps)], axis=1).reshape(count, -1, size, size)
    points = _matching(moments)
    law = {name: points[..., rows[name]] for name in blocks}
    if MEAN in law:
        law[MEAN] = law[MEAN] / np.maximum(steps, 1).reshape(1, -1, 1, 1)
    return {W_INF: law[OFFSET]} if settled else law | {SECOND: law[OFFSET] + law.get(V_MINUS_W, 0)}


def _matching(moments: Floats) -> Floats:
    mean = moments[..., :-1, -1]
    scale = np.sqrt(np.abs(np.diagonal(moments, axis1=-2, axis2=-1)[..., :-1])) + 1e-150
    correlation = (
        (moments[..., :-1, :-1] - mean[..., None] * mean[..., None, :]) / scale[..., None] / scale[..., None, :]
    )
    values, axes = np.linalg.eigh(np.nan_to_num(correlation).clip(-1, 1))
    arms = (axes * np.sqrt(mean.shape[-1] * values.clip(0))[..., None, :] * scale[..., None]).mT
    return mean[..., None, :] + np.concatenate([arms, -arms], axis=-2)  # type: ignore[no-any-return]
