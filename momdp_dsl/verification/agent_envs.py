"""The environments of a user's agent: one to learn in, which counts its steps, and one to try its policies in."""

import math
from typing import Any

import gymnasium
from gymnasium.wrappers import TimeLimit

from momdp_dsl.base import progress
from momdp_dsl.base.foreign import AgentFailure
from momdp_dsl.envs.gym_env import SpecEnv
from momdp_dsl.kernels.jit import clock

LEARNING = "the agent is learning"  # as progress is reported
EVAL_EPISODE_STEPS = 1_000
_EVAL_SEEDS = 2**30  # far from the seed of any run beside this one


class OutOfTime(BaseException):
    """Not an Exception, so that an agent's own handlers let it pass."""


class Transparent(gymnasium.Wrapper):
    @property
    def spec(self) -> Any:  # type: ignore[override]
        """Without this wrapper, so `gymnasium.make(env.spec)` gives a plain environment, outside any budget."""
        return self.env.spec

    def __getattr__(self, name: str) -> Any:
        """Gymnasium's wrappers hide attributes such as `reward_dim`."""
        if name == "env" or name.startswith("_"):
            raise AttributeError(name)
        return self.env.get_wrapper_attr(name)


class Budgeted(Transparent):
    """The last step of the budget is `truncated`, and one more fails the agent."""

    def __init__(self, env: gymnasium.Env, steps: int | None, seed: int) -> None:
        super().__init__(_seeded(env, seed))
        self.budget, self.deadline = steps, math.inf
        self.steps_taken = self.episodes_begun = 0
        self._has_stepped = False  # in this episode

    def reset(self, **settings: Any) -> tuple[Any, dict[str, Any]]:
        self._has_stepped = False
        return self.env.reset(**settings)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if self.deadline < math.inf and clock() > self.deadline:
            raise OutOfTime
        progress.report(LEARNING)
        self.steps_taken += 1
        self.episodes_begun += not self._has_stepped
        self._has_stepped = True
        self.hold_to_budget()
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated or (self.steps_taken == self.budget and not terminated), info

    def hold_to_budget(self) -> None:
        if self.budget is not None and self.steps_taken > self.budget:
            raise AgentFailure(f"it went past its {self.budget:,} steps; take a `steps` parameter, and stop there")


def for_evaluation(env: gymnasium.Env, seed: int) -> gymnasium.Env:
    """Agents play each trial to its end, which a half-trained policy may never reach in a spec without a horizon."""
    if isinstance(env, SpecEnv) and env.program.horizon is None:
        env = TimeLimit(env, EVAL_EPISODE_STEPS)
    return Transparent(_seeded(env, seed + _EVAL_SEEDS))


def _seeded(env: gymnasium.Env, seed: int) -> gymnasium.Env:
    env.reset(seed=seed)
    env.action_space.seed(seed)
    return env
