"""Runs PQ-learning: which update, for how long, and the policies that it has so far."""

import math

import numpy as np

from momdp_dsl.envs.world import World
from momdp_dsl.kernels.jit import clock
from momdp_dsl.learners.budget import has_ample_visits, has_chance, unsettled, unsettled_in, well_estimated
from momdp_dsl.learners.experience import ROOT
from momdp_dsl.learners.exploring import ExploringLearner
from momdp_dsl.learners.learner import UNLIMITED
from momdp_dsl.learners.pq import paper, weighted
from momdp_dsl.learners.pq.counts import Counts, counts_of
from momdp_dsl.learners.pq.options import PqOptions
from momdp_dsl.learners.pq.pooling import Pooling
from momdp_dsl.learners.pq.sets import new_sets, roomy_sets
from momdp_dsl.learners.pq.timeless import Timeless
from momdp_dsl.learners.pq.weighted import Planned
from momdp_dsl.planning.budget import INTERRUPTED
from momdp_dsl.policies.controller import stationary_controllers
from momdp_dsl.results.learned import LearnedFront

_MOST_STEPS = {"weighted": 20_000_000, "stamps": 1_000_000, "exhaustive": 1_000_000}  # of the default budget
_MOST_STAMP_BYTES = 1 << 30
_HURRIED_SET_SIZE = 8
_LONGEST_POOLED = 10_000  # steps of a horizon
_STEPPING_SHARE, _LEAST_PLANNING_SECONDS = 0.6, 0.1  # of the time for learning, under the weighted update
_SECONDS_AFTER_CTRL_C = 1.0
_STEP_BY_STEP = "steps share their counts, and what happens at one alone may have been missed. Counting each apart, "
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
        self._horizon = world.horizon or 0
        self._pools = self.sets is None and 2 < self._horizon <= _LONGEST_POOLED  # the last step is never pooled
        self._timeless = None
        if self._pools and options.exploration == "directed":
            self._timeless = Timeless(world, options.max_states, options.seed)
        self._step_matters = self._is_well_estimated = False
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
        seconds = max(self.learning_seconds - self.seconds, _LEAST_PLANNING_SECONDS)
        deadline = clock() + (min(seconds, _SECONDS_AFTER_CTRL_C) if self.stopped == INTERRUPTED else seconds)
        counts = self._counts()
        planned = self._policies(counts, set_size or self.set_size, deadline)
        if planned is None or len(planned.estimates) == 0:
            unseen = np.zeros((0, len(self.world.senses.observation)), np.int64)
            nothing = stationary_controllers(unseen, np.zeros((0, 0), np.int64))
            planned = Planned(nothing, np.zeros((0, self.world.objectives)), _NO_POLICY)
        controllers, estimates, cut, doubts = planned
        if not self._is_well_estimated:
            own = unsettled(counts.unknown, counts.visits, has_chance(self.experience))
            doubts = (own or (unsettled_in(self.experience, _STEP_BY_STEP) if self._pools else ())) + doubts
        stopped = self.stopped or "; ".join(filter(None, [self._at_the_cap(), cut])) or None
        seed, update = self.options.seed, self.options.update
        return LearnedFront(controllers, estimates, self.steps, self.episodes, seed, update, stopped, doubts)

    def _last_snapshot(self) -> LearnedFront:
        try:
            return self.snapshot()
        except KeyboardInterrupt:
            self.stopped = INTERRUPTED
            return self.snapshot(min(_HURRIED_SET_SIZE, self.set_size))

    def _at_the_cap(self) -> str | None:
        if self._adaptive and self.steps >= self.last_step and not self._is_well_estimated:
            return f"reached the default budget's cap of {self.steps:,} steps (set steps for more)"
        return None

    def _counts(self) -> Counts:
        pooled = Pooling(self.experience, self._horizon).counts() if self._pools else None
        return pooled or counts_of(self.experience)

    def _policies(self, counts: Counts, set_size: int, deadline: float) -> Planned | None:
        if self.sets is not None:
            return Planned(*paper.recover_policies(self.sets, self.experience, self.world.discount))
        return weighted.plan_policies(counts, self.world.discount, set_size, deadline)

    def _make_room(self) -> None:
        super()._make_room()
        if self.sets is not None:
            self.sets = roomy_sets(self.sets, self.experience)
        if self._timeless is not None:
            self._timeless.make_room()

    def _explore(self) -> None:
        if self.sets is not None:
            self._play(paper.AGENT, self.sets, self.world.discount)
        elif self._timeless is not None:
            self._timeless.explore(self.experience, self.explorer)
        else:
            self._play(weighted.AGENT)

    def _review(self) -> None:
        if self._adaptive and (well_estimated(self.experience, self.explorer) or self._is_well_pooled()):
            self.last_step, self._is_well_estimated = self.steps, True
        elif self._timeless is not None:
            self._timeless.review(self.experience)
        elif self.sets is None and self.options.exploration == "greedy" and self.steps > 0:
            planned = self._policies(self._counts(), self.set_size, clock() + self.learning_seconds - self.seconds)
            if planned is not None:
                favour = weighted.favoured_choices(self.experience, planned.controllers)
                self.explorer.favour[: len(favour)] = favour

    def _is_well_pooled(self) -> bool:
        if self._timeless is None or self._step_matters or not has_chance(self.experience):
            return False
        if not has_ample_visits(self._timeless.experience, self.experience):
            return False
        self._step_matters = not Pooling(self.experience, self._horizon).is_step_free  # more steps will not undo that
        return not self._step_matters

    def _limit_passed(self) -> str | None:
        if self.sets is not None and self.sets.status[0].overflow:
            return f"sets passed {self.set_size:,} vectors; raise set_size to go on"
        if self.sets is not None and self.sets.back.nbytes + self.sets.forward.nbytes > _MOST_STAMP_BYTES:
            return f"the sets' stamps passed {_MOST_STAMP_BYTES >> 30} GB; the weighted update needs less"
        return super()._limit_passed()

    def _share_done(self) -> float | None:
        by_episodes = self.episodes / (self.options.episodes or math.inf)
        return None if self._adaptive else max(by_episodes, super()._share_done() or 0.0)
