"""NSW Q-learning (Fan, Peng, Tian and Fain), for any utility in place of the Nash social welfare.

It acts on u(accrued + discount^t * Q(s, a)), and bootstraps from the action that is best with nothing accrued.
Q is an expectation, so the learner is blind to risk: it takes a lottery for its mean.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field

from momdp_dsl.base.options import UtilityOptions
from momdp_dsl.compiler.utility import Utility
from momdp_dsl.envs.world import World
from momdp_dsl.kernels.arrays import Bools, Floats, Ints, gather_runs, offsets, owners
from momdp_dsl.kernels.rows import MISSING, RowTable, add_rows, find_rows, new_table
from momdp_dsl.learners.baselines.ranking import NO_CHOICE, best_of_each, ranking_by_utility
from momdp_dsl.learners.baselines.table import latest_returns
from momdp_dsl.learners.baselines.tabular import TabularLearner, TabularOptions
from momdp_dsl.learners.budget import unsettled_in
from momdp_dsl.learners.experience import observations
from momdp_dsl.learners.exploring import EXPLORATION_HELP, Exploration
from momdp_dsl.learners.scores import RECENT_EPISODES, mean_utility, where_defined
from momdp_dsl.policies.accruing import AccruingPolicy
from momdp_dsl.policies.policy import Policies
from momdp_dsl.policies.stored import Parts, StorablePolicy, Stored, arrays_of
from momdp_dsl.results.learned import LearnedPolicy


class WelfareOptions(TabularOptions, UtilityOptions):
    exploration: Exploration = Field("greedy", description=EXPLORATION_HELP)


@dataclass(frozen=True, eq=False)
class Vectors:
    """A Q-vector for each action that was tried."""

    observations: Ints  # states x entries
    choice_start: Ints  # states + 1
    action: Ints  # per choice
    values: Floats  # choices x (objectives + 1)

    @cached_property
    def known(self) -> RowTable:
        table = new_table(self.observations.shape[1], len(self.observations))
        add_rows(table, self.observations)
        return table


class WelfarePolicy(AccruingPolicy, StorablePolicy):
    """Takes the offered action of greatest u(accrued + discount^t * Q), or the first where none has been tried."""

    kind = "welfare"

    def __init__(self, vectors: Vectors, utility: Utility, *, discount: float, actions: int) -> None:
        entries, objectives = vectors.observations.shape[1], vectors.values.shape[1] - 1
        super().__init__(discount=discount, entries=entries, actions=actions, objectives=objectives)
        self.vectors, self.utility = vectors, utility

    def choose(self, observations: np.ndarray, steps: Ints, accrued: Floats, masks: Bools) -> Ints:
        vectors, actions = self.vectors, masks.argmax(axis=1)
        states = find_rows(vectors.known, observations)
        rows = np.flatnonzero(states != MISSING)
        starts, choices = gather_runs(vectors.choice_start, states[rows])
        values, offered = vectors.values[choices][:, None], masks[rows[owners(starts)], vectors.action[choices]]
        ranking, weights = ranking_by_utility(self.utility), np.power(self.discount, steps[rows], dtype=np.float64)
        (places,) = best_of_each(ranking, values, offered, starts, accrued[rows], weights)
        found = places != NO_CHOICE
        actions[rows[found]] = vectors.action[choices[places[found]]]
        return actions

    @classmethod
    def stored(cls, policies: Sequence[Self]) -> Stored:
        (policy,) = policies
        return {"discount": policy.discount, "actions": policy.actions} | arrays_of(policy.vectors)

    @classmethod
    def restored(cls, parts: Parts) -> Policies:
        observations, values, actions = parts.observations(), parts.reals("values", 2), parts.whole("actions")
        choice_start = parts.starts("choice_start", len(observations), len(values), 1)
        vectors = Vectors(observations, choice_start, parts.indices("action", actions, (len(values),)), values)
        return cls(vectors, parts.utility(), discount=float(parts.content["discount"]), actions=actions).alone_in(parts)


class WelfareLearner(TabularLearner[LearnedPolicy]):
    def __init__(self, world: World, utility: Utility, options: WelfareOptions) -> None:
        super().__init__(world, ranking_by_utility(utility), options)
        self.utility = utility
        self._curve: list[tuple[int, float, float]] = []

    def _run(self, last_step: int) -> None:
        super()._run(last_step)
        if self.table.status[0].undefined:
            self.utility(self.table.accrued[None])  # raises, and says why

    def _review(self) -> None:
        if self.steps:
            self._curve.append(self._curve_point())

    def _curve_point(self) -> tuple[int, float, float]:
        shares, (values,) = self._start_values()
        recent = mean_utility(self.utility, latest_returns(self.table, RECENT_EPISODES))
        return self.steps, recent, float(shares @ where_defined(self.utility, values))

    def snapshot(self) -> LearnedPolicy:
        tried = np.flatnonzero(self.table.tried)
        choices = self.experience.choices[tried]
        counts = np.bincount(choices["state"])
        states, actions = observations(self.experience, counts > 0), choices["action"].astype(np.int64)
        vectors = Vectors(states, offsets(counts[counts > 0]), actions, self.table.values[tried, 0])
        now = self._curve_point()
        return LearnedPolicy(
            policy=WelfarePolicy(vectors, self.utility, discount=self.world.discount, actions=self.world.actions),
            estimate=now[2],
            distribution=None,
            curve=np.array([*(point for point in self._curve if point[0] < self.steps), now]),
            steps=self.steps,
            episodes=self.episodes,
            seed=self.options.seed,
            method="the utility of the expected return",
            device="cpu",
            stopped=self.stopped,
            doubts=unsettled_in(self.experience),
        )
