"""A real Dask scheduler with two worker processes, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from distributed import Client
from known import two_curvatures

import boundcheck as bc
from boundcheck.cluster import Processes, connected, mapped

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]

X = np.random.default_rng(0).normal(size=(40, 3))
SOFTMAX = bc.Logistic(X, (X[:, 0] > 0) + 2 * (X[:, 1] > 0), l2=0.3, eta=0.02, batch=4, steps=300)
DECAYING = SOFTMAX.replace(eta="1/(k + 30)", batch="k/50", noise="1/k", w0_spread=1, momentum=0.1)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    local = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        "at.json",
    ]
    roles = [["scheduler", "--port", "0"], *[["worker", "--no-nanny", "--nthreads", "1"]] * 2]
    quiet = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    processes = [subprocess.Popen([sys.executable, "-m", "dask", *role, *local], **quiet) for role in roles]
    try:
        with Client(scheduler_file=folder / "at.json", timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def tasks_run(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def test_a_search_and_a_test_run_give_what_they_give_here(cluster):
    client, _ = cluster
    here, there = (
        bc.falsify("jacobian-dimension-printed", rounds=0, diagnose=False, executor=x) for x in (None, client)
    )
    assert there.verdict == "violated" and there.as_dict() == here.as_dict()
    command = [sys.executable, "-m", "boundcheck", "test", "jacobian-dimension-printed", "--rounds", "0", "--json"]
    local, remote = (
        subprocess.check_output([*command, *more]) for more in ([], ["--scheduler", client.scheduler.address])
    )
    assert json.loads(remote) == json.loads(local)


def test_chains_under_every_variant_give_the_same_bits(cluster, monkeypatch):
    client, _ = cluster
    claim = bc.Claim("E(norm(avg(w) - v)) <= 9", assume=["k == 300"], allows=sorted(DECAYING.variants))
    before = sum(tasks_run(client).values())
    monkeypatch.setattr("boundcheck.estimators.sampling.experiment._WORTH_SENDING", 0)
    assert bc.verify(claim, DECAYING.replace(v0=1), executor=client) == bc.verify(claim, DECAYING.replace(v0=1))
    assert sum(tasks_run(client).values()) >= before + 2


def test_a_worker_that_is_killed_changes_no_number(cluster):
    (client, workers), started = cluster, sum(tasks_run(cluster[0]).values())

    def kill(what, share):
        if workers[0].poll() is None and sum(tasks_run(client).values()) >= started + 2:
            workers[0].kill()
            workers[0].wait()

    options = {"over": {"eta": [0.02, 0.03, 0.04, 0.05], "batch": [2, 4]}, "budget": 0.01}
    remote = bc.sweep(["stationary-error"], SOFTMAX, **options, executor=client, progress=kill)
    assert workers[0].poll() is not None and {row.evidence for row in remote.rows} == {"statistical"}
    assert remote == bc.sweep(["stationary-error"], SOFTMAX, **options)
    assert bc.verify("stationary-error", SOFTMAX, executor=client) == bc.verify("stationary-error", SOFTMAX)


def test_a_scheduler_that_is_not_there_is_reported_soon(monkeypatch):
    monkeypatch.setattr("boundcheck.cluster._PATIENCE", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        began = time.monotonic()
        with pytest.raises(bc.BoundcheckError, match="cannot reach"), connected(f"127.0.0.1:{closed.getsockname()[1]}"):
            pass
    assert time.monotonic() - began < 30


def test_local_processes_get_shared_values_once_and_report_their_loss():
    with Processes(1) as workers:
        problem = workers.share(two_curvatures())
        identities = dict(mapped(id, [(problem,)] * 3, workers))
        assert len(set(identities.values())) == 1 and next(mapped(repr, [(problem,)], workers))[1] == repr(
            two_curvatures()
        )
        with pytest.raises(bc.BoundcheckError, match="workers were lost"):
            list(mapped(os._exit, [(1,)], workers))
