"""What spreading the work costs and gains: a sweep here and on a local Dask cluster, and the price of one task."""

import time

import numpy as np
from distributed import Client, LocalCluster

import boundcheck as bc
from boundcheck.cluster import Workers, mapped

CLAIMS, PROBLEM = ["stationary-error", "stationary-distance"], "examples/iris.toml"
OVER = {"eta": "0.003:0.02:8", "batch": [1, 4, 16]}


def timed(action):
    began = time.perf_counter()
    return action(), time.perf_counter() - began


def main():
    bc.sweep(CLAIMS, PROBLEM, {"eta": [0.01]})
    here, alone = timed(lambda: bc.sweep(CLAIMS, PROBLEM, OVER))
    print(f"{here.points} points in this process: {alone:.1f} s")
    for count in (1, 2):
        local = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": count, "threads_per_worker": 1}
        with LocalCluster(**local) as cluster, Client(cluster) as client:
            bc.sweep(CLAIMS, PROBLEM, {"eta": "0.01:0.02:4"}, executor=client)
            there, seconds = timed(lambda client=client: bc.sweep(CLAIMS, PROBLEM, OVER, executor=client))
            workers = Workers.of(client)
            _, many = timed(lambda workers=workers: list(mapped(abs, [(j,) for j in range(1000)], workers)))
            trips = [timed(lambda workers=workers: workers.submit(abs, 1).result())[1] for _ in range(50)]
        print(
            f"on {count} workers: {seconds:.1f} s, the same numbers: {there == here}; "
            f"{many:.1f} ms a task, {1000 * np.median(trips):.0f} ms a round trip"
        )


if __name__ == "__main__":
    main()
