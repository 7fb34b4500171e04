"""What a policy is worth in a spec."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.utility import Utility, compile_utility
from momdp_dsl.evaluation import distributions
from momdp_dsl.evaluation.distributions import TooManyReturns, Unending, checked_worth
from momdp_dsl.evaluation.expected import expected_returns
from momdp_dsl.evaluation.gaps import rule_worth
from momdp_dsl.evaluation.rules import Rule, RulePolicy
from momdp_dsl.evaluation.sampled import mean_returns, sample_returns
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.model.compiled import CompiledSpec, SpecLike, as_spec, compiled_spec
from momdp_dsl.policies.accruing import AccruingPolicy
from momdp_dsl.policies.controller import ControllerPolicy, Controllers
from momdp_dsl.policies.lottery import tickets
from momdp_dsl.policies.policy import Policy
from momdp_dsl.policies.transfer import carried
from momdp_dsl.results.distribution import Distribution
from momdp_dsl.results.programs import program_of
from momdp_dsl.results.records import Result
from momdp_dsl.results.worth import Worth, worth_of

Runnable = AccruingPolicy | ControllerPolicy


def evaluate(
    spec: SpecLike,
    policy: Policy | Rule,
    utility: str | None = None,
    *,
    constants: Mapping[str, Any] | None = None,
    front: Result | None = None,
) -> Worth:
    """The policy's expected return in the spec's own signs or, given a utility, the expected utility of its return.

    It is exact unless there is too much to enumerate; then it is a Monte Carlo mean with a `standard_error`.
    The policy may be a plain function from the named state to an action's name. Then, or given a result as `front`,
    the answer also has `gap` and `dominated_by`, which say how far it lies from the front.
    """
    compiled = compiled_spec(as_spec(spec, constants))
    function = None if utility is None else compile_utility(compiled.program, utility)
    with refusing_unending(compiled.program):
        drawn = _tickets(compiled, policy)
        parts = [(share, *mean_worth(compiled, part, function)) for share, part in drawn]
    variances = [(share * error) ** 2 for share, _, error in parts if error is not None]
    mean = np.sum([share * mean for share, mean, _ in parts], axis=0)
    mean = mean if function else mean * compiled.program.signs
    worth = worth_of(mean, np.sqrt(np.sum(variances, axis=0)) if variances else None)
    return worth if isinstance(policy, Policy) and front is None else rule_worth(worth, compiled, utility, front, drawn)


def mean_worth(compiled: CompiledSpec, policy: Runnable, utility: Utility | None) -> tuple[Floats, Floats | None]:
    """The maximised expected return, or the expected utility, and its standard error if sampled. Raises Unending."""
    if utility is None and isinstance(policy, ControllerPolicy):
        values, errors = controller_returns(compiled, policy.controllers, policy.controllers.roots[[policy.index]])
        return checked_worth(values[0]), None if errors is None else errors[0]
    found = returns_of(compiled, policy, utility)
    return found.mean_of(utility(found.returns) if utility else found.returns)


def return_distribution(
    spec: SpecLike, policy: Policy | Rule, *, constants: Mapping[str, Any] | None = None
) -> Distribution:
    """The policy's returns in the spec's own signs. If there are too many, it is a sample of `episodes` episodes."""
    compiled = compiled_spec(as_spec(spec, constants))
    with refusing_unending(compiled.program):
        parts = [(share, returns_of(compiled, part)) for share, part in _tickets(compiled, policy)]
    whole = distributions.merged(
        np.concatenate([part.returns for _, part in parts]),
        np.concatenate([share * part.probabilities for share, part in parts]),
    )
    episodes = min((part.episodes for _, part in parts if part.episodes), default=None)
    return replace(whole, episodes=episodes).in_signs(compiled.program.signs)


def _tickets(compiled: CompiledSpec, policy: Policy | Rule) -> list[tuple[float, Runnable]]:
    if isinstance(policy, Policy) or not callable(policy):
        return checked_tickets(compiled.program, policy)
    rule, model = RulePolicy(compiled.program, policy), compiled.model_if_small
    return [(1.0, rule if model is None else rule.tabulated(model))]


def checked_tickets(program: Program, policy: Policy) -> list[tuple[float, Runnable]]:
    return [(share, checked_policy(program, part)) for share, part in tickets(policy)]


def checked_policy(program: Program, policy: Policy) -> Runnable:
    """The policy in this program's terms, if it was made for this spec under any constants."""
    if isinstance(policy, Runnable) and policy.spec is not None and policy.spec != program.spec:
        return carried(policy, program_of(policy.spec), program)
    if isinstance(policy, ControllerPolicy):
        entries, fits = policy.controllers.observations.shape[1], policy.controllers.action.max() < len(program.actions)
    elif isinstance(policy, AccruingPolicy):
        entries, fits = (
            policy.entries,
            (policy.actions, policy.objectives) == (len(program.actions), len(program.signs)),
        )
    else:
        raise MomdpError(
            f"expected a result's policy, such as result.policies[0], or a function, not {type(policy).__name__}"
        )
    if not fits or entries != len(program.observation_sizes):
        raise MomdpError(f"the policy does not fit {program.name}: it was made for other variables, actions or horizon")
    return policy


@contextmanager
def refusing_unending(program: Program) -> Iterator[None]:
    try:
        yield
    except Unending:
        raise MomdpError(f"the policy may never end in {program.name}, so with discount 1 it has no value") from None


def returns_of(compiled: CompiledSpec, policy: Runnable, utility: Utility | None = None) -> Distribution:
    """In maximised signs. Raises Unending."""
    if compiled.model_if_small is not None:
        with suppress(TooManyReturns):
            return distributions.return_distribution(compiled.model_if_small, policy, utility)
    returns = sample_returns(compiled.program, policy)
    return replace(distributions.merged(returns, np.full(len(returns), 1 / len(returns))), episodes=len(returns))


def controller_returns(compiled: CompiledSpec, controllers: Controllers, roots: Ints) -> tuple[Floats, Floats | None]:
    """Maximised expected returns, NaN for a policy that may never end, and standard errors unless they are exact."""
    if compiled.model_if_small is None:
        return mean_returns(compiled.program, controllers, roots)
    return expected_returns(compiled.model_if_small, controllers, roots), None
