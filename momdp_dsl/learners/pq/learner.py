"""Runs PQ-learning: which update, for how long, and the policies that it has so far."""

import math

import numpy as np

from momdp_dsl.envs.world import World
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import clock
from momdp_dsl.learners.budget import well_estimated
from momdp_dsl.learners.experience import (
    ROOT,
)
from momdp_dsl.learners.exploring import ExploringLearner
from momdp_dsl.learners.learner import UNLIMITED
from momdp_dsl.learners.pq import paper, weighted
from momdp_dsl.learners.pq.options import PqOptions
from momdp_dsl.learners.pq.sets import new_sets, roomy_sets
from momdp_dsl.planning.budget import INTERRUPTED
from momdp_dsl.policies.controller import Controllers
from momdp_dsl.results.learned import LearnedFront

_MOST_STEPS = {"weighted": 20_000_000, "stamps": 1_000_000, "exhaustive": 1_000_000}  # of the default budget
_MOST_STAMP_BYTES = 1 << 30
_HURRIED_SET_SIZE = 8
_STEPPING_SHARE, _LEAST_PLANNING_SECONDS = 0.6, 0.1  # of a time limit, under the weighted update
_SECONDS_AFTER_CTRL_C = 1.0
_NO_POLICY = (
    "no policy has been seen to end (truncation is no ending); "
    "if one can, give it more steps, and otherwise a discount below 1"
)


def _usual_set_size(update: str, objectives: int) -> int:
    if update != "weighted":
        return 1024  # with stamps, sets swell for a while, until confidence lets dominance prune them
    return 256 if objectives <= 2 else 4096 if objectives == 3 else 16384  # more dimensions need more points


class PqLearner(ExploringLearner[LearnedFront]):
    first_review = 1024

    def __init__(self, world: World, options: PqOptions) -> None:
        super().__init__(world, options, options.max_states)
        self.options = options
        self.explorer.settings[0].last_episode = options.episodes or UNLIMITED
        self.set_size = options.set_size or _usual_set_size(options.update, world.objectives)
        self.sets = None
        if options.update != "weighted":
            self.sets = new_sets(
                world.objectives,
                world.actions,
                stamped=options.update == "stamps",
                step_size=options.step_size,
                confidence=options.confidence,
                limit=self.set_size,
            )
        else:
            self.stepping_seconds *= _STEPPING_SHARE
        self._adaptive = options.steps is None and options.episodes is None
        if self._adaptive:
            self.last_step = _MOST_STEPS[options.update]

    @property
    def finished(self) -> bool:
        episodes_spent = self.episodes == self.options.episodes and self.experience.walk[0].state == ROOT
        return super().finished or bool(episodes_spent)

    def snapshot(self, set_size: int | None = None) -> LearnedFront:
        """The policies learned so far."""
        self._make_room()
        policies = self._policies(set_size or self.set_size)
        if policies is None or len(policies[1]) == 0:
            none = np.zeros(0, np.int64)
            unseen = np.zeros((0, len(self.world.senses.observation)), np.int64)
            controllers = Controllers(unseen, none, none, np.zeros(1, np.int64), none, none, none)
            policies = controllers, np.zeros((0, self.world.objectives)), _NO_POLICY
        controllers, estimates, cut = policies
        options = self.options
        return LearnedFront(
            controllers, estimates, self.steps, self.episodes, options.seed, options.update, self.stopped or cut
        )

    def _last_snapshot(self) -> LearnedFront:
        try:
            return self.snapshot()
        except KeyboardInterrupt:
            self.stopped = INTERRUPTED
            return self.snapshot(min(_HURRIED_SET_SIZE, self.set_size))

    def _policies(self, set_size: int) -> tuple[Controllers, Floats, str | None] | None:
        if self.sets is None:
            seconds = max((self.options.time_limit or math.inf) - self.seconds, _LEAST_PLANNING_SECONDS)
            seconds = min(seconds, _SECONDS_AFTER_CTRL_C) if self.stopped == INTERRUPTED else seconds
            return weighted.plan_policies(self.experience, self.world.discount, set_size, clock() + seconds)
        recovered = paper.recover_policies(self.sets, self.experience, self.world.discount)
        return recovered and (*recovered, None)

    def _make_room(self) -> None:
        super()._make_room()
        if self.sets is not None:
            self.sets = roomy_sets(self.sets, self.experience)

    def _explore(self) -> None:
        if self.sets is None:
            self._play(weighted.AGENT)
        else:
            self._play(paper.AGENT, self.sets, self.world.discount)

    def _review(self) -> None:
        if self._adaptive and well_estimated(self.experience, self.explorer):
            self.last_step = self.steps
        elif self.sets is None and self.options.exploration == "greedy":
            policies = self._policies(self.set_size)
            if policies is not None:
                favour = weighted.favoured_choices(self.experience, policies[0])
                self.explorer.favour[: len(favour)] = favour

    def _limit_passed(self) -> str | None:
        if self.sets is not None and self.sets.status[0].overflow:
            return f"sets passed {self.set_size:,} vectors; raise set_size to go on"
        if self.sets is not None and self.sets.back.nbytes + self.sets.forward.nbytes > _MOST_STAMP_BYTES:
            return f"the sets' stamps passed {_MOST_STAMP_BYTES >> 30} GB; the weighted update needs less"
        return super()._limit_passed()

    def _share_done(self) -> float | None:
        by_episodes = self.episodes / (self.options.episodes or math.inf)
        return None if self._adaptive else max(by_episodes, super()._share_done() or 0.0)
