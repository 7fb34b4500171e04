"""What a computation may spend before it has to settle for less: time, work, memory and cores."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from threading import Event
from typing import TypeVar

from momdp_dsl.kernels.jit import clock

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREADS = min(CORES, 16)
INTERRUPTED, BY_ROUNDING = "Ctrl-C", "rounding"

Item = TypeVar("Item")
Answer = TypeVar("Answer")
_is_on_a_thread = ContextVar("is_on_a_thread", default=False)


class OverBudget(Exception):
    """The message says what ran out, as it would follow "stopped by"."""


class OverMemory(OverBudget):
    pass


@dataclass
class Budget:
    memory: int  # bytes
    deadline: float = math.inf  # on `clock`
    work: int = 2**62  # what is left, in the kernels' units; unlike time, it runs out alike on every machine
    set_size: int = 2**62
    checkpoint: Callable[["Budget"], None] | None = None  # called before each look at the limits
    halt: Event | None = None  # set to stop the jobs on other threads

    def spend(self, work: int = 0) -> None:
        if self.checkpoint:
            self.checkpoint(self)
        self.work -= work
        if self.work < 0:
            raise OverBudget("the work limit")
        if clock() > self.deadline or (self.halt and self.halt.is_set()):
            raise OverBudget("the time limit")

    def hold(self, size: int) -> None:
        """Each of the two big consumers, results and scratch space, may take half of the memory."""
        if 2 * size > self.memory:
            raise OverMemory("the memory limit")


def in_parallel(job: Callable[[Item, Budget], Answer], items: Sequence[Item], budget: Budget) -> list[Answer]:
    """Each item's answer, on every core. The jobs share a copy of the budget, which an error or Ctrl-C ends at once."""
    if min(len(items), THREADS) < 2 or _is_on_a_thread.get():
        return [job(item, budget) for item in items]
    halt, context = Event(), copy_context()
    shared = replace(budget, halt=halt)
    context.run(_is_on_a_thread.set, True)
    with ThreadPoolExecutor(THREADS) as pool:
        try:
            return list(pool.map(lambda item: context.copy().run(job, item, shared), items))
        finally:
            halt.set()
