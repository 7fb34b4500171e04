"""A learner sees rows of numbers and counts actions from 0. Some environments use other terms."""

from typing import Any

from gymnasium import spaces
from numpy.typing import ArrayLike

from momdp_dsl.envs.outside import flattener
from momdp_dsl.policies.policy import Policy


class TranslatedPolicy(Policy):
    """A learned policy that takes an environment's own observations, and gives its own actions."""

    def __init__(self, policy: Policy, observation_space: spaces.Space, first_action: int) -> None:
        self.policy, self.observation_space, self.first_action = policy, observation_space, first_action

    def reset(self) -> None:
        self.policy.reset()

    def act(self, observation: Any, reward: ArrayLike | None = None, mask: ArrayLike | None = None) -> int:
        _, flatten = flattener(self.observation_space, real=True)  # made anew, since it would not pickle
        return self.first_action + self.policy.act(flatten(observation), reward, mask)
