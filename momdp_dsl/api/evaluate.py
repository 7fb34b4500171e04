"""What a policy is worth in a spec."""

import numpy as np

from momdp_dsl.api.subjects import SpecLike, Subject, subject_of
from momdp_dsl.errors import MomdpError
from momdp_dsl.evaluation.expected import expected_returns
from momdp_dsl.evaluation.sampled import mean_returns
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.policies.controller import ControllerPolicy, Controllers
from momdp_dsl.policies.policy import Policy
from momdp_dsl.results.worth import Worth, worth_of


def evaluate(spec: SpecLike, policy: Policy) -> Worth:
    """The policy's expected return, in the spec's own signs.

    It is exact unless the model is too large to enumerate; then it is a Monte Carlo mean with a `standard_error`.
    """
    subject = subject_of(spec)
    if not isinstance(policy, ControllerPolicy):
        raise MomdpError(
            f"expected one of a result's policies, such as result.policies[0], not {type(policy).__name__}"
        )
    controllers, program = policy.controllers, subject.program
    if controllers.observations.shape[1] != len(program.observation_sizes) or controllers.action.max() >= len(
        program.actions
    ):
        raise MomdpError(f"the policy does not fit {program.name}: it was made for other variables, actions or horizon")
    values, errors = controller_returns(subject, controllers, controllers.roots[[policy.index]])
    if np.isnan(values).any():
        raise MomdpError(f"the policy may never end in {program.name}, so with discount 1 it has no value")
    return worth_of(values[0] * program.signs, None if errors is None else errors[0])


def controller_returns(subject: Subject, controllers: Controllers, roots: Ints) -> tuple[Floats, Floats | None]:
    """Maximised expected returns, NaN for a policy that may never end, and standard errors unless they are exact."""
    if subject.model_if_small is None:
        return mean_returns(subject.program, controllers, roots)
    return expected_returns(subject.model_if_small, controllers, roots), None
