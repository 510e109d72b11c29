"""Outcomes as JUnit XML, which CI services display."""

from collections.abc import Callable, Sequence
from xml.etree import ElementTree

from boundcheck.regression.suite import CheckOutcome
from boundcheck.writing import printable


def junit_xml(outcomes: Sequence[CheckOutcome], details: Callable[[CheckOutcome], str]) -> str:
    failed = sum(bool(outcome.failures) for outcome in outcomes)
    totals = {"tests": str(len(outcomes)), "failures": str(failed), "errors": "0", "skipped": "0"}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(
        root, "testsuite", totals, name="boundcheck", time=f"{sum(o.seconds for o in outcomes):.3f}"
    )
    for outcome in outcomes:
        names = {"classname": printable(outcome.claim), "name": printable(outcome.name)}
        case = ElementTree.SubElement(suite, "testcase", names, time=f"{outcome.seconds:.3f}")
        if outcome.failures:
            ElementTree.SubElement(case, "failure", message=printable("; ".join(outcome.failures))).text = printable(
                details(outcome)
            )
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"
