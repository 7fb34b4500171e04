"""Perform each job in a child process, where it has a core to itself and its crash harms no other job.

These are plain subprocesses, because multiprocessing would run the user's script again, and cannot start inside a Dask
worker. A child ends as soon as its parent does.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from queue import SimpleQueue
from threading import Lock, Thread, Timer
from typing import IO, BinaryIO, NamedTuple, NoReturn

from momdp_dsl.base import progress
from momdp_dsl.base.errors import MomdpError, in_command
from momdp_dsl.base.foreign import AgentFailure, described
from momdp_dsl.comparison.jobs import Job, perform
from momdp_dsl.comparison.watchdog import Heart, Pulse

Outcome = bytes | MomdpError  # a result file, or why there is none, which the parent words for its own interface

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Workers(NamedTuple):
    submit: Callable[[Job], Future[Outcome]]
    are_absent: Callable[[], bool] = lambda: False  # which is no error, as a cluster may add them later


class Crash(Exception):
    pass


class Children:
    """Starts as many processes as there are threads that call `perform` at once, and uses them again."""

    def __init__(self) -> None:
        self._idle: list[subprocess.Popen[bytes]] = []
        self._all: list[subprocess.Popen[bytes]] = []
        self._lock, self._killed = Lock(), False

    def perform(self, job: Job) -> Outcome:
        child = self._take()
        assert child.stdin
        missed: list[Pulse] = []
        try:
            _send(child.stdin, job)
            outcome = _next_message(child, None, missed)
            while isinstance(outcome, Pulse):
                outcome = _next_message(child, outcome, missed)
        except (EOFError, OSError, pickle.UnpicklingError):
            _kill(child)  # it has gone, but what it started may not have
            code = child.wait()
            if missed:
                return missed[0].verdict
            how = f"was killed by signal {-code}, as when memory runs out" if code < 0 else f"exited with code {code}"
            raise Crash(f"its process {how}") from None
        if not missed:  # it may have answered just as it was killed
            self._idle.append(child)
        return outcome

    def kill(self) -> None:
        with self._lock:
            self._killed = True
        for child in self._all:
            _kill(child)

    def close(self) -> None:
        for child in self._all:
            with suppress(OSError), child:
                pass

    def _take(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._killed:
                raise Crash("it was cancelled")
            if self._idle:
                return self._idle.pop()
            paths = [path for path in sys.path if isinstance(path, str)]  # `import` ignores any other entry
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(paths)},
                start_new_session=True,  # a run that heard Ctrl-C would answer with half a result
            )
            self._all.append(child)
            return child


def _send(pipe: IO[bytes], message: Job | Pulse | Outcome) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _next_message(child: subprocess.Popen[bytes], last: Pulse | None, missed: list[Pulse]) -> Pulse | Outcome:
    """If it is overdue, the last pulse goes into `missed`, and the child is killed."""
    assert child.stdout
    if last is None:
        return pickle.load(child.stdout)

    def give_up() -> None:
        missed.append(last)
        _kill(child)

    timer = Timer(last.seconds, give_up)
    timer.start()
    try:
        return pickle.load(child.stdout)
    finally:
        timer.cancel()
        timer.join()


def _kill(child: subprocess.Popen[bytes]) -> None:
    """With any processes that an agent has started."""
    if sys.platform != "win32" and child.returncode is None:
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
    child.kill()


@contextmanager
def on_this_machine(cores: int) -> Iterator[Workers]:
    children, threads = Children(), ThreadPoolExecutor(cores)
    try:
        yield Workers(lambda job: threads.submit(children.perform, job))
    finally:
        children.kill()
        threads.shutdown(cancel_futures=True)
        children.close()


def _serve() -> NoReturn:
    jobs: SimpleQueue[Job] = SimpleQueue()
    # Libraries must not reach the pipes. Their greetings are no answers, and on Windows, importing SciPy hangs while a
    # thread reads standard input (NumPy's issue 24290).
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    _disconnect(0, 1)
    if sys.platform != "win32":  # nor must an agent's forks, which would also hide this process's end
        os.register_at_fork(after_in_child=partial(_disconnect, answers.fileno()))
    Thread(target=_listen, args=[requests, jobs], daemon=True).start()
    while True:
        _send(answers, _attempt(jobs.get(), partial(_send, answers)))


def _disconnect(*streams: int) -> None:
    for stream in streams:
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)


def _listen(requests: BinaryIO, jobs: SimpleQueue[Job]) -> NoReturn:
    try:
        while True:
            jobs.put(pickle.load(requests))
    finally:  # the parent has gone
        os._exit(0)


def _attempt(job: Job, send: Callable[[Pulse], None]) -> Outcome:
    try:
        with progress.watched_by(Heart(send, job.options["time_limit"])) if job.agent else nullcontext():
            progress.report("starting")
            return perform(job)
    except AgentFailure as failure:
        return MomdpError(str(failure))
    except KeyboardInterrupt as raised:  # by the user's code, since no Ctrl-C reaches this process
        return MomdpError(f"the run raised {described(raised)}")
    except MomdpError as refusal:
        with in_command():  # which keeps the flags. Not every subclass can be unpickled.
            return MomdpError(str(refusal))
    except MemoryError:
        return MomdpError("the machine ran out of memory")
    except Exception as fault:  # no run may stop the others
        return MomdpError(f"a fault in momdp: {fault!r}")


if __name__ == "__main__":
    _serve()
