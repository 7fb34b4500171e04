"""Episodes of a learner with a network, as a kernel writes them down.

There is a row for each situation met, so an episode has one more row than steps. Its last row has no action.
"""

import math
from typing import NamedTuple

import numpy as np

from momdp_dsl.compiler.simulator import ENDED, RUNNING
from momdp_dsl.envs.world import Senses, World
from momdp_dsl.kernels.arrays import Bools, Floats, Ints, grown
from momdp_dsl.kernels.jit import inline
from momdp_dsl.kernels.random import RandomState, new_random, uniform
from momdp_dsl.learners.experience import Records, records
from momdp_dsl.learners.features import Singles
from momdp_dsl.policies.accruing import accrue

NO_ACTION = -1


class Rollouts(NamedTuple):
    walk: Records  # one
    random: RandomState
    situations: Floats  # the observation, the step, then the discounted reward accrued
    masks: Bools
    actions: Ints
    rewards: Floats  # of the row's action
    ended: Bools  # the episode ended here, and was not just cut


def new_rollouts(world: World, seed: int, batch_size: int, episode_steps: int) -> Rollouts:
    # `live` says that an episode is under way. The batch is complete at the first ending from step `due` on.
    walk = records(1, steps=int, episodes=int, rows=int, live=bool, due=int, last_step=int, cut=int, discount=float)
    walk["due"], walk["cut"], walk["discount"] = batch_size, episode_steps, world.discount
    rows, columns = 2 * batch_size + 2, len(world.senses.observation) + 1 + world.objectives
    return Rollouts(
        walk=walk,
        random=new_random(seed, stream=1),
        situations=np.zeros((rows, columns)),
        masks=np.zeros((rows, world.actions), np.bool_),
        actions=np.zeros(rows, np.int64),
        rewards=np.zeros((rows, world.objectives)),
        ended=np.zeros(rows, np.bool_),
    )


def longer(rollouts: Rollouts) -> Rollouts:
    return Rollouts(rollouts.walk, rollouts.random, *(grown(part, len(part) + 1) for part in rollouts[2:]))


@inline
def add_situation(senses: Senses, event: int, rollouts: Rollouts) -> None:
    walk, situations, clock = rollouts.walk[0], rollouts.situations, len(senses.observation)
    row = walk.rows
    for column in range(situations.shape[1]):
        situations[row, column] = senses.observation[column] if column < clock else 0.0
    if walk.live:
        weight = walk.discount ** situations[row - 1, clock]
        situations[row, clock] = situations[row - 1, clock] + 1
        for objective in range(len(senses.reward)):
            reward, column = senses.reward[objective], clock + 1 + objective
            situations[row, column] = accrue(situations[row - 1, column], weight * reward)
            rollouts.rewards[row - 1, objective] = reward
        walk.steps += 1
    else:
        walk.episodes += 1
    for action in range(len(senses.mask)):
        rollouts.masks[row, action] = senses.mask[action]
    rollouts.actions[row], rollouts.ended[row] = NO_ACTION, event == ENDED
    walk.live = event == RUNNING and situations[row, clock] < walk.cut
    walk.rows += 1


@inline
def draw_action(logits: Singles | Floats, mask: Bools, random: RandomState) -> int:
    """Overwrites the logits with odds."""
    top, total, last = -math.inf, 0.0, 0
    for action in range(len(mask)):
        if mask[action]:
            top, last = max(top, logits[action]), action
    for action in range(len(mask)):
        logits[action] = math.exp(logits[action] - top) if mask[action] else 0.0
        total += logits[action]
    ticket = uniform(random) * total
    for action in range(last):
        ticket -= logits[action]
        if ticket < 0:
            return action
    return last
