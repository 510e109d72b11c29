"""The departures from plain SGD that are searched, where a claim allows them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from boundcheck.arithmetic.intervals import Floats
from boundcheck.search.families.family import Family, Gene, Genes
from boundcheck.search.float_evaluator import spread

# A step size of eta·((1 + delay)/(k + delay))^decay, or now and then one that grows instead. The screen follows it.
DECAY = {
    "decay": Gene((), 0, 1, ("1", "0", "1/2")),
    "delay": Gene((), 0, 30, ("0", "1", "10"), power=2),
    "growth": Gene.share(),
}


def _exponent(genes: Genes) -> Any:
    return np.where(genes["growth"] > 0.8, -genes["decay"], genes["decay"])


def decayed(first: Floats, genes: Genes, k: Floats) -> Floats:
    delay = spread(genes["delay"])
    return first * ((1 + delay) / (k + delay)) ** spread(_exponent(genes))


def decay_formula(first: Fraction, genes: Genes) -> Fraction | str:
    decay, delay = _exponent(genes)[0], genes["delay"][0]
    if not decay:
        return first
    age = f"(k + {delay})" if delay else "k"
    return f"{first * (1 + delay)}/{age}" if decay == 1 else f"{first}*({1 + delay}/{age})^({decay})"


@dataclass(frozen=True)
class Variant:
    """One that only `verify` can follow. `settings` gives the problem's keys from the gene's exact value."""

    name: str
    gene: Gene
    settings: Callable[[Any, Family], dict[str, Any]]
    absent: tuple[str, int] | None  # a name of the claim, and the value of it at which there is no such variant
    shape: Callable[[Family], Family | None] = lambda family: family  # None if the family does not suit it
    families: int = 3  # that are always searched
    first_look: int = 16  # problems in the first look at each

    @property
    def size(self) -> str | None:
        """The name that a claim has for the gene."""
        return self.absent[0] if self.absent and self.absent[1] == 0 else None


def tilted(first: Any, family: Family) -> list[Any]:
    """The probabilities of the samples, from the first one's."""
    return [first, *[(1 - first) / (family.n_data - 1)] * (family.n_data - 1)]


def _with_replacement(family: Family) -> Family | None:
    drawn = replace(family, replacement=True, batch=max(family.batch, 2))
    return drawn if drawn.n_maps <= _MOST_MAPS else None


def _of_single_samples(family: Family) -> Family | None:
    return family if family.batch == 1 < family.n_data else None


_MOST_MAPS = 256
_SIZE = Gene((), 0.01, 10, ("1", "1/10", "2", "10"), power=3)
_SHARE = Gene((), 0.01, 0.99, ("1/2", "9/10", "1/4", "1/10"))
_TILT = replace(_SHARE, simple=("9/10", "1/10", "1/5", "3/4"))
_RATE = Gene((), 0.2, 1, ("1/2", "1", "1/4"))  # so that the batch grows within the steps that are checked

VARIANTS = {
    variant.name: variant
    for variant in (
        Variant("replacement", _SHARE, lambda *_: {"replacement": True}, ("batch", 1), _with_replacement, 1, 3),
        Variant("varying-batch", _RATE, lambda x, _: {"batch": f"{x}*k"}, ("batch", 1), _of_single_samples),
        Variant("probabilities", _TILT, lambda x, f: {"probabilities": tilted(x, f)}, None, _of_single_samples),
        Variant("noise", _SIZE, lambda x, _: {"noise": x}, ("noise_scale", 0)),
        Variant("random-start", _SIZE, lambda x, _: {"w0_spread": x}, ("w0_spread", 0)),
        Variant("momentum", _SHARE, lambda x, _: {"momentum": x}, ("momentum", 0)),
    )
}
