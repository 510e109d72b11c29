"""The departures from plain SGD that are searched, where a claim allows them."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from boundcheck.arithmetic.intervals import Floats
from boundcheck.search.families.family import Family, Gene, Genes
from boundcheck.search.rough import spread

# A step size of eta·((1 + delay)/(k + delay))^decay. The screen follows it in floats.
DECAY = {"decay": Gene((), 0, 1, ("1", "0", "1/2")), "delay": Gene((), 0, 30, ("0", "1", "10"), power=2)}


def decayed(first: Floats, genes: Genes, k: Floats) -> Floats:
    delay = spread(genes["delay"])
    return first * ((1 + delay) / (k + delay)) ** spread(genes["decay"])


def decay_formula(first: Fraction, genes: Genes) -> Fraction | str:
    decay, delay = genes["decay"][0], genes["delay"][0]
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
    suits: Callable[[Family], bool] = lambda family: family.batch < family.n_data
    families: int = 3  # the smallest that suit it
    survey: int = 16  # problems in the first look at each


def _tilted(first: Fraction, family: Family) -> dict[str, Any]:
    return {"probabilities": [first, *[(1 - first) / (family.n_data - 1)] * (family.n_data - 1)]}


_SIZE = Gene((), 0, 10, ("1", "1/10", "2", "10"), power=3)
_SHARE = Gene((), 0.01, 0.99, ("1/2", "9/10", "1/4", "1/10"))

VARIANTS = {
    variant.name: variant
    for variant in (
        Variant("replacement", _SHARE, lambda *_: {"replacement": True}, lambda family: family.batch > 1, 1, 3),
        Variant("varying-batch", _SHARE, lambda x, _: {"batch": f"{x}*k"}, lambda f: f.batch == 1 < f.n_data),
        Variant("probabilities", _SHARE, _tilted, lambda family: family.batch == 1 < family.n_data),
        Variant("noise", _SIZE, lambda x, _: {"noise": x}),
        Variant("random-start", _SIZE, lambda x, _: {"w0_spread": x}),
        Variant("momentum", _SHARE, lambda x, _: {"momentum": x}),
    )
}
