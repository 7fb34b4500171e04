"""Policies for the expected utility of the return: they see the step and the discounted reward accrued."""

from abc import abstractmethod
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.kernels.jit import inline
from momdp_dsl.policies.policy import BatchPolicy, Policies, Policy, Situations, as_row, first_offered
from momdp_dsl.policies.stored import Parts, require

Amount = TypeVar("Amount", float, Floats)


@inline
def accrue(accrued: Amount, gain: Amount) -> Amount:
    """The sum, with what rounding leaves of a cancellation set to zero. Whole numbers leave nothing."""
    total = accrued + gain
    return total * ((abs(total) > 1e-13 * abs(gain)) | (abs(total) >= 1)) + 0.0


class AccruingPolicy(Policy, BatchPolicy):
    """Subclasses give `choose`, for many situations at once; `act` keeps the books for one episode."""

    sees_accrued = True

    def __init__(self, *, discount: float, entries: int, actions: int, objectives: int) -> None:
        self.discount, self.entries, self.actions, self.objectives = discount, entries, actions, objectives
        self.reset()

    @abstractmethod
    def choose(self, observations: np.ndarray, steps: Ints, accrued: Floats, masks: Bools) -> Ints:
        """An offered action for each row. `accrued` has every objective maximised."""

    def step(self, memory: Ints, seen: Situations) -> tuple[Ints, Ints]:
        return self.choose(seen.observations, seen.steps, seen.rewards, seen.masks), memory

    def fits(self, entries: int, actions: int, objectives: int) -> bool:
        return (entries, actions, objectives) == (self.entries, self.actions, self.objectives)

    def alone_in(self, parts: Parts) -> Policies:
        """For `restored`: this policy as the result's only one, if it fits the rest of the file."""
        require(self.objectives == parts.objectives and 0 < self.discount <= 1, "the policy is not this result's")
        require(parts.actions in (None, self.actions), "the policy's actions are not the spec's")
        nowhere = parts.observations(np.zeros((1, self.entries), np.int64))
        # Arrays whose shapes do not fit one another fail now, and not in the middle of an episode.
        self.choose(nowhere, np.zeros(1, np.int64), np.zeros((1, self.objectives)), np.ones((1, self.actions), bool))
        return Policies.of_one(self)

    def reset(self) -> None:
        self._step, self._accrued = 0, np.zeros(self.objectives)

    def act(self, observation: ArrayLike, reward: ArrayLike | None = None, mask: ArrayLike | None = None) -> int:
        row = as_row(observation, self.entries)
        if self._step > 0:
            if reward is None:
                raise MomdpError(
                    "after the first step this policy needs the last reward", "call reset() between episodes"
                )
            self._accrued = accrue(self._accrued, self.discount ** (self._step - 1) * np.asarray(reward, float))
        offered = np.ones(self.actions, np.bool_) if mask is None else np.asarray(mask, np.bool_)
        (action,) = self.choose(row[None], np.array([self._step]), self._accrued[None], offered[None])
        self._step += 1
        return first_offered(offered, int(action))
