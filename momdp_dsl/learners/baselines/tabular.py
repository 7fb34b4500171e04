"""What the tabular baselines share: their options, the table's size, and its greedy choices."""

import numpy as np
from pydantic import Field

from momdp_dsl.base.errors import LimitError
from momdp_dsl.base.limits import Limit
from momdp_dsl.envs.world import World
from momdp_dsl.kernels.arrays import Floats, Ints, gather_runs
from momdp_dsl.learners.baselines.ranking import NO_CHOICE, Ranking, best_of_each
from momdp_dsl.learners.baselines.table import AGENT, new_table, roomy_table
from momdp_dsl.learners.experience import ENTRIES_PER_STATE, START
from momdp_dsl.learners.exploring import ExploringLearner, ExploringOptions
from momdp_dsl.learners.learner import LARGEST, Learned

TABLE = Limit("MOMDP_MAX_TABLE_NUMBERS", 50_000_000, "numbers", ceiling=10**15)
_POLICY_NUMBERS = 2  # for each setting and choice, while policies are read off the table


class TabularOptions(ExploringOptions):
    steps: int = Field(100_000, ge=1, le=LARGEST, description="Steps to take.")
    step_size: float | None = Field(
        None, gt=0, le=1, description="How far a step moves a vector. By default it falls with an action's visits."
    )


class TabularLearner(ExploringLearner[Learned]):
    first_review = 64

    def __init__(self, world: World, ranking: Ranking, options: TabularOptions) -> None:
        settings, choices = len(ranking.settings), min(world.actions, ENTRIES_PER_STATE)
        affordable = TABLE.value // (choices * settings * (world.objectives + 1 + _POLICY_NUMBERS))
        if affordable == 0:
            raise TABLE.error(f"a table of {world.actions:,} actions x {settings:,} settings")
        super().__init__(world, options, min(options.max_states, affordable))
        if affordable < options.max_states:
            self.size_limit = TABLE.variable
        self.ranking, self.options = ranking, options
        self.table = new_table(world, settings, options.step_size)

    def _explore(self) -> None:
        self._play(AGENT, self.table, self.ranking)

    def _make_room(self) -> None:
        super()._make_room()
        self.table = roomy_table(self.table, self.experience)

    def _limit_passed(self) -> str | None:
        cause = super()._limit_passed()
        if cause is not None and self.steps == 0:
            raise LimitError(f"the learner {cause}")
        return cause

    def _greedy_choices(self, states: Ints) -> Ints:
        """Settings x states: the best choice with nothing accrued, or NO_CHOICE where none has been tried."""
        starts, choices = gather_runs(self.experience.choice_start, states)
        values, tried, nothing = self.table.values[choices], self.table.tried[choices], self.table.nothing
        accrued = np.tile(nothing, (len(states), 1))
        places = best_of_each(self.ranking, values, tried, starts, accrued, np.ones(len(states)))
        return np.append(choices, NO_CHOICE)[places]

    def _start_values(self) -> tuple[Floats, Floats]:
        """The shares of the starts that have been acted in, and settings x starts x objectives of greedy Q-vectors."""
        links = self.experience.links.rows[: self.experience.links.size[0]]
        starts = self.experience.outcomes[np.flatnonzero(links[:, 0] == START)]
        chosen = self._greedy_choices(starts["target"])
        acted = chosen[0] != NO_CHOICE
        counts = starts["count"][acted]
        return counts / counts.sum(), self.table.values[chosen[:, acted], np.arange(len(chosen))[:, None], :-1]
