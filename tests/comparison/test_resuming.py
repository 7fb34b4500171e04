import os
import signal
from dataclasses import replace

import psutil
import pytest

import momdp_dsl as md
from momdp_dsl.comparison import plan
from tests.comparison.processes import finish, start_compare, stored_runs, wait_for
from tests.comparison.tables import untimed

JOB = "inventory", "--algo", "pq", "--seeds", 8, "--steps", 1_000_000, "--every", 500_000
COIN = "maximize a, b; const prize = 1; action left { a += prize; end }; action right { b += 1; end }"


@pytest.fixture(scope="module")
def undisturbed():
    return untimed(finish(start_compare(*JOB, "--cores", 1))[0])


@pytest.mark.parametrize(("blow", "exit_code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_job_resumes_to_the_same_table(undisturbed, tmp_path, blow, exit_code):
    process = start_compare(*JOB, "--cores", 2, "--out", tmp_path)
    wait_for(process, lambda: stored_runs(tmp_path))
    children = psutil.Process(process.pid).children()
    process.send_signal(blow)
    finish(process, exit_code)  # the children hold its standard error open, so this waits for them too
    kept = {path: path.stat().st_mtime_ns for path in stored_runs(tmp_path)}
    assert len(children) == 2
    assert 0 < len(kept) < 8

    resumed, _ = finish(start_compare(*JOB, "--out", tmp_path))
    assert (resumed["reused"], untimed(resumed)) == (len(kept), undisturbed)
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


def test_a_killed_run_fails_alone_and_a_rerun_makes_it_up(undisturbed, tmp_path):
    process = start_compare(*JOB, "--cores", 1, "--out", tmp_path)
    wait_for(process, lambda: stored_runs(tmp_path))
    os.kill(psutil.Process(process.pid).children()[0].pid, signal.SIGKILL)
    found, errors = finish(process, 2)
    assert len(found["runs"]) == 7
    assert "killed by signal 9" in errors
    assert untimed(finish(start_compare(*JOB, "--out", tmp_path))[0]) == undisturbed


def test_only_the_same_run_is_served_again(tmp_path, monkeypatch):
    def reused(text=COIN, **changes):
        options = {"algo": "pq", "seeds": 1, "steps": 100} | changes
        return md.compare(md.loads(text), out=tmp_path, **options).reused

    monkeypatch.setattr("momdp_dsl.comparison.compare.write_files", lambda *_: None)
    assert reused() == 0
    assert reused(seeds=2, algo="pq:update=weighted,label=renamed", target=0.5) == 1
    assert reused(COIN.replace("b += 1", "b += 2")) == 0
    assert reused(constants={"prize": 3}) == 0
    assert reused(steps=101) == 0
    assert reused(every=30) == 0
    assert reused(exploration="greedy") == 0

    damaged = tmp_path / md.compare(md.loads(COIN), algo="pq", seeds=1, steps=100, out=tmp_path).scores[0]["file"]
    damaged.write_bytes(damaged.read_bytes()[:-200])
    assert (reused(), reused()) == (0, 1)

    monkeypatch.setattr(plan, "this_code", lambda: "another version")
    assert reused() == 0


def test_a_worker_with_other_code_refuses(monkeypatch):
    job = plan._job
    monkeypatch.setattr(plan, "_job", lambda *given: replace(job(*given), code="another version"))
    (failure,) = md.compare(md.loads(COIN), algo="exact").failures
    assert "the worker has another version of momdp" in failure
