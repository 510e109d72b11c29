"""What a problem is: its constants, its data and its absorbing sets."""

from dataclasses import asdict, dataclass
from typing import Any

from boundcheck.checks.result import Estimate, plain_value
from boundcheck.checks.verify import ProblemLike
from boundcheck.claims.vocabulary import NAMES
from boundcheck.errors import Unknown
from boundcheck.estimators.basins import basin_probabilities
from boundcheck.estimators.bench import Bench
from boundcheck.estimators.names import CONSTANTS
from boundcheck.exact.splitting import splitting_length
from boundcheck.exact.transfer import lyapunov, operators, square_growth, stationary_gap
from boundcheck.formula.calculus import LINE
from boundcheck.formula.sorts import Shape
from boundcheck.problems.absorbing import AbsorbingSet, absorbing_sets
from boundcheck.problems.design import DataProblem
from boundcheck.problems.files import as_problem

_SLOW = ("inf_i", "delta_star")  # a minimisation for each batch


@dataclass(frozen=True)
class SetSummary:
    box: list[list[float]]
    w_star: list[float]
    H: float
    R: float
    error: Estimate  # the stationary mean of F − F(w_star)
    lyapunov: Estimate
    spectrum: list[Estimate]  # each coordinate's exponent
    second_moment_exponent: Estimate  # Λ(2), the growth rate of the logarithm of the derivative's mean square
    splitting_length: int | None
    probability: Estimate  # of ending here from w0
    holds_global_minimum: bool | None


@dataclass(frozen=True)
class Analysis:
    """A constant that cannot be established is None, and a note says why."""

    kind: str
    constants: dict[str, Any]
    steps: int
    region: list[list[float]] | None  # a box round the region that the constants are taken on, if not all of space
    data: dict[str, int | None] | None
    absorbing_sets: list[SetSummary]
    notes: list[str]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def analyze(problem: ProblemLike) -> Analysis:
    """Describe a problem.

    Example:
        analyze("examples/iris.toml").constants["sigma"]
    """
    problem = as_problem(problem)
    bench, constants, reasons = Bench(problem), {}, dict[str, list[str]]()
    for name in NAMES:
        if name in CONSTANTS and name not in _SLOW and (name not in ("l2", "x_max") or name in problem.data_constants):
            try:
                constants[name] = plain_value(CONSTANTS[name](bench), NAMES[name].sort.shape is Shape.TRUTH)
            except Unknown as reason:
                constants[name] = None
                reasons.setdefault(str(reason), []).append(name)
    notes = [*problem.notes, *(f"No {', '.join(names)}: {reason}." for reason, names in reasons.items())]
    if problem.batches is None:
        notes.append("The batches are too many to list, so alpha_i and beta_i are one pair valid for all of them.")
    sets = []
    if problem.losses.separable:
        try:
            parts = absorbing_sets(problem)
            chances = basin_probabilities(problem, parts)
            sets = [_summary(part, Estimate.of(*chance)) for part, chance in zip(parts, chances, strict=True)]
        except Unknown as reason:
            notes.append(f"No absorbing sets: {reason}.")
    region = None if problem.box is None else [[float(low), float(high)] for low, high in problem.box]
    data = None
    if isinstance(problem, DataProblem):
        data = {"rows": problem.n_data, "features": problem.design.features, "classes": problem.classes}
    return Analysis(problem.kind, constants, problem.steps, region, data, sets, notes)


def _summary(part: AbsorbingSet, probability: Estimate) -> SetSummary:
    try:
        length = splitting_length(part)
    except Unknown:
        length = None
    try:
        is_global = all(any(x.meets(well.bottom) for x in well.mean.lowest_points(*LINE)) for well in part.wells)
    except Unknown:
        is_global = None
    return SetSummary(
        box=part.ends,
        w_star=part.w_star.tolist(),
        H=float(part.H),
        R=float(part.R),
        error=Estimate.of(stationary_gap(part)),
        lyapunov=Estimate.of(lyapunov(part)),
        spectrum=[Estimate.of(operator.lyapunov) for operator in operators(part)],
        second_moment_exponent=Estimate.of(square_growth(part).at_least(0).log()),
        splitting_length=length,
        probability=probability,
        holds_global_minimum=is_global,
    )
