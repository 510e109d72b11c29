"""pyproject.toml declares what the code imports, and no more than the quick tests need."""

import ast
import re
import runpy
import sys
import tomllib
from graphlib import TopologicalSorter

import pytest
from known import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
# Where a module's name is not that of the package that brings it.
PACKAGES = {"distributed": "dask", "flint": "python-flint", "sklearn": "scikit-learn"}


def normalised(name):
    return re.match(r"[\w-]+", name)[0].lower().replace("_", "-")


def declared(*extras):
    requirements = [*PROJECT["dependencies"], *(each for extra in extras for each in EXTRAS[extra])]
    return set(map(normalised, requirements))


def imported(path):
    modules = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            modules |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            modules.add(node.module.partition(".")[0])
    own = {"boundcheck", "known", *(sibling.stem for sibling in path.parent.glob("*.py"))}
    return {normalised(PACKAGES.get(name, name)) for name in modules - own - {"_typeshed", *sys.stdlib_module_names}}


def allowed(path):
    name = path.relative_to(ROOT).as_posix()
    if name.startswith("benchmarks/"):
        return declared("bench", "cluster", "experiments")
    if name.startswith("tests/"):
        skipped = set(re.findall(r'importorskip\("(\w+)', path.read_text(encoding="utf-8")))
        return declared("test") | (skipped & declared(*EXTRAS))
    if name.startswith("boundcheck/experiments/"):
        return declared("experiments")
    if name == "boundcheck/cluster.py":
        return declared("cluster")
    return declared("test") if name.startswith("boundcheck/pytest_") else declared()


@pytest.mark.parametrize("folder", ["boundcheck", "tests", "benchmarks"])
def test_every_import_is_declared(folder):
    missing = {path: imported(path) - allowed(path) for path in (ROOT / folder).rglob("*.py")}
    assert missing and {path: names for path, names in missing.items() if names} == {}


def test_each_requirement_has_a_lower_bound_that_the_lowest_task_installs():
    pins = runpy.run_path(str(ROOT / "run.py"))["lowest_versions"](["test"])
    assert all(re.fullmatch(r"[\w\[\]-]+==[\d.]+", pin) for pin in pins)
    assert set(map(normalised, pins)) == declared("test")


def test_nothing_is_pinned_and_only_the_experiments_need_pytorch():
    assert not [each for group in (PROJECT["dependencies"], *EXTRAS.values()) for each in group if "==" in each]
    assert "torch" not in declared("test", "lint", "cluster")


def own_imports(path):
    """Each module of boundcheck that a file imports, with the name taken from it. Type-checking imports count."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names if alias.name.startswith("boundcheck"))
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from ((node.module, alias.name) for alias in node.names if node.module.startswith("boundcheck"))


def test_there_is_no_import_circle():
    files = (ROOT / "boundcheck").rglob("*.py")
    paths = {".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path for path in files}
    graph = {
        importer: {f"{module}.{name}" if f"{module}.{name}" in paths else module for module, name in own_imports(path)}
        for importer, path in paths.items()
    }
    order = list(TopologicalSorter(graph).static_order())  # raises CycleError, which names the circle
    assert (
        order.index("boundcheck.errors") < order.index("boundcheck.checks.verify") < order.index("boundcheck.testing")
    )


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted((ROOT / "benchmarks").glob("*.py")), ids=lambda path: path.name)
def test_what_a_benchmark_imports_exists(path):
    for module, name in own_imports(path):
        assert hasattr(__import__(module, fromlist=[name or "__name__"]), name or "__name__"), f"{module}.{name}"
