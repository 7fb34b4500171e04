"""Someone else's Gymnasium environment as a learner's world."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.foreign import described
from momdp_dsl.compiler.simulator import ENDED, RUNNING
from momdp_dsl.envs.world import PAUSE, RESET, RESUMED, TRUNCATED, Agent, Senses, World

_RESET_ANSWER = ("observation", "info")
_STEP_ANSWER = ("observation", "reward", "terminated", "truncated", "info")


def world_of_env(env: gymnasium.Env, discount: float, seed: int, *, real: bool = False) -> World:
    """`env` needs discrete actions and vector rewards. It may give `info["action_mask"]`.

    Observations must be integers, unless the learner takes `real` ones.
    """
    if not isinstance(env, gymnasium.Env):
        raise MomdpError(f"expected one Gymnasium environment, not {type(env).__name__}")
    if not 0 < discount <= 1:
        raise MomdpError(f"the discount must be in (0, 1], not {discount}")
    if not isinstance(env.action_space, spaces.Discrete):
        raise MomdpError(f"the environment's actions must be Discrete, not {env.action_space}")
    width, flatten = flattener(env.observation_space, real)
    observation: Any = np.zeros(width, np.float64 if real else np.int64)
    senses = Senses(observation, np.zeros(_objectives(env)), np.ones(env.action_space.n, np.bool_))
    return _OutsideWorld(senses, float(discount), None, env, flatten, int(env.action_space.start), seed)


@dataclass(eq=False)
class _OutsideWorld(World):
    env: gymnasium.Env
    flatten: Callable[[Any], Any]
    first_action: int
    seed: int | None  # for the first reset

    def run(self, agent: Agent, *memory: Any) -> None:
        event = RESUMED
        while (move := agent.respond(self.senses, event, *memory)) != PAUSE:
            event = self._perform(move)

    def _perform(self, move: int) -> int:
        reward: Any
        if move == RESET:
            observation, info = _answer_of(self.env.reset, _RESET_ANSWER, seed=self.seed)
            self.seed, event = None, RUNNING
        else:
            observation, reward, terminated, truncated, info = _answer_of(
                self.env.step, _STEP_ANSWER, self.first_action + move
            )
            event = ENDED if terminated else TRUNCATED if truncated else RUNNING
            if np.shape(reward) != self.senses.reward.shape or not np.isfinite(reward).all():
                raise MomdpError(f"the environment's reward must be {self.objectives} finite numbers, not {reward!r}")
            self.senses.reward[:] = reward
        self.senses.observation[:] = self.flatten(observation)
        if self.senses.observation.dtype.kind == "f" and not np.isfinite(self.senses.observation).all():
            raise MomdpError(f"the environment's observation must be finite, not {observation!r}")
        mask = info.get("action_mask")
        if mask is None or event == ENDED:
            self.senses.mask[:] = True
        elif np.shape(mask) == self.senses.mask.shape and np.any(mask):
            self.senses.mask[:] = mask
        else:
            raise MomdpError(f"the environment's action_mask must offer some of {self.actions} actions, not {mask!r}")
        return event


def _answer_of(method: Callable[..., Any], parts: tuple[str, ...], *arguments: Any, **keywords: Any) -> Any:
    try:
        answer = method(*arguments, **keywords)
    except MomdpError:
        raise
    except Exception as problem:
        raise MomdpError(f"the environment's {method.__name__} raised {described(problem)}") from problem
    if not isinstance(answer, tuple | list) or len(answer) != len(parts) or not isinstance(answer[-1], dict):
        raise MomdpError(f"the environment's {method.__name__} must return ({', '.join(parts)}), as in Gymnasium")
    return answer


def _objectives(env: gymnasium.Env) -> int:
    try:
        shape = env.get_wrapper_attr("reward_space").shape
    except AttributeError:
        shape = None
    if shape is None or len(shape) != 1:
        raise MomdpError("the environment needs vector rewards, declared in a one-dimensional `reward_space`")
    return int(shape[0])


def flattener(space: spaces.Space, real: bool) -> tuple[int, Callable[[Any], Any]]:
    """How many numbers an observation has, and a function that lays them in a row."""
    if isinstance(space, spaces.Dict | spaces.Tuple) and len(space):
        keys: list[Any] = list(space.keys() if isinstance(space, spaces.Dict) else range(len(space)))
        widths, parts = zip(*(flattener(space[key], real) for key in keys), strict=True)
        return sum(widths), lambda seen: np.concatenate(
            [part(seen[key]) for key, part in zip(keys, parts, strict=True)]
        )
    if space.shape is None or space.dtype is None or space.dtype.kind not in ("iubf" if real else "iub"):
        if real:
            raise MomdpError(f"observations must be a fixed number of numbers, not {space}")
        raise MomdpError(f"a tabular learner needs integer observations, not {space}; wrap the environment to bin them")
    return int(np.prod(space.shape)), np.ravel
