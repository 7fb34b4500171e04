"""Run a learner to its end, and score it on the way if someone is following."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from momdp_dsl.kernels.jit import clock
from momdp_dsl.learners.learner import Learned, Learner
from momdp_dsl.results.records import Result

Scored = TypeVar("Scored", bound=Result)


class Follower(NamedTuple):
    checkpoints: Iterable[int]  # ascending step counts, which may go on past the end of the run
    see: Callable[[Result], None]


NOBODY = Follower((), lambda result: None)


def run_learner(
    start: Callable[[], Learner[Learned]], scored: Callable[[Learned, float], Scored], follower: Follower
) -> Scored:
    """A result's seconds are those of a run that ends there: no scoring, and no earlier snapshot, is among them."""
    began = clock()
    learner = start()
    for steps in follower.checkpoints:
        learner.advance(steps)
        if learner.finished:
            break
        paused = clock()
        learned = learner.snapshot()
        follower.see(scored(learned, clock() - began))
        began += clock() - paused
    learned = learner.finish()
    return scored(learned, clock() - began)
