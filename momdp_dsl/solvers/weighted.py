"""The best policy for one weighting of the objectives, with a bound on what any policy scores."""

from dataclasses import dataclass

from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.model.model import Model
from momdp_dsl.planning.budget import BY_ROUNDING
from momdp_dsl.planning.scalar import GAP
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
    problem, found = posed(model, options.budget(), weights[None])
    (best,) = found.solutions
    controllers = stationary_controllers(
        model.observations[problem.origin[:-1]], problem.graph.action[best.policy[None, :-1]]
    )
    point, size, bound = best.values[-1], best.sizes[-1], float(found.ideal[-1, 0])
    is_proved = bound - weights @ point <= GAP * weights @ size
    stopped = None if is_proved else found.stopped or BY_ROUNDING
    return SolvedWeighted(point, size, ControllerPolicy(controllers, 0), max(bound, float(weights @ point)), stopped)
