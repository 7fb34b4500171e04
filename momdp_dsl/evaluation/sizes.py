"""A policy's size: per objective, the expected sum of its absolute rewards. Rounding is a share of that."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from momdp_dsl.evaluation.expected import expected_returns
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.model.model import Model
from momdp_dsl.policies.controller import ControllerPolicy, Controllers
from momdp_dsl.policies.policy import Policy


def controller_sizes(model: Model, controllers: Controllers, indices: Sequence[int] | Ints) -> Floats:
    """A row for each of these policies; NaN for one that may never end."""
    return expected_returns(
        replace(model, reward_rows=np.abs(model.reward_rows)), controllers, controllers.roots[indices]
    )


def sizes_of(model: Model, policies: Sequence[Policy], points: Floats, wanted: Bools) -> Floats:
    """The size of each point's policy in the `wanted` entries. The others get at least the point's absolute value.

    The two differ only in an objective that has rewards of both signs.
    """
    may_cancel = (model.reward_rows > 0).any(axis=0) & (model.reward_rows < 0).any(axis=0)
    sizes = np.abs(points)
    groups: dict[Controllers, dict[int, int]] = defaultdict(dict)  # each point's index among its controllers
    for point in np.flatnonzero((wanted & may_cancel).any(axis=1)).tolist():
        if isinstance(policy := policies[point], ControllerPolicy):
            groups[policy.controllers][point] = policy.index
    for controllers, members in groups.items():
        rows = list(members)
        sizes[rows] = np.fmax(sizes[rows], controller_sizes(model, controllers, list(members.values())))
    return sizes
