"""The checks that a claim file asks for."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from boundcheck.checks.result import Result
from boundcheck.checks.verify import verify
from boundcheck.claims.catalogue import catalogue, is_claim_file, locate
from boundcheck.claims.claim import Claim, Example
from boundcheck.errors import BoundcheckError
from boundcheck.problems.files import input_files, load_problem, problem_text
from boundcheck.search.falsify import falsify

_PATIENCE = 120  # seconds; the rounds end a search long before this, and so make it repeatable


@dataclass(frozen=True)
class Outcome:
    claim: str
    name: str
    expected: str
    verdict: str
    result: Result | None
    problem: str | None = None  # a counterexample that the search found, as a problem file
    notes: tuple[str, ...] = ()
    seconds: float = 0
    statement: str = ""  # the comparison, with its [let] names written out
    changes: tuple[str, ...] = ()  # against a baseline

    @property
    def failures(self) -> list[str]:
        return [f"expected {self.expected}, but got {self.verdict}"] * (self.verdict != self.expected) + [*self.changes]

    def as_dict(self) -> dict[str, Any]:
        about = {"claim": self.claim, "name": self.name, "expected": self.expected, "verdict": self.verdict}
        found = {"counterexample": self.problem, "passed": not self.failures, "failures": self.failures}
        return {**(self.result.as_dict() if self.result else {"notes": self.notes}), **about, **found}


def claim_files(paths: Iterable[str | Path]) -> list[Path]:
    """Catalogue ids, files, and the files under folders that have a `claim` key. By default, the catalogue."""
    files = []
    for path in list(paths) or [entry.id for entry in catalogue()]:
        if Path(path).is_dir():
            inside = (file for file in sorted(Path(path).rglob("*.toml")) if not _is_hidden(file.relative_to(path)))
            files += (found := [file for file in inside if is_claim_file(file)])
            if not found:
                raise BoundcheckError(f"there is no claim file under {path}")
        else:
            files.append(locate(path))
    by_id: dict[str, Path] = {}
    for file in files:
        if by_id.setdefault(file.stem, file).resolve() != file.resolve():
            raise BoundcheckError(f"{by_id[file.stem]} and {file} have the same id, {file.stem}; rename one")
    return list(by_id.values())


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def example_files(claim: Claim) -> list[Path]:
    """The problems and data that its examples name."""
    present = (example for example in claim.examples if example.problem.is_file())
    return [file for example in present for file in input_files(example.problem, **example.set)]


def checks_of(claim: Claim, seed: int, rounds: int) -> Iterator[tuple[str, "partial[Outcome]"]]:
    """Each check's name, and a function that runs it given its risk."""
    names = set()
    for example in claim.examples:
        name = example.problem.name + "".join(f" {key}={value}" for key, value in example.set.items())
        while name in names:
            name += "'"
        names.add(name)
        anywhere = replace(example, problem=example.problem.absolute())  # a worker has a folder of its own
        yield name, partial(_run_example, claim, name, anywhere, seed)
    if not claim.inputs:
        yield "search", partial(_run_search, claim, seed, rounds)


def _run_example(claim: Claim, name: str, example: Example, seed: int, risk: float) -> Outcome:
    began = time.monotonic()
    result = verify(claim, load_problem(example.problem, **example.set), seed=seed, risk=risk)
    return Outcome(claim.id, name, example.expect, result.verdict, result, seconds=time.monotonic() - began)


def _run_search(claim: Claim, seed: int, rounds: int, risk: float) -> Outcome:
    """A claim known to be false is searched for longer, since the search ends when it finds why."""
    began, false = time.monotonic(), claim.expect == "violated"
    found = falsify(
        claim, seconds=_PATIENCE, seed=seed, risk=risk, rounds=rounds * (20 if false else 1), diagnose=False
    )
    problem = problem_text(found.counterexample) if found.counterexample else None
    expected = "violated" if false else "not-refuted"
    return Outcome(
        claim.id, "search", expected, found.verdict, found.result, problem, found.notes, time.monotonic() - began
    )
