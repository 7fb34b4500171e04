"""A front from a sweep: one greedy policy for each setting of a ranking."""

from abc import abstractmethod

import numpy as np
from pydantic import Field

from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.learners.baselines.ranking import NO_CHOICE
from momdp_dsl.learners.baselines.tabular import TabularLearner, TabularOptions
from momdp_dsl.learners.budget import unsettled_in
from momdp_dsl.learners.experience import NO_OUTCOME, ROOT, START, Experience, live_states, observations
from momdp_dsl.learners.weights import PER_OBJECTIVE
from momdp_dsl.policies.controller import stationary_controllers
from momdp_dsl.results.learned import LearnedFront

_LAST_MOVE = 0.5  # the settings move only in this share of the run, so that the Q-vectors can settle


class SweepOptions(TabularOptions):
    policies: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description=f"How many weights or thresholds to try. By default {PER_OBJECTIVE} per objective.",
    )

    def sweep_size(self, objectives: int) -> int:
        return self.policies or (PER_OBJECTIVE * objectives if objectives > 1 else 1)


class SweepLearner(TabularLearner[LearnedFront]):
    update: str

    @abstractmethod
    def _refit(self, estimates: Floats) -> None:
        """Fit `ranking.settings` to what has been seen. `estimates` has the believed return of each."""

    def _review(self) -> None:
        if 0 < self.steps <= _LAST_MOVE * self.last_step:
            self._refit(self._estimates())

    def _estimates(self) -> Floats:
        shares, values = self._start_values()
        return shares @ values

    def snapshot(self) -> LearnedFront:
        experience = self.experience
        chosen = self._greedy_choices(np.arange(experience.states.size[0]))
        chosen[:, ROOT] = START
        # Settings that differ only where their policies have not been seen to go give one policy.
        reached = np.zeros(chosen.shape, np.bool_)
        _mark_reached(experience, chosen, np.empty(chosen.shape[1], np.int64), reached)
        kinds = {row.tobytes(): setting for setting, row in enumerate(np.where(reached, chosen, NO_CHOICE))}
        kept, known = sorted(kinds.values()), live_states(experience)
        # A state with no tried choice gets action 0. Where that is not offered, the first offered one runs.
        actions = np.where(chosen == NO_CHOICE, 0, experience.choices["action"][chosen])[kept][:, known]
        controllers = stationary_controllers(observations(experience, known), actions)
        estimates, seed = self._estimates()[kept], self.options.seed
        return LearnedFront(
            controllers, estimates, self.steps, self.episodes, seed, self.update, self.stopped, unsettled_in(experience)
        )


@kernel
def _mark_reached(experience: Experience, chosen: Ints, stack: Ints, reached: Bools) -> None:
    for setting in range(len(chosen)):
        stack[0], height, reached[setting, ROOT] = ROOT, 1, True
        while height > 0:
            height -= 1
            choice = chosen[setting, stack[height]]
            number = NO_OUTCOME if choice == NO_CHOICE else experience.choices[choice].newest
            while number != NO_OUTCOME:
                outcome = experience.outcomes[number]
                if not reached[setting, outcome.target]:
                    stack[height], reached[setting, outcome.target] = outcome.target, True
                    height += 1
                number = outcome.previous
