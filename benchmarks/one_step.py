"""The search's worst case for one step of SGD, beside PEPit's, which is exact. Needs the `bench` extra.

Exits 1 unless the search reaches 99.9% of it at every setting, and catches the bound lowered by 0.1%.
"""

import sys
import time

from PEPit.examples.stochastic_and_randomized_convex_minimization import wc_sgd

import boundcheck as bc

# smoothness, strong convexity, step size, noise, distance of the start
SETTINGS = [
    (1, 0.1, 0.7, 1, 2),
    (1, 0.1, 1, 1, 1),
    (1, 0.5, 0.3, 2, 1),
    (4, 1, 0.4, 3, 0.5),
    (10, 0.1, 0.05, 1, 3),
    (2, 1, 1.5, 1, 1),
]


def claim(setting, bound):
    limits = "max(alpha_i) <= {}", "min(beta_i) >= {}", "eta == {}", "sigma <= {}", "norm(w0 - w_star) <= {}"
    assume = [text.format(number) for text, number in zip(limits, setting, strict=True)]
    return bc.Claim(f"E(norm(w - w_star)^2) <= {bound:.12g}", assume=[*assume, "k == 1"])


def main():
    met = True
    print(f"{'L, mu, eta, sigma, R':26} {'PEPit':>9} {'search':>9} {'share':>8}  0.1% lower")
    for setting in SETTINGS:
        worst, _ = wc_sgd(*setting, n=2, verbose=-1)
        # The solver is good to about 1e-4, so the search is given a bound that it cannot break.
        reached = bc.falsify(claim(setting, 1.01 * worst), seconds=10).result.measured.value
        began = time.perf_counter()
        verdict = bc.falsify(claim(setting, 0.999 * worst), seconds=10, diagnose=False).verdict
        met &= reached >= 0.999 * worst and verdict == "violated"
        lowered = f"{verdict} in {time.perf_counter() - began:.1f} s"
        print(f"{setting!s:26} {worst:9.5f} {reached:9.5f} {reached / worst:8.3%}  {lowered}", flush=True)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
