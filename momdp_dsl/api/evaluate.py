"""What a policy is worth in a spec."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from momdp_dsl.api.subjects import SpecLike, Subject, subject_of
from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.utility import compile_utility
from momdp_dsl.errors import MomdpError
from momdp_dsl.evaluation import distributions
from momdp_dsl.evaluation.distributions import TooManyReturns, Unending
from momdp_dsl.evaluation.expected import expected_returns
from momdp_dsl.evaluation.sampled import mean_returns, sample_returns
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.policies.accruing import AccruingPolicy
from momdp_dsl.policies.controller import ControllerPolicy, Controllers
from momdp_dsl.policies.policy import Policy
from momdp_dsl.results.distribution import Distribution
from momdp_dsl.results.worth import Worth, worth_of


def evaluate(spec: SpecLike, policy: Policy, utility: str | None = None) -> Worth:
    """The policy's expected return in the spec's own signs or, given a utility, the expected utility of its return.

    It is exact unless there is too much to enumerate; then it is a Monte Carlo mean with a `standard_error`.
    """
    subject = subject_of(spec)
    program, fitting = subject.program, checked_policy(subject.program, policy)
    function = None if utility is None else compile_utility(program, utility)
    with refusing_unending(program):
        if function is None and isinstance(fitting, ControllerPolicy):
            values, errors = controller_returns(
                subject, fitting.controllers, fitting.controllers.roots[[fitting.index]]
            )
            if np.isnan(values).any():
                raise Unending
            return worth_of(values[0] * program.signs, None if errors is None else errors[0])
        found = returns_of(subject, fitting)
    return worth_of(*found.mean_of(function(found.returns) if function else found.returns * program.signs))


def return_distribution(spec: SpecLike, policy: Policy) -> Distribution:
    """The policy's returns in the spec's own signs. If there are too many, it is a sample of `episodes` episodes."""
    subject = subject_of(spec)
    with refusing_unending(subject.program):
        return returns_of(subject, checked_policy(subject.program, policy)).in_signs(subject.program.signs)


def checked_policy(program: Program, policy: Policy) -> AccruingPolicy | ControllerPolicy:
    if isinstance(policy, ControllerPolicy):
        entries, fits = policy.controllers.observations.shape[1], policy.controllers.action.max() < len(program.actions)
    elif isinstance(policy, AccruingPolicy):
        entries, fits = (
            policy.entries,
            (policy.actions, policy.objectives) == (len(program.actions), len(program.signs)),
        )
    else:
        raise MomdpError(f"expected a result's policy, such as result.policies[0], not {type(policy).__name__}")
    if not fits or entries != len(program.observation_sizes):
        raise MomdpError(f"the policy does not fit {program.name}: it was made for other variables, actions or horizon")
    return policy


@contextmanager
def refusing_unending(program: Program) -> Iterator[None]:
    try:
        yield
    except Unending:
        raise MomdpError(f"the policy may never end in {program.name}, so with discount 1 it has no value") from None


def returns_of(subject: Subject, policy: AccruingPolicy | ControllerPolicy) -> Distribution:
    """In maximised signs. Raises Unending."""
    if subject.model_if_small is not None:
        with suppress(TooManyReturns):
            return distributions.return_distribution(subject.model_if_small, policy)
    returns = sample_returns(subject.program, policy)
    return replace(distributions.merged(returns, np.full(len(returns), 1 / len(returns))), episodes=len(returns))


def controller_returns(subject: Subject, controllers: Controllers, roots: Ints) -> tuple[Floats, Floats | None]:
    """Maximised expected returns, NaN for a policy that may never end, and standard errors unless they are exact."""
    if subject.model_if_small is None:
        return mean_returns(subject.program, controllers, roots)
    return expected_returns(subject.model_if_small, controllers, roots), None
