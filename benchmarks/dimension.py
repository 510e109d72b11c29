"""The dimension: its speed beside the published ripser protocol, and its bias and coverage. Needs the `bench` extra.

Usage: python benchmarks/dimension.py [speed [cpu] | accuracy [CLOUDS]]. `speed` exits 1 where a target is missed.
On a busy machine, `speed cpu` with OMP_NUM_THREADS=1 counts processor time in place of the clock's.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from math import log
from pathlib import Path

import numpy as np

import boundcheck as bc

PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "boundcheck", "dimension", sys.argv[1]], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def iterates(columns, memory, rng):
    """1,000 weight vectors about a minimum, each keeping a share of the one before."""
    cloud = rng.standard_normal((1000, columns))
    for row in range(1, len(cloud)):
        cloud[row] += memory * cloud[row - 1]
    cloud *= 1e-3
    cloud += 0.05 * rng.standard_normal(columns)
    return cloud


def with_ripser(cloud, rng):
    """As Birdal et al. (2021) publish it: ripser at its defaults on subsets of 200, 250, ..., 950 points."""
    from ripser import ripser

    sizes = np.arange(200, 1000, 50)
    bars = (ripser(cloud[rng.permutation(len(cloud))[:size]])["dgms"][0][:-1, 1] for size in sizes)
    return 1 / (1 - np.polyfit(np.log(sizes), np.log([lengths.sum() for lengths in bars]), 1)[0])


def processor_time():
    return time.process_time() + sum(os.times()[2:4])  # with that of finished commands


def best_times(clock, *runs, rounds=5):
    times = np.empty((rounds, len(runs)))
    for turn, side in np.ndindex(times.shape):
        began = clock()
        runs[side]()
        times[turn, side] = clock() - began
    return times.min(axis=0)


def race(name, memory, rng, clock):
    cloud = iterates(10_000, memory, rng)
    ours, peer = best_times(clock, lambda: bc.ph_dimension(cloud), lambda: with_ripser(cloud, rng))
    print(f"1,000 x 10,000, {name}: {ours:.3f} s, ripser {peer:.3f} s: {peer / ours:.1f}x (target 8)")
    print(f"  1/dimension: {-bc.ph_dimension(cloud, published=True).slope:.3f} by the published fit, ", end="")
    print(f"{1 / with_ripser(cloud, rng):.3f} by ripser")
    cloud = iterates(100_000, memory, rng)
    wide, gram = best_times(clock, lambda: bc.ph_dimension(cloud), lambda: cloud @ cloud.T)
    print(f"1,000 x 100,000, {name}: {wide:.3f} s, X @ X.T {gram:.3f} s: {wide / gram:.2f} of it (target 1.5)")
    return peer / ours >= 8 and wide / gram <= 1.5


def speed(time_of="wall"):
    warnings.filterwarnings("ignore", module="ripser")
    rng, clock = np.random.default_rng(0), {"wall": time.perf_counter, "cpu": processor_time}[time_of]
    met = race("a path", 0.99, rng, clock) & race("independent", 0, rng, clock)
    with tempfile.TemporaryDirectory() as folder:
        np.save(file := Path(folder) / "cube.npy", rng.random((100_000, 3)))
        began = clock()
        peak = int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, file]))
        seconds = clock() - began
    print(f"100,000 x 3, the whole command: {seconds:.1f} s (target 5), {peak / 1e6:.0f} MB (target 1,000)")
    return 0 if met and seconds <= 5 and peak <= 1e9 else 1


def attractor(ratio, corners):
    return lambda rng, n: np.einsum("nkd,k->nd", rng.choice(corners, (n, 50)), ratio ** np.arange(50))


SETS = {
    "Cantor set": (attractor(1 / 3, [[0], [1]]), log(2) / log(3)),
    "Sierpinski triangle": (attractor(1 / 2, [[0, 0], [2, 0], [1, 3**0.5]]), log(3) / log(2)),
    **{f"Cube, d = {d}": (lambda rng, n, d=d: rng.random((n, d)), d) for d in (1, 2, 3, 5, 10, 20)},
    **{f"Gaussian, d = {d}": (lambda rng, n, d=d: rng.standard_normal((n, d)), d) for d in (3, 10, 50)},
    "Random walk in 50 coordinates": (lambda rng, n: rng.standard_normal((n, 50)).cumsum(axis=0), 2),
}


def accuracy(clouds="100"):
    """For each size: the bias and the spread, and how often the interval holds the true dimension."""
    rng, sizes = np.random.default_rng(0), (200, 1000, 4000)
    print("| Set | Dimension |", " | ".join(f"{n:,} points | Covered" for n in sizes), "|")
    for name, (draw, truth) in SETS.items():
        cells = []
        for n in sizes:
            # Spare coordinates, so that the cap at d hides no error.
            padded = (np.pad(draw(rng, n), [(0, 0), (0, 1 + int(truth))]) for _ in range(int(clouds)))
            found = [bc.ph_dimension(cloud, seed=seed) for seed, cloud in enumerate(padded)]
            errors = np.array([fit.value for fit in found]) / truth - 1
            covered = np.mean([fit.low <= truth <= fit.high for fit in found])
            cells += [f"{errors.mean():+.1%} ± {errors.std():.1%}", f"{covered:.0%}"]
        print(f"| {name} | {truth:.4g} |", " | ".join(cells), "|", flush=True)
    return 0


if __name__ == "__main__":
    job, *arguments = sys.argv[1:] or ["speed"]
    sys.exit({"speed": speed, "accuracy": accuracy}[job](*arguments))
