"""A lottery over policies, drawn once at the start of each episode."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from momdp_dsl.policies.policy import Policy


class Lottery(Policy):
    """Each `reset` draws the policy that plays the whole episode, so its worth is the weighted mean of theirs."""

    def __init__(self, policies: Sequence[Policy], probabilities: ArrayLike, seed: int | None = None) -> None:
        self.policies, self.probabilities = list(policies), np.asarray(probabilities, float)
        self.spec = self.policies[0].spec
        self._random = np.random.default_rng(seed)
        self.reset()

    def reset(self) -> None:
        self.drawn = int(self._random.choice(len(self.policies), p=self.probabilities))
        self.policies[self.drawn].reset()

    def act(self, observation: ArrayLike, reward: ArrayLike | None = None, mask: ArrayLike | None = None) -> int:
        return self.policies[self.drawn].act(observation, reward, mask)


def tickets(policy: Policy) -> list[tuple[float, Policy]]:
    """The policies that may play an episode, each with its probability."""
    if isinstance(policy, Lottery):
        return list(zip(policy.probabilities.tolist(), policy.policies, strict=True))
    return [(1.0, policy)]
