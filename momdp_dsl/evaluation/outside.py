"""Someone else's Gymnasium environment as a source of episodes. It has no model, so policies can only be played."""

import random
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from momdp_dsl.compiler.copies import RESTART
from momdp_dsl.compiler.simulator import RUNNING
from momdp_dsl.envs.gym_env import SpecEnv
from momdp_dsl.envs.outside import world_of_env
from momdp_dsl.envs.world import PAUSE, RESET, RESUMED, Agent, Senses, World
from momdp_dsl.evaluation.foreign import CannotCopy, ForeignPolicy, Freezer, Question
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.model.compiled import program_of_objectives


class OutsideEnv:
    spec = model_if_small = None

    def __init__(self, env: gymnasium.Env, discount: Any, scored_in: gymnasium.Env | None = None) -> None:
        """Policies are played in `scored_in`, if there is a second copy, so that a learner can go on afterwards."""
        self.scored_in = env if scored_in is None else scored_in
        names = [f"r{index}" for index in range(world_of_env(env, 1, 0, real=True).objectives)]
        self.env, self.program = env, program_of_objectives(names, ["maximize"] * len(names), discount)

    def world(self, seed: int, *, real: bool) -> World:
        """`real` says that observations need not be whole numbers."""
        return world_of_env(self.env, self.program.discount, seed, real=real)


class OutsideEpisode:
    """Moves as `Copies` does, with one row. An episode ends where it is terminated or truncated."""

    def __init__(self, outside: OutsideEnv, seed: int, *, real: bool) -> None:
        self._env, self._agent = outside.scored_in, Agent(_relay, _relay)
        self._world = world_of_env(self._env, outside.program.discount, seed, real=real)
        senses = self._world.senses
        self.observations, self.rewards, self.masks = senses.observation[None], senses.reward[None], senses.mask[None]
        self.ended, self.steps = np.zeros(1, np.bool_), 0
        self._after_first: object = None

    def move(self, moves: Ints) -> None:
        move = int(moves[0])
        self._world.run(self._agent, RESET if move == RESTART else move, self.ended)
        self.steps += move != RESTART
        if self.ended[0] and self._after_first is None:
            self._after_first = self._snapshot()

    def repeats_itself(self) -> bool:
        """Whether the latest episode left all as the first did, every random generator included."""
        return self._snapshot() == self._after_first

    def _snapshot(self) -> object:
        layers = [self._env]
        while isinstance(layers[-1], gymnasium.Wrapper):
            layers.append(layers[-1].env)
        # Most environments pickle as their constructor's arguments. Ours pickle whole, and hold machine code besides.
        states = [layer.__getstate__() if isinstance(layer, SpecEnv) else vars(layer) for layer in layers]
        try:
            return Freezer().frozen((states, random.getstate(), np.random.get_state()))
        except CannotCopy:
            return object()


class OutsidePolicy(ForeignPolicy):
    """A user's policy, which gets the environment's own observations. Sample it in its `source`."""

    def __init__(self, policy: Any, outside: OutsideEnv) -> None:
        super().__init__(policy)
        self._env = _Withheld(outside.scored_in)
        self.source = OutsideEnv(self._env, outside.program.discount)

    def question(self, observation: Ints, mask: Bools, reward: Floats | None) -> Question:
        return self._env.latest, super().question(observation, mask, reward)[1]


class _Withheld(gymnasium.ObservationWrapper):
    """Keeps each observation as it came, where the sampler would lay it in a row of whole numbers."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.observation_space = spaces.Discrete(1)
        self.latest: Any = None

    def observation(self, observation: Any) -> int:
        self.latest = observation
        return 0


def _relay(_: Senses, event: int, move: int, ended: np.ndarray) -> int:
    if event == RESUMED:
        return move
    ended[0] = event != RUNNING
    return PAUSE
