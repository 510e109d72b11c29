"""Verdicts as a table for a paper. Users' text stays text."""

import re
import unicodedata
from collections.abc import Sequence

from boundcheck.checks.result import Estimate, Result
from boundcheck.report.numbers import label, limits, short
from boundcheck.writing import printable

_NAMED = {"\\": "backslash", "^": "asciicircum", "~": "asciitilde", "<": "less", ">": "greater", "|": "bar"}
_SPECIALS = {c: f"\\{c}" for c in "#$%&_{}"} | {c: f"\\text{name}{{}}" for c, name in _NAMED.items()}
# After \\ a bracket or a star would be read as its argument, and the others would join into ligatures.
_SPECIALS |= {c: f"{{{c}}}" for c in "[*`"} | {"\n": " ", "ς": r"$\varsigma$", "≤": r"$\le$"}
_LIKE_LATIN = "ΑΒΕΖΗΙΚΜΝΟΡΤΧο"  # TeX has no commands for these


def escaped(text: str) -> str:
    """For text mode. Greek letters become mathematics, since pdfLaTeX has none in text."""

    def character(c: str) -> str:
        greek = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(c, ""))
        if not greek or c > "ω":
            return _SPECIALS.get(c, c)
        if c in _LIKE_LATIN:
            return "ABEZHIKMNOPTXo"[_LIKE_LATIN.index(c)]
        name = greek[2].replace("LAMDA", "LAMBDA")
        return f"$\\{name.lower() if greek[1] == 'SMALL' else name.title()}$"

    return re.sub("-(?=-)", "-{}", "".join(map(character, printable(text))))


def _mathematics(numbers: str) -> str:
    powers = re.sub(r"e([+-]\d+)", lambda found: rf" \times 10^{{{int(found[1])}}}", numbers)
    return "--" if numbers == "-" else "$" + powers.replace("inf", r"\infty") + "$"


def _limits(estimate: Estimate) -> str:
    return "tight" if limits(estimate) == "tight" else _mathematics(limits(estimate))


def _row(result: Result) -> list[str]:
    start = [escaped(label(result)), escaped(", ".join([result.verdict.replace("-", " "), *result.qualifiers]))]
    if result.verdict == "not-applicable":
        return start
    measured, bound, ratio = (_mathematics(short(x)) for x in (result.measured.value, result.bound.value, result.ratio))
    step = str(result.at.get("k", ""))
    return [*start, result.evidence or "", measured, _limits(result.measured), bound, ratio, step]


def verdict_table(results: Sequence[Result], problem: str, seed: int, risk: float) -> str:
    """A float, which needs the booktabs and graphicx packages."""
    caption = f"Claims checked on a {escaped(problem)}. Each is shown where it comes nearest to failing."
    if any(result.evidence == "statistical" for result in results):
        caption += f" The statistical limits hold together except with probability {_mathematics(short(risk))}"
        caption += f" (seed {seed})."
    headings = ["Claim", "Verdict", "Evidence", "Measured", "Limits", "Bound", "Ratio", "$k$"]
    head, *rows = (f"      {' & '.join(cells)} \\\\" for cells in (headings, *map(_row, results)))
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}",
            r"  \centering",
            rf"  \caption{{{caption}}}",
            r"  \resizebox{\ifdim\width>\linewidth \linewidth\else \width\fi}{!}{%",
            r"    \begin{tabular}{lllrlrrr}",
            r"      \toprule",
            head,
            r"      \midrule",
            *rows,
            r"      \bottomrule",
            r"    \end{tabular}}",
            r"\end{table}",
        ]
    )
