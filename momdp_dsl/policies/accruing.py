"""Policies for the expected utility of the return: they see the step and the discounted reward accrued."""

from abc import abstractmethod
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.kernels.jit import inline
from momdp_dsl.policies.policy import Policy, as_row, first_offered

Amount = TypeVar("Amount", float, Floats)


@inline
def accrue(accrued: Amount, gain: Amount) -> Amount:
    """The sum, with what rounding leaves of a cancellation set to zero. Whole numbers leave nothing."""
    total = accrued + gain
    return total * ((abs(total) > 1e-13 * abs(gain)) | (abs(total) >= 1)) + 0.0


class AccruingPolicy(Policy):
    """Subclasses give `choose`, for many situations at once; `act` keeps the books for one episode."""

    planned_steps = 0  # an episode of this length is no sign that the policy never ends

    def __init__(self, *, discount: float, entries: int, actions: int, objectives: int) -> None:
        self.discount, self.entries, self.actions, self.objectives = discount, entries, actions, objectives
        self.reset()

    @abstractmethod
    def choose(self, observations: np.ndarray, steps: Ints, accrued: Floats, masks: Bools) -> Ints:
        """An offered action for each row. `accrued` has every objective maximised."""

    def reset(self) -> None:
        self._step, self._accrued = 0, np.zeros(self.objectives)

    def act(self, observation: ArrayLike, reward: ArrayLike | None = None, mask: ArrayLike | None = None) -> int:
        row = as_row(observation, self.entries)
        if self._step > 0:
            if reward is None:
                raise MomdpError(
                    "after the first step this policy needs the last reward; call reset() between episodes"
                )
            self._accrued = accrue(self._accrued, self.discount ** (self._step - 1) * np.asarray(reward, float))
        offered = np.ones(self.actions, np.bool_) if mask is None else np.asarray(mask, np.bool_)
        (action,) = self.choose(row[None], np.array([self._step]), self._accrued[None], offered[None])
        self._step += 1
        return first_offered(offered, int(action))
