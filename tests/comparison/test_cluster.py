"""On a real `dask scheduler` and its workers, each a process on loopback."""

import json
import os
import socket
import subprocess
import sys
from itertools import islice

import psutil
import pytest
from distributed import Client

import momdp_dsl as md
from momdp_dsl.comparison import cluster as cluster_module
from tests.comparison.processes import finish, start_compare, stored_runs, wait_for
from tests.comparison.tables import untimed

OPTIONS = "--algo", "pq", "--algo", "convex", "--seeds", 10, "--steps", 1_000_000, "--every", 500_000
LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        folder.mkdir()
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        self.address = wait_for(self.scheduler, self._address)

    def start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        self.processes.append(subprocess.Popen(command, cwd=self.folder, env=environment, stderr=subprocess.DEVNULL))
        return self.processes[-1]

    def start_worker(self, name, *arguments):
        return self.start("worker", self.address, "--name", name, "--local-directory", ".", *arguments)

    def close(self):
        for process in self.processes:
            family = psutil.Process(process.pid).children() if process.poll() is None else []
            for member in (process, *family):
                member.kill()
            process.wait()

    def _address(self):
        try:
            return json.loads((self.folder / "scheduler.json").read_text())["address"]
        except (FileNotFoundError, json.JSONDecodeError):
            return None


@pytest.fixture
def cluster(tmp_path):
    cluster = Cluster(tmp_path / "cluster")
    yield cluster
    cluster.close()


def test_killing_a_worker_mid_run_loses_nothing(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the workers stand elsewhere, so they cannot read these files
    (tmp_path / "mine.momdp").write_text(md.load("inventory").source)
    (tmp_path / "my_agent.py").write_text("from my_rule import act\ndef learn(env): return act")
    (tmp_path / "my_rule.py").write_text("def act(observation): return 1")
    job = "mine.momdp", *OPTIONS, "--agent", "my_agent:learn"
    doomed = cluster.start_worker("doomed", "--nthreads", "1", "--no-nanny")
    cluster.start_worker("survivor", "--nthreads", "2")
    with Client(cluster.address) as client:
        client.wait_for_workers(2, timeout=120)
        process = start_compare(*job, "--scheduler", cluster.address, "--out", "out")

        def is_busy():
            return client.run(lambda dask_worker: (dask_worker.name, dask_worker.state.executing_count)).values()

        wait_for(process, lambda: stored_runs(tmp_path / "out") and ("doomed", 1) in is_busy())
        doomed.kill()
        assert len(stored_runs(tmp_path / "out")) < 10
        on_cluster, _ = finish(process)
        assert len(client.nthreads()) == 1

    here, _ = finish(start_compare(*job))
    assert len(on_cluster["runs"]) == 21
    assert untimed(on_cluster) == untimed(here)


def test_a_job_waits_for_a_worker_and_keeps_its_runs_if_the_scheduler_dies(cluster, tmp_path):
    process = start_compare("inventory", *OPTIONS, "--scheduler", cluster.address, "--out", tmp_path)
    assert any("waiting for a worker to join" in line for line in islice(process.stderr, 2))
    cluster.start_worker("only", "--nthreads", "1", "--no-nanny")
    kept = wait_for(process, lambda: stored_runs(tmp_path))
    cluster.scheduler.kill()
    _, errors = finish(process, 2)
    assert "the scheduler is lost" in errors
    assert finish(start_compare("inventory", *OPTIONS, "--out", tmp_path))[0]["reused"] >= len(kept)


def test_an_address_with_no_scheduler_is_refused(monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECTING_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(md.MomdpError, match="cannot reach a Dask scheduler at tcp://127"):
            md.compare("fair_lottery", algo="exact", scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
