"""A learner sees rows of numbers and counts actions from 0. Some environments use other terms."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from momdp_dsl.envs.outside import flattener
from momdp_dsl.policies.policy import Policies, Policy
from momdp_dsl.policies.stored import Parts, StorablePolicy, Stored, require, stored_policies


class TranslatedPolicy(StorablePolicy):
    """A learned policy that takes an environment's own observations, and gives its own actions."""

    kind = "translated"

    def __init__(self, policy: Policy, observation_space: spaces.Space, first_action: int) -> None:
        self.policy, self.observation_space, self.first_action = policy, observation_space, first_action

    def reset(self) -> None:
        self.policy.reset()

    def act(self, observation: Any, reward: ArrayLike | None = None, mask: ArrayLike | None = None) -> int:
        _, flatten = flattener(self.observation_space, real=True)  # made anew, since it would not pickle
        return self.first_action + self.policy.act(flatten(observation), reward, mask)

    @classmethod
    def stored(cls, policies: Sequence[Self]) -> Stored:
        terms = {"space": _layout_of(policies[0].observation_space), "first_action": policies[0].first_action}
        return terms | {"policies": stored_policies([each.policy for each in policies])}

    @classmethod
    def restored(cls, parts: Parts) -> Policies:
        require(parts.actions is None, "a spec's policies need no translation")
        terms = {"observation_space": _space_of(parts.content["space"]), "first_action": parts.whole("first_action")}
        return parts.restore(replace(parts, content=parts.content["policies"])).wrapped(partial(cls, **terms))


def _layout_of(space: Any) -> Any:
    """How many numbers each part of an observation has, and in which order the parts come."""
    if isinstance(space, spaces.Dict):
        return {"keys": list(space), "parts": [_layout_of(part) for part in space.values()]}
    return [_layout_of(part) for part in space] if isinstance(space, spaces.Tuple) else int(np.prod(space.shape))


def _space_of(layout: Any) -> spaces.Space:
    if isinstance(layout, dict):
        return spaces.Dict(list(zip(layout["keys"], map(_space_of, layout["parts"]), strict=True)))
    if isinstance(layout, list):
        return spaces.Tuple(map(_space_of, layout))
    return spaces.Space((operator.index(layout),), np.float64)
