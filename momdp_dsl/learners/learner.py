"""The interface of every learner: take steps up to some count, and hand over what has been learned by then."""

import math
from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from pydantic import Field

from momdp_dsl.base import progress
from momdp_dsl.base.limits import Limit
from momdp_dsl.base.options import Options
from momdp_dsl.envs.world import World
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import clock
from momdp_dsl.planning.budget import INTERRUPTED
from momdp_dsl.results.learned import LearnedFront, LearnedPolicy

Learned = TypeVar("Learned", LearnedFront, LearnedPolicy)

LARGEST = 10**15  # counts are 64-bit integers in the kernels
UNLIMITED = 1 << 62
BATCH = Limit("MOMDP_MAX_BATCH_NUMBERS", 200_000_000, "numbers", ceiling=10**15)
_SLICE_SECONDS = 0.05
_LEARNING_SHARE = 0.8  # of a time limit; the rest is for scoring
_LONGEST_EPISODE = 500
_LEAST_WEIGHT = 1e-3  # an episode is cut once the discount leaves its rewards this weight


class LearnerOptions(Options):
    steps: int | None = Field(100_000, ge=1, le=LARGEST, description="Steps to take.")
    seed: int = Field(0, ge=0, description="Fixes the result.")
    time_limit: float | None = Field(None, gt=0, description="Seconds for learning and scoring together.")
    episode_steps: int | None = Field(
        None, ge=1, le=LARGEST, description="Cut episodes at this length. By default, one that suits the problem."
    )

    def maximised(self, signs: Floats) -> "LearnerOptions":
        """These options as the learner needs them, with any returns among them in the signs of the world's rewards."""
        return self


def usual_episode_steps(world: World) -> int:
    """Where a learner with a network cuts its episodes."""
    if world.horizon is not None:
        return world.horizon
    if world.discount == 1:
        return _LONGEST_EPISODE
    return min(_LONGEST_EPISODE, math.ceil(math.log(_LEAST_WEIGHT) / math.log(world.discount)))


class Learner(ABC, Generic[Learned]):
    """One run. Whatever the calls to `advance` and `snapshot` on the way, the same seed ends in the same result.

    A subclass takes the world, then the utility if it learns for one, then its options.
    """

    tabular = False  # it needs observations that are whole numbers, even where it learns for a utility

    def __init__(self, options: LearnerOptions) -> None:
        self.last_step = options.steps or UNLIMITED
        self.stopped: str | None = None  # why learning ended before its budget did
        self.seconds = 0.0  # spent in `advance`
        self._time_limit = options.time_limit or math.inf
        self.stepping_seconds = self.learning_seconds = _LEARNING_SHARE * self._time_limit
        self._slice = 256

    @property
    @abstractmethod
    def steps(self) -> int: ...

    @property
    @abstractmethod
    def episodes(self) -> int: ...

    @abstractmethod
    def _run(self, last_step: int) -> None:
        """Take steps until there are `last_step` in all. It may return sooner, to make room or with `stopped` set."""

    @abstractmethod
    def snapshot(self) -> Learned:
        """What has been learned after one step or more. Later steps do not change it."""

    @property
    def finished(self) -> bool:
        return self.stopped is not None or self.steps >= self.last_step

    def advance(self, steps: int = UNLIMITED) -> None:
        """Learn until `steps` have been taken in all, or the run is finished. Ctrl-C is heard between slices."""
        while self.steps < steps and not self.finished:
            began, goal = clock(), self.steps + self._slice
            self._run(min(goal, steps, self.last_step))
            took = clock() - began
            self.seconds += took
            if took > _SLICE_SECONDS:
                self._slice = self._slice // 2 + 1
            elif self.steps == goal:
                self._slice *= 2
            if self.seconds >= self.stepping_seconds and not self.finished:
                self._stop_for_time()
            if self.seconds > _SLICE_SECONDS:
                self._report()

    def finish(self) -> Learned:
        """Learn until the budget is spent. Ctrl-C returns what has been learned."""
        try:
            self.advance()
        except KeyboardInterrupt:
            if self.steps == 0:
                raise
            self.stopped = INTERRUPTED
        return self._last_snapshot()

    def _last_snapshot(self) -> Learned:
        return self.snapshot()

    def _stop_for_time(self) -> None:
        self.stopped = f"reached the time limit of {self._time_limit:g} s"

    def _report(self) -> None:
        progress.report(f"learning: {self.steps:,} steps, {self.episodes:,} episodes", self._share_done())

    def _share_done(self) -> float | None:
        return min(max(self.steps / self.last_step, self.seconds / self.learning_seconds), 1.0)
