"""Outcomes as JUnit XML, which CI services display."""

from collections.abc import Callable, Sequence
from xml.etree import ElementTree

from boundcheck.regression.suite import Outcome


def junit_xml(outcomes: Sequence[Outcome], details: Callable[[Outcome], str]) -> str:
    failed = sum(bool(outcome.failures) for outcome in outcomes)
    totals = {"tests": str(len(outcomes)), "failures": str(failed), "errors": "0", "skipped": "0"}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(
        root, "testsuite", totals, name="boundcheck", time=f"{sum(o.seconds for o in outcomes):.3f}"
    )
    for outcome in outcomes:
        names = {"classname": _legal(outcome.claim), "name": _legal(outcome.name)}
        case = ElementTree.SubElement(suite, "testcase", names, time=f"{outcome.seconds:.3f}")
        if outcome.failures:
            ElementTree.SubElement(case, "failure", message=_legal("; ".join(outcome.failures))).text = _legal(
                details(outcome)
            )
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def _legal(text: str) -> str:
    """XML has no way to hold a control character."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
