"""The search's power: spoil each true theorem of the catalogue in small ways, and see how many are caught.

A mutant whose bound was never below the original's, on thousands of problems, is set aside as still true.
"""

import argparse
import re
import statistics
import time
from collections import defaultdict

import numpy as np

import boundcheck as bc
from boundcheck.search.climb import Climber
from boundcheck.search.space import spaces

# kind: a pattern in the bound or in a [let] formula, and what it may become
EDITS = {
    "constant": (r"(?<![\w^])[1-9]\d*", lambda number: [str(2 * int(number)), f"({number}/2)"]),
    "exponent": (r"(?<=\^)(\d+|k)\b", lambda power: [f"({power} + 1)", f"({power} - 1)"]),
    "sign": (r" [-+] ", lambda sign: [" + " if "-" in sign else " - "]),
}


def mutants(claim):
    """Each as its kind, a description, and the claim."""
    left, comparison, bound = re.split(r"( <=? | == )", claim.comparison.text, maxsplit=1)
    let = {name: formula.text for name, formula in claim.let.items()}
    in_bound = claim.uses(claim.comparison.tree.rhs, True)
    for name, text in {"": bound, **{name: text for name, text in let.items() if name in in_bound}}.items():
        for kind, (pattern, replacements) in EDITS.items():
            for match in re.finditer(pattern, text):
                for new in replacements(match[0]):
                    edited = text[: match.start()] + new + text[match.end() :]
                    keys = {"let": let | {name: edited}} if name else {"claim": left + comparison + edited}
                    yield kind, f"{name or 'bound'} = {edited}", claim.changed(**keys)
    if bound != "0":
        yield "0.1% lower", "bound*0.999", claim.changed(claim=f"{left}{comparison}0.999*({bound})")
    texts = [condition.text for condition in claim.stated]
    for text in texts:
        yield "hypothesis", f"without {text}", claim.changed(assume=[other for other in texts if other != text])


@np.errstate(all="ignore")
def is_weaker(mutant, claim):
    """Whether, wherever the mutant applies, so does the claim with a bound that is no higher."""
    for old, new in zip(spaces(claim), spaces(mutant), strict=True):
        if new.variant:
            continue
        candidates = new.candidates(new.decoded(np.random.default_rng(0).uniform(size=(64, new.width))))
        bounds = []
        for screen in (Climber(old, 0).screen, Climber(new, 0).screen):
            if screen.is_slow:
                return False
            bounds.append(screen(candidates).bound)
        if bounds[0].shape != bounds[1].shape or (~np.isnan(bounds[1]) & ~(bounds[1] >= bounds[0] * (1 - 1e-9))).any():
            return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claims", nargs="*", default=[entry.id for entry in bc.catalogue() if entry.expect == "holds"])
    parser.add_argument("--seconds", type=float, default=3)
    options = parser.parse_args()
    counts, times = defaultdict(lambda: defaultdict(int)), defaultdict(list)
    for claim in (claim for claim in map(bc.load_claim, options.claims) if not claim.inputs):
        for kind, change, mutant in mutants(claim):
            weaker = kind != "hypothesis" and is_weaker(mutant, claim)
            began = time.perf_counter()
            outcome = "weaker" if weaker else bc.falsify(mutant, seconds=options.seconds, diagnose=False).verdict
            counts[kind][outcome] += 1
            times[kind] += [time.perf_counter() - began] * (outcome == "violated")
            if outcome in ("not-refuted", "not-applicable"):
                print(f"{'survived' if outcome == 'not-refuted' else 'no pass':9} {claim.id}: {change}", flush=True)
    print(f"\n{'':12} {'weaker':>7} {'no pass':>7} {'caught':>7} {'survived':>9} {'median s':>9} {'slowest s':>10}")
    for kind, count in counts.items():
        tally = f"{count['weaker']:7} {count['not-applicable']:7} {count['violated']:7} {count['not-refuted']:9}"
        print(f"{kind:12} {tally} {statistics.median(times[kind] or [0]):9.2f} {max(times[kind], default=0):10.2f}")


if __name__ == "__main__":
    main()
