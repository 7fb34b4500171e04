"""With a horizon: exploring as if the step changed nothing.

Most pairs of a state and a step are untried for a long time, so appeal that is kept for each of them leads nowhere in
particular. A second experience leaves the step out. Both count every move, and they take turns to choose them: what
happens at one step alone is found only by the first.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from momdp_dsl.compiler.simulator import ENDED, Simulator, mask_words, pack_mask
from momdp_dsl.envs.world import PAUSE, RESUMED, Agent, Senses, World, drive
from momdp_dsl.kernels.arrays import Ints
from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.learners.budget import finds_new_states, has_chance
from momdp_dsl.learners.experience import (
    ROOT,
    START,
    Experience,
    choice_count,
    has_room,
    new_experience,
    roomy_experience,
)
from momdp_dsl.learners.exploration import Explorer, decide, new_explorer, notice, observe, retune, roomy_explorer

# In steps for each choice, without chance and with it: what it wants for itself; below what the first experience learns
# little; and from what on that needs no help.
_WANTED, _SPARSE, _DENSE = (4, 400), (1, 4), 20


class Side(NamedTuple):
    experience: Experience
    explorer: Explorer
    senses: Senses


class Timeless:
    def __init__(self, world: World, max_states: int, seed: int) -> None:
        self._world, self._leads = world, False
        width = len(world.senses.observation) + mask_words(world.actions)
        self._senses = world.senses._replace(observation=np.zeros(width, np.int64))
        self.experience = new_experience(replace(world, senses=self._senses), max_states)
        self.explorer = new_explorer(seed, False, 0.0)
        self.explorer.settings[0].adds = True

    def make_room(self) -> None:
        self.experience = roomy_experience(self.experience)
        self.explorer = roomy_explorer(self.explorer, self.experience)

    def review(self, timed: Experience) -> None:
        """While it has much to learn, it leads where the first experience is sparse, and then takes turns."""
        steps, by_chance = timed.walk[0].steps, has_chance(timed)
        is_learning = finds_new_states(self.experience) or steps < _WANTED[by_chance] * choice_count(self.experience)
        self._leads = is_learning and 0 < steps / choice_count(timed) < (_SPARSE[by_chance] if self._leads else _DENSE)
        if self._leads:
            retune(self.explorer, self.experience, self._world.discount)

    def explore(self, timed: Experience, explorer: Explorer) -> None:
        for name in ("last_step", "last_episode", "episode_steps"):
            self.explorer.settings[name] = explorer.settings[name]
        sides = Side(self.experience, self.explorer, self._senses), Side(timed, explorer, self._world.senses)
        last_step = (self._world.horizon or 0) - 1
        self._world.run(_AGENT, self._senses.observation, last_step, *(sides if self._leads else sides[::-1]))


@inline
def _leave_out_step(senses: Senses, event: int, last_step: int, timeless: Ints) -> None:
    """The step gives way to what must not be pooled: whether it is the last, and the mask."""
    step = len(senses.observation) - 1
    for entry in range(step):
        timeless[entry] = senses.observation[entry]
    timeless[step] = event != ENDED and senses.observation[step] == last_step
    pack_mask(senses.mask, timeless[step + 1 :])


@inline
def _respond(senses: Senses, event: int, timeless: Ints, last_step: int, leader: Side, follower: Side) -> int:
    if event != RESUMED:
        _leave_out_step(senses, event, last_step, timeless)
        observe(leader.explorer, leader.experience, leader.senses, event)
        notice(follower.explorer, follower.experience, follower.senses, event)
    if not has_room(follower.experience):
        return PAUSE
    move = decide(leader.explorer, leader.experience)
    ahead, behind = leader.experience.walk[0], follower.experience.walk[0]
    if ahead.state == ROOT:
        behind.state, behind.choice = ROOT, START
    elif move != PAUSE:
        place = ahead.choice - leader.experience.choice_start[ahead.state]
        behind.choice = follower.experience.choice_start[behind.state] + place
    return move


@kernel
def _simulate(
    simulator: Simulator, senses: Senses, timeless: Ints, last_step: int, leader: Side, follower: Side
) -> int:
    return drive(_respond, simulator, senses, (timeless, last_step, leader, follower))


_AGENT = Agent(kernel(_respond), _simulate)
