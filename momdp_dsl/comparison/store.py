"""The folder of finished runs. Each is stored as it finishes, so a job that is cut short goes on from there."""

import json
from collections.abc import Collection, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from momdp_dsl.base import progress
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.files import atomic_write
from momdp_dsl.comparison.agent_runs import AgentRun
from momdp_dsl.comparison.jobs import SECTION, Job
from momdp_dsl.comparison.processes import Crash, Outcome, Workers
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.results.records import Result
from momdp_dsl.storage import archive
from momdp_dsl.storage.saving import load_result

FOLDER = "momdp-runs"
_TICK_SECONDS = 0.5


class Finished(NamedTuple):
    checkpoints: list[dict[str, Any]]  # the last is the result
    ranges: Floats | None  # what a gap is a share of; only the solvers of the ground truth give them
    json: str
    fields: dict[str, Any]  # the result's


class Store:
    def __init__(self, out: Path) -> None:
        self.folder = out / FOLDER
        self.failures: dict[str, str] = {}  # by file name. They are not stored, so that a rerun tries again.

    def path(self, job: Job) -> Path:
        return self.folder / job.file_name

    def has(self, job: Job) -> bool:
        """A damaged file counts as none."""
        with suppress(MomdpError):
            return bool(self.read(job))
        return False

    def read(self, job: Job) -> Finished:
        with archive.reading(self.path(job)) as content:
            return Finished(**content[SECTION], fields=content["fields"])

    def result(self, job: Job) -> Result | AgentRun:
        return load_result(self.path(job)) if job.has_policies else AgentRun(**self.read(job).fields)

    def result_json(self, job: Job) -> dict[str, Any]:
        return json.loads(self.read(job).json)

    def fill(self, jobs: Sequence[Job], runs: Collection[str], place: AbstractContextManager[Workers]) -> None:
        """`runs` are the file names of the jobs that count as failed if they are refused; a ground truth does not."""
        arrivals: SimpleQueue[tuple[Job, Future[Outcome]]] = SimpleQueue()
        with place as workers:
            for job in jobs:
                workers.submit(job).add_done_callback(partial(_arrive, arrivals, job))
            done, failed, waiting = 0, 0, False
            while done < len(jobs):
                remarks = f", {failed:,} failed" if failed else ""
                remarks += "; waiting for a worker to join" if waiting else ""
                progress.report(f"{done:,} of {len(jobs):,} runs and ground truths done{remarks}", done / len(jobs))
                try:
                    job, future = arrivals.get(timeout=_TICK_SECONDS)
                except Empty:
                    waiting = workers.are_absent()
                    continue
                self._keep(job, future)
                done, waiting = done + 1, False
                failed += job.file_name in self.failures and job.file_name in runs

    def _keep(self, job: Job, future: Future[Outcome]) -> None:
        try:
            outcome = future.result()
        except CancelledError:
            raise MomdpError("the scheduler is lost", "run this again; the runs that --out holds are kept") from None
        except Crash as crash:
            outcome = MomdpError(str(crash))
        except Exception as problem:  # whatever the cluster raised, such as for a worker without momdp
            outcome = MomdpError(f"the cluster could not run it: {problem}")
        if isinstance(outcome, MomdpError):
            self.failures[job.file_name] = str(outcome)
        else:
            with atomic_write(self.path(job)) as file:
                file.write(outcome)


def _arrive(arrivals: SimpleQueue[tuple[Job, Future[Outcome]]], job: Job, future: Future[Outcome]) -> None:
    arrivals.put((job, future))
