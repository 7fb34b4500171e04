"""The best policy for one weighting of the objectives, with a bound on what any policy scores."""

from dataclasses import dataclass, replace

import numpy as np

from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.model.model import Model
from momdp_dsl.planning.scalar import best_for, evaluated
from momdp_dsl.policies.controller import ControllerPolicy, stationary_controllers
from momdp_dsl.solvers.fronts import FrontOptions, posed


@dataclass(frozen=True, eq=False)
class SolvedWeighted:
    """In maximised signs."""

    point: Floats  # the value of `policy`
    size: Floats  # per objective, the policy's expected sum of absolute rewards
    policy: ControllerPolicy
    bound: float  # no policy has a larger `weights @ point`; infinite if the run was stopped before it proved one
    stopped: str | None


def solve(model: Model, weights: Floats, options: FrontOptions) -> SolvedWeighted:
    problem, extremes = posed(model)
    best = best_for(problem, weights, max(extremes, key=lambda extreme: extreme.values[-1] @ weights))
    absolute = replace(problem, graph=problem.graph._replace(reward=np.abs(problem.graph.reward)))
    controllers = stationary_controllers(
        model.observations[problem.origin[:-1]], problem.graph.action[best.policy[:-1]].astype(np.int64)
    )
    point, size = best.values[-1], evaluated(absolute, best.policy).values[-1]
    return SolvedWeighted(point, size, ControllerPolicy(controllers, 0), float(weights @ point), None)
