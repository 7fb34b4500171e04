"""A compiled spec as a Gymnasium environment, in MO-Gymnasium's conventions."""

import operator
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import gymnasium
import numba
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.simulator import ENDED, FAILED, Simulator, failure, new_simulator
from momdp_dsl.envs.world import RESET, perform
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.model.build import build_model

_MOST_STATES_FOR_BOUNDS = 100_000
_NOT_OFFERED = 8  # added to a step's status

Info = dict[str, Any]


class SpecEnv(gymnasium.Env):
    """Rewards are float64 vectors with every objective maximised. A horizon ends an episode as `terminated`.

    `info["action_mask"]` marks the offered actions with 1. An action that is not offered runs the first that is, and
    `info["action_replaced"]` says so.
    """

    metadata = {"render_modes": ["ansi", "human"], "render_fps": 4}  # noqa: RUF012 (Gymnasium's convention)

    def __init__(self, program: Program, front: Callable[[float], Any], render_mode: str | None) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InvalidRenderMode(f"a spec cannot render as {render_mode!r}", "use render_mode 'ansi' or 'human'")
        self.program, self._front, self.render_mode = program, front, render_mode
        self.observation_space = spaces.MultiDiscrete(program.observation_sizes)
        self.action_space = spaces.Discrete(len(program.actions))
        self.reward_dim = len(program.objectives)
        self._simulator = new_simulator(program, None)
        self._playable = 0  # the number of actions, once `reset` has been called
        self._seeded_from: object = False  # the `np_random` that began the simulator's own stream
        self._bind()

    def _bind(self) -> None:
        self._observation, self._reward = self._simulator.observation, self._simulator.reward
        self._mask = self._simulator.mask.view(np.int8)  # the type that `action_space.sample` takes
        self._move = _compiled_move(numba.typeof(self._simulator))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_mask", "_move")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._simulator = Simulator(*map(np.array, self._simulator))  # its own, even in a shallow copy
        self._bind()

    @cached_property
    def reward_space(self) -> spaces.Box:
        """The least and greatest rewards. They are infinite for a model too large to enumerate at once."""
        try:
            rewards = build_model(self.program, max_states=_MOST_STATES_FOR_BOUNDS).reward_rows
        except MomdpError:  # a fault in the spec is raised by the step that meets it
            return spaces.Box(-np.inf, np.inf, (self.reward_dim,), np.float64)
        # Zero is always included: a terminal start gives it, and so does a step after the end.
        return spaces.Box(rewards.min(axis=0, initial=0.0), rewards.max(axis=0, initial=0.0), dtype=np.float64)

    def pareto_front(self, gamma: float | None = None) -> list[Floats]:
        """The true front under this discount, by default the spec's, in the signs of the rewards."""
        return list(np.asarray(self._front(self.program.discount if gamma is None else gamma), np.float64))

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Ints, Info]:
        simulator = self._simulator
        if seed is not None or self._np_random is not self._seeded_from:
            super().reset(seed=seed)
            self._seeded_from = self.np_random
            simulator.random[0] = first_draw(self.np_random)
        if self._move(simulator, RESET) == FAILED:
            raise self._failure()
        self._playable = len(self._mask)
        if self.render_mode == "human":
            self.render()
        return simulator.observation.copy(), {"action_mask": self._mask.copy()}

    def step(self, action: Any) -> tuple[Ints, Floats, bool, bool, Info]:
        try:
            number = operator.index(action)
        except TypeError:
            number = _only_entry(action)
        if not 0 <= number < self._playable:
            raise self._refusal(action)
        status, replaced = self._move(self._simulator, number), False
        if status > ENDED:
            if status % _NOT_OFFERED == FAILED:
                raise self._failure()
            status, replaced = status - _NOT_OFFERED, True
        if self.render_mode == "human":
            self.render()
        info = {"action_mask": self._mask.copy(), "action_replaced": replaced}
        return self._observation.copy(), self._reward.copy(), status == ENDED, False, info

    def action_masks(self) -> Bools:
        """The offered actions, under the name that sb3-contrib looks for."""
        if not self._playable:
            raise gymnasium.error.ResetNeeded("call reset() before action_masks()")
        return self._simulator.mask.copy()

    def render(self) -> Any:
        if self.render_mode is None:
            gymnasium.logger.warn("nothing is rendered without a render_mode; give 'ansi' or 'human'")
            return None
        if not self._playable:
            raise gymnasium.error.ResetNeeded("call reset() before render()")
        text = text_of(self.program, self._simulator.observation, self._simulator.over[0])
        if self.render_mode == "ansi":
            return text
        print(text)
        return None

    def _failure(self) -> MomdpError:
        self._playable = 0
        return failure(self.program, self._simulator)

    def _refusal(self, action: Any) -> Exception:
        if not self._playable:
            return gymnasium.error.ResetNeeded("call reset() before step()")
        return InvalidAction(f"the action is {action!r}", f"give {valid_actions(self.program)}")


class InvalidAction(MomdpError, ValueError, gymnasium.error.InvalidAction):
    """An action outside the action space."""


class InvalidRenderMode(MomdpError, TypeError):
    """Stable-Baselines3 asks for `rgb_array` first, and makes the environment without it after a TypeError."""


class WeightedReward(gymnasium.RewardWrapper, RecordConstructorArgs):
    """A scalar reward, for single-objective libraries."""

    def __init__(self, env: gymnasium.Env, weights: Sequence[float]) -> None:
        RecordConstructorArgs.__init__(self, weights=weights)
        gymnasium.RewardWrapper.__init__(self, env)
        self.weights, count = np.array(weights), env.get_wrapper_attr("reward_dim")
        if self.weights.shape != (count,) or self.weights.dtype.kind not in "iuf" or not np.isfinite(weights).all():
            raise MomdpError(f"the weights are {weights!r}", f"give a finite number per objective, {count} in all")

    def reward(self, reward: Any) -> float:
        return float(self.weights @ reward)


def valid_actions(program: Program) -> str:
    names = ", ".join(program.actions[:8]) + (", ..." if len(program.actions) > 8 else "")
    return f"a whole number from 0 to {len(program.actions) - 1} ({names})"


def first_draw(generator: np.random.Generator) -> int:
    """The state that a simulator's random numbers begin from."""
    return int(generator.bit_generator.random_raw())


def text_of(program: Program, observation: Ints, ended: bool) -> str:
    return program.describe(observation) + (" (ended)" if ended else "")


def _only_entry(action: Any) -> int:
    """Some agents send an array of one action. Anything else becomes a number that is out of range."""
    array = np.asarray(action)
    return int(array.item()) if array.size == 1 and array.dtype.kind in "iu" else -1


@kernel
def _move(simulator: Simulator, move: int) -> int:
    mark = _NOT_OFFERED if move != RESET and not simulator.mask[move] else 0
    return perform(simulator, move) + mark


@cache
def _compiled_move(simulator_type: Any) -> Callable[[Simulator, int], int]:
    """The machine code itself: Numba's dispatcher would work out the simulator's type anew at every step."""
    compiled: Any = _move
    return compiled if numba.config.DISABLE_JIT else compiled.compile((simulator_type, numba.int64))
