"""`help` is enough to use each public name: it has a real signature, a full docstring, and an example that runs."""

import dataclasses
import doctest
import inspect
import re
import shutil
import sys
import textwrap

import numpy as np
import pytest
from known import ROOT, write_idx

import boundcheck as bc

NEED_PYTORCH = {"Recorder", "run_experiment"}
SLOW = {*NEED_PYTORCH, "generalization"}


def section(thing, heading):
    found = re.search(rf"^{heading}:\n((?:    .*\n|\n)+)", inspect.cleandoc(thing.__doc__ or "") + "\n", re.MULTILINE)
    return textwrap.dedent(found[1]) if found else ""


def described(thing):
    """The names that start an entry of Args or Attributes. One entry may have several."""
    entries = re.findall(r"^([\w*, ]+):", section(thing, "Args") + section(thing, "Attributes"), re.MULTILINE)
    return set(re.findall(r"\w+", " ".join(entries)))


def parameters(thing):
    if inspect.isclass(thing) and not inspect.isfunction(thing.__init__):
        return []
    return [each for each in inspect.signature(thing).parameters.values() if not each.name.startswith("_")]


def returned_classes(function):
    names = re.findall(r"\w+", str(inspect.signature(function).return_annotation))
    found = (vars(sys.modules[function.__module__]).get(name) for name in names)
    return [each for each in found if dataclasses.is_dataclass(each)]


@pytest.mark.parametrize("name", bc.__all__)
def test_the_signature_is_real(name):
    for parameter in parameters(getattr(bc, name)):
        assert parameter.annotation is not parameter.empty, parameter
        assert not re.fullmatch(
            r"(typing\.)?Any( \| None)?", inspect.formatannotation(parameter.annotation).strip("'")
        ), parameter
        assert parameter.name not in ("options", "kwargs"), parameter


@pytest.mark.parametrize("name", bc.__all__)
def test_the_docstring_is_whole(name):
    thing = getattr(bc, name)
    assert {parameter.name for parameter in parameters(thing)} - described(thing) == set()
    assert section(thing, "Example")
    if inspect.isfunction(thing):
        assert section(thing, "Returns")
        assert section(thing, "Raises") or not parameters(thing)
        for result in returned_classes(thing):
            assert {field.name for field in parameters(result)} - described(result) == set(), result


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.slow if name in SLOW else ()) for name in bc.__all__]
)
def test_the_example_runs(name, tmp_path, monkeypatch):
    if name in NEED_PYTORCH:
        pytest.importorskip("torch")
        images = np.random.default_rng(0).uniform(0, 255, (100, 4, 4)), np.arange(100) % 10
        write_idx(tmp_path / "fashion-mnist", images, images)
    for folder in ("examples", "theorems"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    text = section(getattr(bc, name), "Example")
    names = {"bc": bc, "np": np, **{each: getattr(bc, each) for each in bc.__all__ if each in text}}
    assert text
    if ">>>" in text:
        example = doctest.DocTestParser().get_doctest(text, names, name, None, None)
        assert doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(example).failed == 0
    else:
        exec(text, names)


def test_every_name_is_listed_and_no_other():
    assert {"verify", "Claim", "assert_holds"} <= set(bc.__all__) == set(dir(bc))
    with pytest.raises(AttributeError, match="no attribute 'varify'"):
        _ = bc.varify
