"""A real Dask scheduler with worker processes, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from operator import length_hint

import numpy as np
import pytest
from distributed import Client
from known import two_curvatures

import boundcheck as bc
from boundcheck.cluster import Processes, Workers, connected, mapped

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]

X = np.random.default_rng(0).normal(size=(40, 3))
SOFTMAX = bc.Logistic(X, (X[:, 0] > 0) + 2 * (X[:, 1] > 0), l2=0.3, eta=0.02, batch=4, steps=300)
DECAYING = SOFTMAX.replace(eta="1/(k + 30)", batch="k/50", noise="1/k", w0_spread=1, momentum=0.1)


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.scheduler = self.start("scheduler", "--port", "0")
        self.workers = {}

    def start(self, *role):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *role, *local, "--scheduler-file", "at.json"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.processes.append(subprocess.Popen(command, cwd=self.folder, **quiet))
        return self.processes[-1]

    def add_worker(self):
        worker = self.start("worker", "--no-nanny", "--nthreads", "1")
        self.workers[worker.pid] = worker

    def kill(self, *pids):
        for worker in [self.workers.pop(pid) for pid in pids or list(self.workers)]:
            worker.kill()
            worker.wait()

    def resize(self, count):
        while len(self.workers) > count:
            self.kill(min(self.workers))
        while len(self.workers) < count:
            self.add_worker()
        deadline = time.monotonic() + 120
        while len(self.client.nthreads()) != count:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return self.client


@contextmanager
def started(folder):
    made = Cluster(folder)
    try:
        with Client(scheduler_file=folder / "at.json", timeout=60, set_as_default=False) as made.client:
            yield made
    finally:
        for process in made.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory.mktemp("cluster")) as made:
        yield made


def tasks_run(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def test_a_search_and_a_test_run_give_what_they_give_here(cluster):
    client = cluster.resize(2)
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
    client = cluster.resize(2)
    claim = bc.Claim("E(norm(avg(w) - v)) <= 9", assume=["k == 300"], allows=sorted(DECAYING.variants))
    before = sum(tasks_run(client).values())
    monkeypatch.setattr("boundcheck.estimators.sampling.experiment._WORTH_SENDING", 0)
    assert bc.verify(claim, DECAYING.replace(v0=1), executor=client) == bc.verify(claim, DECAYING.replace(v0=1))
    assert sum(tasks_run(client).values()) >= before + 2


def test_every_worker_gets_a_part_though_one_has_the_data(cluster):
    workers = Workers.of(cluster.resize(2))
    problem = workers.share(SOFTMAX)
    assert {pid for _, pid in workers.results(lambda _: os.getpid(), [(problem,)] * 2)} == set(cluster.workers)


def test_a_long_list_is_sent_bit_by_bit(cluster):
    tasks = iter([(-j,) for j in range(200)])
    found = Workers.of(cluster.resize(2)).results(abs, tasks)
    first = next(found)
    assert length_hint(tasks) > 100
    assert sorted([first, *found]) == [(j, j) for j in range(200)]


def test_shared_data_outlive_every_worker_that_held_them(cluster):
    client = cluster.resize(2)
    workers = Workers.of(client)
    problem = workers.share(SOFTMAX)
    problem.result()
    (holder,) = client.who_has([problem])[problem.key]
    cluster.kill(client.run(os.getpid)[holder])
    assert dict(mapped(repr, [(problem,)] * 3, workers)) == dict.fromkeys(range(3), repr(SOFTMAX))


def test_a_restart_of_the_only_worker_changes_no_number(cluster, monkeypatch):
    client, restarts = cluster.resize(1), []
    monkeypatch.setattr("boundcheck.cluster._RESTART", 120)  # a busy machine is slow to start one
    monkeypatch.setattr("boundcheck.estimators.sampling.experiment._WORTH_SENDING", 0)

    def restart_once(what, share):
        if what not in restarts and len(restarts) < 2:
            restarts.append(what)
            cluster.kill()
            cluster.add_worker()

    options = {"over": {"eta": [0.02, 0.03, 0.04], "batch": [2, 4]}, "budget": 0.01}
    remote = bc.sweep(["stationary-error"], SOFTMAX, **options, executor=client, progress=restart_once)
    assert {row.evidence for row in remote.rows} == {"statistical"}
    assert remote == bc.sweep(["stationary-error"], SOFTMAX, **options)
    remote = bc.verify("stationary-error", SOFTMAX, executor=client, progress=restart_once)
    assert remote == bc.verify("stationary-error", SOFTMAX) and len(restarts) == 2


def test_a_cluster_with_no_workers_left_is_reported_and_the_table_is_kept(cluster, monkeypatch, tmp_path):
    client = cluster.resize(1)
    monkeypatch.setattr("boundcheck.cluster._RESTART", 0.5)
    run = partial(bc.sweep, ["stationary-error"], two_curvatures(), {"eta": "0.01:0.3:40"}, out=tmp_path / "t.csv")
    for _ in ("they go during the run", "they are gone before it"):
        with pytest.raises(bc.BoundcheckError, match="no workers left"):
            run(executor=client, progress=lambda what, share: cluster.kill())
    assert 1 <= run().resumed < 40


def test_a_scheduler_that_is_lost_is_reported(tmp_path):
    with started(tmp_path) as own:
        address = own.resize(1).scheduler.address
        own.client.close()
        with pytest.raises(bc.BoundcheckError, match="lost"), connected(address) as workers:
            for _ in mapped(time.sleep, [(0,), (600,)], workers):
                own.scheduler.kill()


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
