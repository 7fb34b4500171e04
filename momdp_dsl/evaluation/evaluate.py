"""`md.evaluate` and `md.return_distribution`: the evaluator, in the user's terms."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import overload

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.foreign import AgentFailure
from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.utility import compile_utility
from momdp_dsl.evaluation.distributions import merged
from momdp_dsl.evaluation.evaluator import Tickets, mean_worth, returns_of, tickets_in
from momdp_dsl.evaluation.gaps import RuleWorth, rule_worth
from momdp_dsl.evaluation.rules import Rule, RulePolicy
from momdp_dsl.language.checking import Constants
from momdp_dsl.model.compiled import SpecLike, compiled_spec
from momdp_dsl.policies.policy import Policy
from momdp_dsl.results.distribution import Distribution
from momdp_dsl.results.records import Result
from momdp_dsl.results.worth import Worth, worth_of


@overload
def evaluate(
    spec: SpecLike, policy: Rule, utility: str | None = ..., *, constants: Constants = ..., front: Result | None = ...
) -> RuleWorth: ...
@overload
def evaluate(
    spec: SpecLike, policy: Policy, utility: str | None = ..., *, constants: Constants = ..., front: Result | None = ...
) -> Worth: ...
def evaluate(
    spec: SpecLike,
    policy: Policy | Rule,
    utility: str | None = None,
    *,
    constants: Constants = None,
    front: Result | None = None,
) -> Worth:
    """The policy's expected return in the spec's own signs or, given a utility, the expected utility of its return.

    It is exact unless there is too much to enumerate; then it is a Monte Carlo mean with a `standard_error`.
    The policy may be a plain function from the named state to an action's name. Then, or given a result as `front`,
    the answer also has `gap` and `dominated_by`, which say how far it lies from the front.
    """
    compiled = compiled_spec(spec, constants)
    function = None if utility is None else compile_utility(compiled.program, utility)
    with _refusing_faults():
        mean, error, size = mean_worth(compiled, _tickets(compiled.program, policy), function)
    worth = worth_of(mean if function else mean * compiled.program.signs, error)
    if isinstance(policy, Policy) and front is None:
        return worth
    return rule_worth(worth, compiled.spec, utility, size, front)


def return_distribution(spec: SpecLike, policy: Policy | Rule, *, constants: Constants = None) -> Distribution:
    """The policy's returns in the spec's own signs. If there are too many, it is a sample of `episodes` episodes."""
    compiled = compiled_spec(spec, constants)
    with _refusing_faults():
        parts = [(share, returns_of(compiled, part)) for share, part in _tickets(compiled.program, policy)]
    whole = merged(
        np.concatenate([part.returns for _, part in parts]),
        np.concatenate([share * part.probabilities for share, part in parts]),
    )
    episodes = min((part.episodes for _, part in parts if part.episodes), default=None)
    return replace(whole, episodes=episodes).in_signs(compiled.program.signs)


def _tickets(program: Program, policy: Policy | Rule) -> Tickets:
    if isinstance(policy, Policy):
        return tickets_in(program, policy)
    if not callable(policy) or isinstance(policy, type):
        raise MomdpError(f"expected a policy, such as result.policies[0], or a function, not {type(policy).__name__}")
    return [(1.0, RulePolicy(program, policy))]


@contextmanager
def _refusing_faults() -> Iterator[None]:
    try:
        yield
    except AgentFailure as failure:
        raise MomdpError(str(failure)) from failure.__cause__
