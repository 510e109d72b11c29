"""A claim as it is stated."""

from collections.abc import Iterator

from rich.console import RenderableType

from boundcheck.claims.asymptotics import asymptotics
from boundcheck.claims.claim import Claim
from boundcheck.claims.scaling import scaling_faults
from boundcheck.claims.typesetting import latex, typeset
from boundcheck.report.terminal import console, indented, table, text


def _meanings(claim: Claim) -> dict[str, str]:
    return {name: entry.meaning for name, entry in claim.names.items() if name in claim.used}


def _has_unicode() -> bool:
    return not console().options.ascii_only


def symbolic_check(claim: Claim) -> list[str]:
    limits = [f"As {limit}, the bound {fate}." for limit, fate in asymptotics(claim).items()]
    if not _has_unicode():
        limits = [line.replace("→", "->").replace("∞", "inf") for line in limits]
    return [*(scaling_faults(claim) or [_no_scaling_fault(claim)]), *limits]


def _no_scaling_fault(claim: Claim) -> str:
    if unknown := claim.uses(claim.comparison.tree) & {*claim.own, "lojasiewicz("}:
        names = ", ".join(sorted(name.removesuffix("(") for name in unknown))
        return f"No fault in scaling was found, but how {names} should scale is not known."
    return "Both sides scale alike when the loss or w is rescaled."


def as_dict(claim: Claim) -> dict[str, object]:
    return {
        "id": claim.id,
        "title": claim.title,
        "source": claim.source,
        "about": claim.about,
        "expect": claim.expect,
        "each": claim.each,
        "allows": claim.allows,
        "schedule": claim.schedule and claim.schedule.text,
        "inputs": claim.inputs,
        "assume": [condition.text for condition in claim.assumptions],
        "claim": claim.comparison.text,
        "let": {name: formula.text for name, formula in claim.let.items()},
        "read_as": claim.readings,
        "latex": latex(claim.comparison.tree),
        "parameters": {name: [end.text for end in ends] for name, ends in claim.parameters.items()},
        "scaling_faults": scaling_faults(claim),
        "limits": asymptotics(claim),
        "names": _meanings(claim),
        "examples": [
            {"problem": str(example.problem.resolve()), "expect": example.expect} for example in claim.examples
        ],
    }


def statement(claim: Claim) -> Iterator[RenderableType]:
    yield text(claim.title or claim.id, "bold")
    if origin := "\n".join(filter(None, [claim.source, " ".join(claim.about.split())])):
        yield text(origin)
    if claim.schedule:
        yield from (text("\nTake as step k", "bold"), indented(text(claim.schedule.text)))
    if claim.allows:
        yield from (text("\nAlso for", "bold"), indented(text(", ".join(claim.allows))))
    if claim.assumptions:
        yield text("\nAssume on each absorbing set" if claim.each else "\nAssume", "bold")
        yield from (indented(text(condition.text)) for condition in claim.assumptions)
    yield text("\nThen (known to be false)" if claim.expect == "violated" else "\nThen", "bold")
    comparison = claim.comparison
    drawn = typeset(comparison.tree, _has_unicode()) if len(comparison.text) < 1000 else comparison.text
    yield indented(text(drawn if max(map(len, drawn.splitlines())) <= 78 else comparison.text))
    yield text("\nWhere", "bold")
    rows = [[name, f"= {formula.text}"] for name, formula in claim.let.items()]
    yield indented(table(["", ""], [*rows, *_meanings(claim).items()]))
    if claim.readings:
        yield text("\nPasted formulas", "bold")
        for pasted, plain in claim.readings.items():
            yield from (indented(text(pasted)), indented(indented(text(f"is read as {plain}"))))
    yield text("\nSymbolic check, with all batches taken alike", "bold")
    yield from (indented(text(line)) for line in symbolic_check(claim))
    if claim.examples:
        yield text("\nExamples", "bold")
        yield indented(
            table(["", ""], ([example.expect, str(example.problem.resolve())] for example in claim.examples))
        )
