"""Hypothesis strategies over the spaces of a claim. They draw small fractions and edges, and shrink towards them."""

from collections.abc import Sequence
from fractions import Fraction
from math import prod

import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis import strategies as st

from boundcheck.search.families.family import Genes
from boundcheck.search.space import Space


@st.composite
def simple_genes(draw: st.DrawFn, spaces: Sequence[Space]) -> tuple[Space, Genes]:
    space = draw(st.sampled_from(spaces))
    genes = {}
    for name, gene in space.genes.items():
        values = [float(Fraction(draw(st.sampled_from(gene.simple)))) for _ in range(prod(gene.shape))]
        genes[name] = np.reshape(values, (1, *gene.shape))
    return space, genes


def first_wave(spaces: Sequence[Space], count: int, random_seed: int) -> dict[Space, Genes]:
    """About this many simple problems, gathered into one population for each space."""
    drawn: dict[Space, list[Genes]] = {}

    @seed(random_seed)
    @settings(
        max_examples=count,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(simple_genes(spaces))
    def collect(example: tuple[Space, Genes]) -> None:
        drawn.setdefault(example[0], []).append(example[1])

    collect()
    return {space: {name: np.concatenate([g[name] for g in all_]) for name in all_[0]} for space, all_ in drawn.items()}
