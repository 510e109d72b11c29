"""Collects the claim files that the configuration names as tests. Unless one is collected, it imports nothing."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

_RISK = 1e-6  # for each claim file


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("boundcheck_claims", "claim files or folders of them, as patterns from the root", type="args")
    parser.addini("boundcheck_seed", "seed of the examples' checks and of the search", default="0")
    parser.addini("boundcheck_rounds", "rounds of climbing in each claim's search", default="6")


_FILES = pytest.StashKey[dict[Path, bool]]()


def pytest_configure(config: pytest.Config) -> None:
    """Find the files, noting for each whether it was named or only lies in a folder that was."""
    files = config.stash[_FILES] = {}
    for pattern in config.getini("boundcheck_claims"):
        matches = [] if Path(pattern).is_absolute() else sorted(config.rootpath.glob(pattern))
        if not matches:
            raise pytest.UsageError(f"boundcheck_claims: nothing under {config.rootpath} matches {pattern}")
        for match in matches:
            files |= dict.fromkeys(match.rglob("*.toml"), False) if match.is_dir() else {match: "*" not in pattern}
    if config.args_source is pytest.Config.ArgsSource.TESTPATHS:  # or claims outside `testpaths` would be passed over
        config.args += [
            str(file)
            for file in files
            if not any(file.is_relative_to(Path(arg).resolve()) for arg in config.args) and _is_claim(file, files[file])
        ]


def _is_claim(file: Path, named: bool) -> bool:
    from boundcheck.claims.catalogue import is_claim_file
    from boundcheck.errors import BoundcheckError

    try:
        return named or is_claim_file(file)
    except BoundcheckError:  # collecting it reports why it cannot be read
        return True


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    files = parent.config.stash[_FILES]
    return (
        ClaimFile.from_parent(parent, path=file_path)
        if file_path in files and _is_claim(file_path, files[file_path])
        else None
    )


class ClaimFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from boundcheck.claims.files import load_claim
        from boundcheck.errors import BoundcheckError
        from boundcheck.problems.values import count
        from boundcheck.regression.suite import checks_of

        try:
            seed, rounds = (
                count(self.config.getini(key), key, least=0) for key in ("boundcheck_seed", "boundcheck_rounds")
            )
            checks = dict(checks_of(load_claim(self.path), seed, rounds))
        except BoundcheckError as error:
            raise self.CollectError(str(error)) from None
        for name, run in checks.items():
            yield ClaimCheck.from_parent(self, name=name, run=lambda run=run: run(_RISK / len(checks)))


class ClaimCheck(pytest.Item):
    def __init__(self, *, run: Callable[[], Any], **keywords: Any) -> None:
        super().__init__(**keywords)
        self._run = run

    def runtest(self) -> None:
        from boundcheck.errors import BoundcheckError
        from boundcheck.report.regression import details

        try:
            outcome = self._run()
        except BoundcheckError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if outcome.failures:
            pytest.fail(details(outcome), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.stem}: {self.name}"
