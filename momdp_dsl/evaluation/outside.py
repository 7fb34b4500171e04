"""Someone else's Gymnasium environment as a source of episodes. It has no model, so policies can only be played."""

import pickle
import random
from typing import Any

import gymnasium
import numpy as np

from momdp_dsl.compiler.copies import RESTART
from momdp_dsl.compiler.simulator import RUNNING
from momdp_dsl.envs.outside import world_of_env
from momdp_dsl.envs.world import PAUSE, RESET, RESUMED, Agent, Senses, World
from momdp_dsl.kernels.arrays import Ints
from momdp_dsl.model.compiled import program_of_objectives

_GENERATORS = random.Random | np.random.Generator | np.random.RandomState


class OutsideEnv:
    spec = model_if_small = None

    def __init__(self, env: gymnasium.Env, discount: Any) -> None:
        names = [f"r{index}" for index in range(world_of_env(env, 1, 0, real=True).objectives)]
        self.env, self.program = env, program_of_objectives(names, ["maximize"] * len(names), discount)

    def world(self, seed: int, *, real: bool) -> World:
        """`real` says that observations need not be whole numbers."""
        return world_of_env(self.env, self.program.discount, seed, real=real)


class OutsideEpisode:
    """Moves as `Copies` does, with one row. An episode ends where it is terminated or truncated."""

    def __init__(self, outside: OutsideEnv, seed: int, *, real: bool) -> None:
        self._env, self._world, self._agent = outside.env, outside.world(seed, real=real), Agent(_relay, _relay)
        senses = self._world.senses
        self.observations, self.rewards, self.masks = senses.observation[None], senses.reward[None], senses.mask[None]
        self.ended, self.steps = np.zeros(1, np.bool_), 0
        self._first_draws: bytes | None = None

    def move(self, moves: Ints) -> None:
        move = int(moves[0])
        self._world.run(self._agent, RESET if move == RESTART else move, self.ended)
        self.steps += move != RESTART
        self._first_draws = self._first_draws or self._draws()

    def has_drawn(self) -> bool:
        """Whether a random generator has moved since the first reset: a shared one, or one of the environment's."""
        return self._draws() != self._first_draws

    def _draws(self) -> bytes:
        layers = [self._env]
        while isinstance(layers[-1], gymnasium.Wrapper):
            layers.append(layers[-1].env)
        own = [part for layer in layers for part in vars(layer).values() if isinstance(part, _GENERATORS)]
        if any(isinstance(part, random.SystemRandom) for part in own):
            return random.SystemRandom().randbytes(16)  # it has no state, and never repeats
        return pickle.dumps((own, random.getstate(), np.random.get_state()))


def _relay(_: Senses, event: int, move: int, ended: np.ndarray) -> int:
    if event == RESUMED:
        return move
    ended[0] = event != RUNNING
    return PAUSE
