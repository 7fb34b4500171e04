"""Send jobs to a Dask cluster. Its scheduler gives the jobs of a lost worker to another."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.text import printable
from momdp_dsl.comparison.jobs import Job
from momdp_dsl.comparison.processes import Children, Outcome, Workers

CONNECTING_SECONDS = 10

_children = Children()  # a worker's; they last as long as it does


def perform_on_worker(job: Job) -> Outcome:
    return _children.perform(job)


@contextmanager
def on_cluster(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client
        from distributed.utils import silence_logging_cmgr
    except ModuleNotFoundError:
        raise MomdpError("--scheduler needs Dask", 'run `pip install "dask[distributed]"`') from None
    with silence_logging_cmgr(logging.CRITICAL):  # it logs a traceback for each trouble that we report in words
        try:
            client = Client(address, timeout=CONNECTING_SECONDS, set_as_default=False)
        except (OSError, ValueError) as problem:
            fix = "give the address that `dask scheduler` prints, such as tcp://HOST:8786"
            cause = printable(f"cannot reach a Dask scheduler at {address}: {problem}")
            raise MomdpError(cause, fix) from None
        with client:
            # A worker that is being shut down may outlive its child by a moment, and report a crash.
            submit = partial(client.get_executor(pure=False, retries=1).submit, perform_on_worker)
            yield Workers(submit, partial(_has_no_worker, client))


def _has_no_worker(client: Any) -> bool:
    try:
        return not client.nthreads()
    except OSError:  # the scheduler is lost, which the jobs will tell
        return False
