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
from momdp_dsl.envs.gym_env import SpecEnv
from momdp_dsl.envs.world import PAUSE, RESET, RESUMED, TRUNCATED, Agent, Senses, World

_RESET_ANSWER = ("observation", "info")
_STEP_ANSWER = ("observation", "reward", "terminated", "truncated", "info")


def world_of_env(env: gymnasium.Env, discount: float, seed: int, *, real: bool = False) -> World:
    """`env` needs discrete actions and vector rewards. It may give `info["action_mask"]`, or `action_masks()`.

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
    action_masks: Callable[[], Any] | None = None  # it may exist only after a reset

    def run(self, agent: Agent, *memory: Any) -> None:
        event = RESUMED
        while (move := agent.respond(self.senses, event, *memory)) != PAUSE:
            event = self._perform(move)

    def _perform(self, move: int) -> int:
        reward: Any
        if move == RESET:
            observation, info = _answer_of(self.env.reset, _RESET_ANSWER, seed=self.seed)
            self.seed, self.action_masks, event = None, _mask_method(self.env), RUNNING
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
        self.senses.mask[:] = True
        if event != ENDED:
            self._obey(info.get("action_mask"), 'info["action_mask"]', event)
            if self.action_masks is not None:
                self._obey(_called(self.action_masks, "action_masks"), "action_masks()", event)
        return event

    def _obey(self, mask: Any, source: str, event: int) -> None:
        if mask is None:
            return
        if np.shape(mask) != self.senses.mask.shape:
            raise MomdpError(f"the environment's {source} must have {self.actions} entries, not {mask!r}")
        np.logical_and(self.senses.mask, mask, out=self.senses.mask)
        if event == RUNNING and not self.senses.mask.any():
            raise MomdpError(f"the environment's {source} leaves no action: {mask!r}", "end the episode there")


def _called(method: Callable[..., Any], name: str, *arguments: Any, **keywords: Any) -> Any:
    try:
        return method(*arguments, **keywords)
    except MomdpError:
        raise
    except Exception as problem:
        raise MomdpError(f"the environment's {name} raised {described(problem)}") from problem


def _answer_of(method: Callable[..., Any], parts: tuple[str, ...], *arguments: Any, **keywords: Any) -> Any:
    answer = _called(method, method.__name__, *arguments, **keywords)
    if not isinstance(answer, tuple | list) or len(answer) != len(parts) or not isinstance(answer[-1], dict):
        raise MomdpError(f"the environment's {method.__name__} must return ({', '.join(parts)}), as in Gymnasium")
    return answer


def _attribute(env: gymnasium.Env, name: str) -> Any:
    return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None


def _mask_method(env: gymnasium.Env) -> Callable[[], Any] | None:
    """As sb3-contrib finds it. A spec's own only repeats `info`, which a wrapper may have translated."""
    method = _attribute(env, "action_masks")
    if method is None or isinstance(getattr(method, "__self__", None), SpecEnv):
        return None
    return method if callable(method) else lambda: _attribute(env, "action_masks")  # a property, or an array


def _objectives(env: gymnasium.Env) -> int:
    shape = getattr(_attribute(env, "reward_space"), "shape", None)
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
        raise MomdpError(f"a tabular learner needs integer observations, not {space}", "bin them in a wrapper")
    return int(np.prod(space.shape)), np.ravel
