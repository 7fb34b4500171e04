"""Taking steps in the world. An episode is led by a scout, or by the network's values."""

import math

import numpy as np

from momdp_dsl.compiler.simulator import Simulator
from momdp_dsl.envs.world import PAUSE, RESET, RESUMED, Agent, Senses, World, drive
from momdp_dsl.kernels.arrays import Bools, Floats, Ints, grown
from momdp_dsl.kernels.jit import inline, inner, kernel
from momdp_dsl.kernels.random import uniform
from momdp_dsl.learners.cdqn.guide import Guide, new_guide, value_actions
from momdp_dsl.learners.cdqn.network import Network
from momdp_dsl.learners.cdqn.scouting import (
    Scout,
    arrive,
    is_in_new_state,
    is_retired,
    new_scout,
    overrule,
    retuned_scout,
    roomy_scout,
    suggest,
)
from momdp_dsl.learners.experience import Records, records
from momdp_dsl.learners.rollouts import Rollouts, add_situation, draw_action, longer, new_rollouts

SOFTMAX, SCOUT, GREEDY = range(3)  # what leads an episode

_FIRST_ROWS = 256
_UTTER_GREED = 1e12


class Actor:
    """Runs episodes, and leaves them in `rollouts`."""

    def __init__(self, world: World, network: Network, episode_steps: int, seed: int) -> None:
        self.rollouts = new_rollouts(world, seed, _FIRST_ROWS, episode_steps)
        self.leaders = np.zeros(len(self.rollouts.actions), np.int64)  # of each row's episode
        self.scout = new_scout(world, seed + 1)
        self._world, self._guide = world, new_guide(network)
        self._plans = records(
            1,
            leader=int,
            greed=float,
            least_greed=float,
            greed_span=float,
            greedy_due=bool,
            scouted=int,
            scouted_due=int,
        )

    @property
    def steps(self) -> int:
        return int(self.rollouts.walk[0].steps)

    @property
    def episodes(self) -> int:
        """Those that are over."""
        walk = self.rollouts.walk[0]
        return int(walk.episodes - walk.live)

    def follow(self, network: Network, greed: float, greed_span: float, *, try_greedy: bool) -> None:
        """Each episode draws a greed of up to `greed_span` times this. With `try_greedy`, the next does not explore."""
        plan, self._guide = self._plans[0], new_guide(network)
        plan.least_greed, plan.greed_span, plan.greedy_due = greed, greed_span, try_greedy

    def send_scouts(self, steps: int) -> None:
        """Scouts lead the coming episodes, until they have taken `steps` in all."""
        self._plans["scouted_due"] = steps

    def retune(self) -> None:
        self.scout = retuned_scout(self.scout, self._world.discount)

    def run(self, last_step: int) -> None:
        """It returns sooner when it runs out of room, and when the scouts retire."""
        walk = self.rollouts.walk[0]
        walk.last_step = last_step
        if walk.rows == len(self.rollouts.actions):
            self.rollouts = longer(self.rollouts)
            self.leaders = grown(self.leaders, len(self.rollouts.actions))
        self.scout = roomy_scout(self.scout)
        self._world.run(_AGENT, self.rollouts, self.leaders, self._plans, self.scout, self._guide)

    def keep_rows_from(self, first: int) -> None:
        walk = self.rollouts.walk[0]
        for part in (*self.rollouts[2:], self.leaders):
            part[: walk.rows - first] = part[first : walk.rows]
        walk.rows -= first


@inline
def _respond(
    senses: Senses, event: int, rollouts: Rollouts, leaders: Ints, plans: Records, scout: Scout, guide: Guide
) -> int:
    walk, plan, counting = rollouts.walk[0], plans[0], not is_retired(scout)
    if event != RESUMED:
        if walk.live:
            plan.scouted += plan.leader == SCOUT
        else:
            plan.greed = plan.least_greed * plan.greed_span ** uniform(rollouts.random)
            plan.leader = SCOUT if counting and plan.scouted < plan.scouted_due else SOFTMAX
            if plan.leader == SOFTMAX and plan.greedy_due:
                plan.leader, plan.greed, plan.greedy_due = GREEDY, _UTTER_GREED, False
        leaders[walk.rows] = plan.leader
        add_situation(senses, event, rollouts)
        if counting:
            arrive(scout, rollouts.situations[walk.rows - 1], senses.mask, event, walk.live)
    if walk.steps >= walk.last_step or walk.rows == len(rollouts.actions):
        return PAUSE
    move = suggest(scout) if counting else RESET
    if move == PAUSE or not walk.live:
        return move

    row = walk.rows - 1
    if not (counting and plan.leader == SCOUT) or is_in_new_state(scout):
        value_actions(guide, rollouts.situations[row : row + 1], senses.mask, walk.discount)
        to_logits(guide.values, senses.mask, plan.greed)
        move = draw_action(guide.values, senses.mask, rollouts.random)
        if counting:
            overrule(scout, move)
    rollouts.actions[row] = move
    return move


@inner
def to_logits(values: Floats, mask: Bools, greed: float) -> None:
    """The best action becomes e^greed times as likely as the worst offered, whatever the scale of the values."""
    best, worst = -math.inf, math.inf
    for action in range(len(mask)):
        if mask[action]:
            best, worst = max(best, values[action]), min(worst, values[action])
    for action in range(len(mask)):
        values[action] = greed * (values[action] - best) / (best - worst) if best > worst else 0.0


@kernel
def _simulate(
    simulator: Simulator, senses: Senses, rollouts: Rollouts, leaders: Ints, plans: Records, scout: Scout, guide: Guide
) -> int:
    return drive(_respond, simulator, senses, (rollouts, leaders, plans, scout, guide))


_AGENT = Agent(kernel(_respond), _simulate)
