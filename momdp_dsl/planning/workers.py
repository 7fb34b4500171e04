"""Run a batch of backups, on threads when it is large, so that a deadline or Ctrl-C can stop it at once."""

from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import NamedTuple

from momdp_dsl.kernels.arrays import Floats, Ints, SmallInts
from momdp_dsl.pareto.index import new_index
from momdp_dsl.pareto.workspace import HALTED, NO_ROOM, TOO_LARGE, Precision, new_workspace
from momdp_dsl.planning.backup import Backup, Sets, back_up, new_updates
from momdp_dsl.planning.budget import THREADS, Budget, OverBudget
from momdp_dsl.planning.graph import Graph

FIRST_CAPACITY = 1 << 17
# Less work than this is not worth waking a thread for.
SMALL_BATCH_WORK = 200_000
BATCH_OVERHEAD_WORK = 20_000
POLL_SECONDS = 0.05


class Changes(NamedTuple):
    """New sets for some states; the fields are those of `Updates`."""

    states: Ints
    size: Ints
    points: Floats
    node: Ints
    choice: Ints
    children: SmallInts


class _Worker:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.cancelled = False
        self.allocate(FIRST_CAPACITY)

    def allocate(self, capacity: int) -> None:
        objectives = self.graph.reward.shape[1]
        self.capacity = capacity
        self.space = new_workspace(capacity, objectives)
        self.index = new_index(capacity, objectives)
        self.updates = new_updates(self.graph, capacity // 4)


class Workers:
    def __init__(self, graph: Graph, precision: Precision, budget: Budget) -> None:
        self._graph, self._precision, self._budget = graph, precision, budget
        self.slack = precision
        self._workers = [_Worker(graph)]
        self._pool = ThreadPoolExecutor(THREADS)

    def close(self) -> None:
        for worker in self._workers:
            worker.cancelled = True
            worker.space.meter[1] = -1
        self._pool.shutdown()
        for worker in self._workers:  # an exception's traceback may keep them until the next garbage collection
            del worker.space, worker.index, worker.updates

    def back_up(self, sets: Sets, states: Ints, report: Callable[[], None]) -> list[Changes]:
        """The result does not depend on how the states were shared out. Calls `report` while it waits for threads.
        Raises OverBudget.
        """
        changes, states, work = self._work(self._workers[0], sets, states, SMALL_BATCH_WORK)
        self._budget.spend(work + BATCH_OVERHEAD_WORK)
        if len(states) == 0:
            return changes
        shares = min(THREADS, len(states))
        self._workers += [_Worker(self._graph) for _ in range(len(self._workers), shares)]
        jobs = [
            self._pool.submit(self._work, worker, sets, states[share::shares].copy(), self._budget.work)
            for share, worker in enumerate(self._workers[:shares])
        ]
        while (waited := wait(jobs, POLL_SECONDS, FIRST_EXCEPTION)).not_done:
            report()
            self._budget.spend()
            for job in waited.done:
                job.result()
        for job in jobs:
            more, undone, work = job.result()
            self._budget.spend(self._budget.work + 1 if len(undone) else work)
            changes += more
        return changes

    def _work(self, worker: _Worker, sets: Sets, states: Ints, limit: int) -> tuple[list[Changes], Ints, int]:
        """Returns the changes, the states that the limit left undone, and the work on the others."""
        changes, spent, held, status, largest = [], 0, 0, 0, self._budget.set_size
        backup = Backup(self._graph, sets, self._precision, self.slack, largest)
        while len(states) and status != HALTED:
            updates = worker.updates
            worker.space.meter[:] = 0, limit - spent
            if worker.cancelled:
                break
            status = back_up(backup, states, worker.space, worker.index, updates)
            if status == TOO_LARGE:
                raise OverBudget(f"a set of more than {largest:,} points")
            done, points, children, work = updates.counts.tolist()
            if points:
                changed = updates.size[:done] > 0
                per_point = (array[:points].copy() for array in (updates.points, updates.node, updates.choice))
                sizes, links = updates.size[:done][changed], updates.children[:children].copy()
                changes.append(Changes(states[:done][changed], sizes, *per_point, links))  # type: ignore[call-arg, arg-type]
                held += points * (16 + updates.points[0].nbytes) + links.nbytes
                self._budget.hold(held * len(self._workers))
            states, spent = states[done:], spent + work
            if status == NO_ROOM and done == 0:
                objectives = updates.points.shape[1]
                row_bytes = 68 if worker.index is None else 88 + 26 * objectives
                capacity = 3 * worker.capacity
                self._budget.hold(row_bytes * (capacity + sum(w.capacity for w in self._workers if w is not worker)))
                worker.allocate(capacity)
        return changes, states, spent
