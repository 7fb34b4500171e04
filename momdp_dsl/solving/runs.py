"""Running a solver or a learner against the clock, and what every result says about its run."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from gymnasium import spaces

from momdp_dsl.envs.translated import TranslatedPolicy
from momdp_dsl.envs.world import World, world_of_program
from momdp_dsl.evaluation.outside import OutsideEnv
from momdp_dsl.evaluation.sampling import Source
from momdp_dsl.evaluation.scoring import Scoring
from momdp_dsl.kernels.jit import clock
from momdp_dsl.learners.learner import Learned, Learner
from momdp_dsl.model.compiled import CompiledSpec
from momdp_dsl.planning.budget import INTERRUPTED
from momdp_dsl.policies.policy import Policies
from momdp_dsl.results.learned import LearnedFront, LearnedPolicy
from momdp_dsl.results.records import Result

Solved = TypeVar("Solved")
Scored = TypeVar("Scored", bound=Result)
Scorer = Callable[[Learned, float, Scoring], Scored]  # given the seconds of learning


class Run(NamedTuple):
    algo: str
    source: Source
    options: Any
    checkpoints: Iterable[int] = ()  # ascending step counts at which to score a learner, perhaps past the run's end
    see: Callable[[Result], None] = lambda result: None  # is given each of those results

    def solved_by(self, solver: Callable[..., Solved], *arguments: Any) -> tuple[Solved, dict[str, Any]]:
        """What `solver(model, *arguments, options)` returns, and the result's common fields."""
        assert isinstance(self.source, CompiledSpec)
        began = clock()
        model = self.source.model
        built = clock()
        solved = solver(model, *arguments, self.options)
        return solved, self._common_fields(clock() - began, built - began, getattr(solved, "stopped", None))

    def learned_by(
        self, start: Callable[[World], Learner[Learned]], scored: Scorer[Learned, Scored], *, real: bool
    ) -> Scored:
        """`real` says that the learner takes observations which are not whole numbers.

        A result's seconds are those of a run that ends there: no scoring, and no earlier snapshot, is among them.
        """
        source, seed, allowed = self.source, self.options.seed, self.options.time_limit or math.inf
        _ = source.model_if_small  # now, so that a fault in the spec does not cost a long run
        began = clock()
        if isinstance(source, OutsideEnv):
            learner = start(source.world(seed, real=real))
        else:
            learner = start(world_of_program(source.program, seed))
        for steps in self.checkpoints:
            learner.advance(steps)
            if learner.finished:
                break
            paused = clock()
            learned = learner.snapshot()
            self.see(scored(learned, clock() - began, Scoring(source, began + allowed)))
            began += clock() - paused
        learned = learner.finish()
        return scored(learned, clock() - began, Scoring(source, began + allowed, learned.stopped == INTERRUPTED))

    def learner_fields(
        self, learned: LearnedFront | LearnedPolicy, policies: Policies, seconds: float, scoring: Scoring
    ) -> dict[str, Any]:
        own: dict[str, Any] = {"steps": learned.steps, "episodes": learned.episodes, "seed": learned.seed}
        own |= {"exact": False, "epsilon": None, "evaluation": "monte carlo" if scoring.has_sampled else "exact"}
        stopped = "; ".join(filter(None, [learned.stopped, scoring.stopped])) or None
        return self._common_fields(seconds, 0.0, stopped) | own | {"policies": self._for_users(policies)}

    def _common_fields(self, seconds: float, build_seconds: float, stopped: str | None) -> dict[str, Any]:
        program, model = self.source.program, self.source.model_if_small
        return {
            "algo": self.algo,
            "objectives": [str(name) for name in program.objectives],
            "senses": ["maximize" if sign > 0 else "minimize" for sign in program.signs],
            "seconds": seconds,
            "build_seconds": build_seconds,
            "states": model and model.states,
            "transitions": model and model.transitions,
            "stopped": stopped,
            "spec": self.source.spec,
            "options": self.options,
        }

    def _for_users(self, policies: Policies) -> Policies:
        """A learner sees rows of numbers and counts actions from 0, and an environment may not."""
        if not isinstance(self.source, OutsideEnv):
            return policies
        observations, actions = self.source.env.observation_space, self.source.env.action_space
        assert isinstance(actions, spaces.Discrete)
        if actions.start == 0 and not isinstance(observations, spaces.Dict | spaces.Tuple):
            return policies
        translate = partial(TranslatedPolicy, observation_space=observations, first_action=int(actions.start))
        return policies.wrapped(translate)
