"""Time the chain engine beside tuned JAX, in interleaved rounds. Needs the `bench` extra.

    python benchmarks/chains.py            the four headline workloads
    python benchmarks/chains.py --shapes   other dimensions, class counts, batch sizes and chain counts

Exits 1 unless the answers agree, no workload is slower than JAX, and the geometric mean is at least 2x.
"""

import argparse
import itertools
import statistics
import sys
import time

import jax_peer
import numpy as np
from sklearn import datasets

from boundcheck.engine.chains import advance, start, step_cost
from boundcheck.problems.gradients import AffineGradients, PolynomialGradients, RidgeGradients, SoftmaxGradients

NANOSECONDS = 2e8  # of one core's work in one timed run
UNROLLED = 24  # the most features and samples that the peer's "sums" form is tried with

# A workload is (chain-steps, the engine's run, the peer's runs). A run maps a seed to an answer.


def step_count(gradients, batch, chains):
    return 64 * max(1, round(NANOSECONDS / (64 * max(chains, 32) * step_cost(gradients, batch))))


def wells(d, chains, tilt=0.2, eta=0.25):
    signs = np.array(list(itertools.product((-1, 1), repeat=d)))
    gradients = PolynomialGradients(np.stack(np.broadcast_arrays(tilt * signs, -1.0, 0.0, 1.0), axis=2))
    steps = step_count(gradients, 1, chains)

    def ours(seed):
        state = start(np.full(d, 0.5), chains, lyapunov=True)
        return advance(gradients, state, steps, eta=eta, seed=seed).lyapunov.mean()

    return chains * steps, ours, [jax_peer.wells(d, tilt, eta=eta, w0=0.5, chains=chains, steps=steps)]


def mean_square(gradients, d, peer, terms, batch, chains, eta=0.1):
    steps = step_count(gradients, batch, chains)

    def ours(seed):
        state = advance(gradients, start(np.zeros(d), chains), steps, eta=eta, batch=batch, seed=seed)
        return (state.w**2).sum(axis=1).mean()

    forms = ["products", "sums"] if terms <= UNROLLED else ["products"]
    peers = [peer(gradients, eta=eta, batch=batch, chains=chains, steps=steps, form=form) for form in forms]
    return chains * steps, ours, peers


def quadratics(n_data, d, batch, chains):
    rng = np.random.default_rng(0)
    roots = rng.normal(size=(n_data, d, d))
    gradients = AffineGradients(roots @ roots.swapaxes(1, 2) / d + 0.1 * np.eye(d), rng.normal(size=(n_data, d)))
    return mean_square(gradients, d, jax_peer.quadratics, d + batch, batch, chains)


def ridge(n_data, d, batch, chains):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(n_data, d)) / d**0.5
    gradients = RidgeGradients(features, features.sum(axis=1) + rng.normal(size=n_data), 0.01)
    return mean_square(gradients, d, jax_peer.ridge, d + batch, batch, chains)


def softmax(data, batch, chains):
    """`data` names a scikit-learn data set, or is (rows, features, classes)."""
    if isinstance(data, str):
        features, labels = getattr(datasets, f"load_{data}")(return_X_y=True)
        features = features / features.max()
    else:
        rng = np.random.default_rng(0)
        features = rng.normal(size=data[:2]) / data[1] ** 0.5
        labels = (features @ rng.normal(size=data[1:])).argmax(axis=1)
    gradients = SoftmaxGradients(features, labels, labels.max() + 1, 0.01)
    d = gradients.classes * features.shape[1]
    return mean_square(gradients, d, jax_peer.softmax, features.shape[1] + batch, batch, chains)


HEADLINE = [(wells, 2, 4096), (quadratics, 16, 8, 1, 4096), (softmax, "digits", 16, 256), (softmax, "iris", 4, 256)]
SHAPES = [
    (wells, 1, 4096),
    (wells, 4, 70),
    (quadratics, 2, 1, 1, 4096),
    (quadratics, 100, 1, 1, 4096),
    (quadratics, 3, 2, 1, 4096),
    (quadratics, 50, 9, 3, 250),
    (quadratics, 10, 50, 1, 64),
    (ridge, 400, 12, 8, 1024),
    (ridge, 100, 2, 1, 4096),
    (ridge, 100_000, 50, 33, 64),
    (softmax, "iris", 4, 4096),
    (softmax, "iris", 1, 2),
    (softmax, (150, 5, 3), 4, 1024),
    (softmax, "wine", 7, 250),
    (softmax, "breast_cancer", 1, 256),
    (softmax, "digits", 5, 30),
    (softmax, (2000, 9, 26), 50, 64),
    (softmax, (10_000, 784, 10), 128, 8),
]


def race(runs, rounds):
    """Each run's answer and best time. The first round compiles."""
    answers, best = [run(0) for run in runs], [np.inf] * len(runs)
    for seed, (i, run) in itertools.product(range(1, rounds + 1), enumerate(runs)):
        began = time.perf_counter()
        run(seed)
        best[i] = min(best[i], time.perf_counter() - began)
    return answers, best


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shapes", action="store_true")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    ratios, agree = [], True
    print(f"{'million chain-steps a second':44} {'engine':>9} {'JAX':>9} {'ratio':>6}  answers")
    for build, *shape in SHAPES if options.shapes else HEADLINE:
        work, ours, peers = build(*shape)
        answers, (our_time, *peer_times) = race([ours, *peers], options.rounds)
        ratios.append(min(peer_times) / our_time)
        agree &= np.allclose(answers[1:], answers[0], rtol=0.05 + 2 / shape[-1] ** 0.5)  # the draws differ
        speeds = f"{work / our_time / 1e6:9.4g} {work / min(peer_times) / 1e6:9.4g}"
        name = f"{build.__name__}{tuple(shape)}"
        print(f"{name:44} {speeds} {ratios[-1]:6.2f}  {answers[0]:.4g}, {answers[1]:.4g}", flush=True)
    mean = statistics.geometric_mean(ratios)
    print(f"Geometric mean {mean:.2f}x, slowest {min(ratios):.2f}x; the answers {'agree' if agree else 'differ'}.")
    return 0 if agree and mean >= 2 and min(ratios) >= 1 else 1


if __name__ == "__main__":
    sys.exit(main())
