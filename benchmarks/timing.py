"""How every benchmark takes a time."""

from collections.abc import Callable
from statistics import median
from time import perf_counter
from typing import TypeVar

Answer = TypeVar("Answer")
LONG_SECONDS = 3


def timed(job: Callable[[], Answer], repeats: int = 5) -> tuple[float, Answer]:
    """The median of some runs, or of fewer once they have taken a few seconds. Warm the job up first."""
    times = []
    while len(times) < repeats and sum(times) < LONG_SECONDS:
        began = perf_counter()
        answer = job()
        times.append(perf_counter() - began)
    return median(times), answer


def show(work: str, seconds: float, note: str = "", peer: tuple[str, float] | None = None) -> None:
    against = f"{peer[0]} {peer[1]:.3g} s, {peer[1] / seconds:.1f}x" if peer else ""
    print(f"{work:48} {seconds:9.3g} s  {against:36} {note}", flush=True)
