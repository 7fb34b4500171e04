"""Taking steps in the world, by softmax over the actions' values."""

import math
from bisect import bisect
from collections import deque
from itertools import accumulate

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.compiler.simulator import ENDED, RUNNING, Simulator
from momdp_dsl.compiler.utility import Utility
from momdp_dsl.envs.world import PAUSE, RESET, RESUMED, TRUNCATED, Agent, Senses, World, perform
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.learners.cdqn.network import Network
from momdp_dsl.learners.cdqn.novelty import Novelty
from momdp_dsl.learners.cdqn.replay import Replay
from momdp_dsl.learners.learner import usual_episode_steps
from momdp_dsl.learners.scores import RECENT_EPISODES, mean_utility
from momdp_dsl.policies.accruing import accrue

_LAST_GREED = 5.0  # see `softmax_odds`; it rises from 0
_FIRST_SCOUTS = 0.5  # the share of episodes that follow novelty; it falls to 0
_SCOUT_GREED = 100.0


class Actor:
    """Runs episodes, and keeps their steps in `replay`."""

    def __init__(self, world: World, utility: Utility, episode_steps: int | None, random: np.random.Generator) -> None:
        self.replay = Replay(world.senses, world.discount)
        self.steps = self.episodes = 0
        self.starts: deque[tuple[Floats, Bools]] = deque(maxlen=RECENT_EPISODES)  # situations and masks
        self._world, self._utility, self._random = world, utility, random
        self._episode_steps = episode_steps or usual_episode_steps(world)
        self._returns: deque[Floats] = deque(maxlen=RECENT_EPISODES)
        self._exchange = np.zeros(2, np.int64)
        self._step, self._accrued = 0, np.zeros(world.objectives)
        self._novelty, self._scouting = Novelty(world), False
        self.follow(None, 0.0)

    def follow(self, network: Network | None, done: float) -> None:
        """Draw actions by `network` from now on, or uniformly without one. Exploration fades as `done` goes to 1."""
        self._network, self._greed, self._scouts = network, _LAST_GREED * done, _FIRST_SCOUTS * (1 - done)
        self._odds: dict[bytes, list[float]] = {}  # by situation and mask

    def step(self) -> None:
        world, senses = self._world, self._world.senses
        if self._step == 0:
            self._perform(RESET)
        situation = np.concatenate([senses.observation, (self._step,), self._accrued])
        if self._step == 0:
            self.starts.append((situation, senses.mask.copy()))
            self._scouting = self._random.random() < self._scouts
        action = self._draw(situation, senses.mask)
        self._novelty.note(senses.observation, senses.mask, action)
        event = self._perform(action)
        self._accrued = accrue(self._accrued, world.discount**self._step * senses.reward)
        self._step += 1
        if event == RUNNING and self._step == self._episode_steps:
            event = TRUNCATED
        self.replay.add(situation, action, senses, event)
        self.steps += 1
        if event != RUNNING:
            self._finish_episode(event)

    def recent_utility(self) -> float:
        """The mean over recent episodes, exploration included; NaN before the first has finished."""
        return mean_utility(self._utility, np.array(self._returns))

    def _draw(self, situation: Floats, mask: Bools) -> int:
        novelties = self._novelty.of(self._world.senses.observation, mask) if self._scouting else None
        odds = self._odds_by_value(situation, mask) if novelties is None else softmax_odds(novelties, _SCOUT_GREED)
        cumulative = list(accumulate(odds))
        return bisect(cumulative, self._random.random() * cumulative[-1])

    def _odds_by_value(self, situation: Floats, mask: Bools) -> list[float]:
        if self._network is None or np.count_nonzero(mask) == 1:
            return mask.tolist()
        key = situation.tobytes() + mask.tobytes()
        if key not in self._odds:
            self._odds[key] = softmax_odds(self._network.values(situation[None], mask[None])[0].tolist(), self._greed)
        return self._odds[key]

    def _perform(self, move: int) -> int:
        self._exchange[0] = move
        self._world.run(_ONE_MOVE, self._exchange)
        return int(self._exchange[1])

    def _finish_episode(self, event: int) -> None:
        # This return really happened, unlike the sums that atoms make, so a utility that fails on it is an error.
        if event == ENDED and not math.isfinite(self._utility(self._accrued[None])[0]):
            raise MomdpError(f"the utility is not a finite number for the return {self._accrued.tolist()}")
        self._returns.append(self._accrued)
        self._novelty.finish_episode()
        self.episodes += 1
        self._step, self._accrued = 0, np.zeros_like(self._accrued)


def softmax_odds(values: list[float], greed: float) -> list[float]:
    """The best action is e^greed times as likely as the worst offered, whatever the scale of the values."""
    best, worst = max(values), min(value for value in values if value > -math.inf)
    return [math.exp(greed * (value - best) / (best - worst or 1.0)) if value >= worst else 0.0 for value in values]


# The network chooses in Python, so the world is asked for one move at a time. `exchange` holds the move and the event.
def _respond(_: Senses, event: int, exchange: Ints) -> int:
    exchange[1] = event
    return int(exchange[0]) if event == RESUMED else PAUSE


@kernel
def _simulate(simulator: Simulator, _: Senses, exchange: Ints) -> int:
    exchange[1] = perform(simulator, exchange[0])
    return exchange[1]


_ONE_MOVE = Agent(_respond, _simulate)
