"""What a policy is worth. Everything that scores one comes through here, with every objective maximised.

A policy with finite memory makes a chain of the model, which is solved with a proof. A distribution of returns is
carried forward outcome by outcome. Where either is too much, or there is no model, episodes are sampled.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.utility import Utility
from momdp_dsl.evaluation.chains import chain_of_controllers
from momdp_dsl.evaluation.distributions import TooManyReturns, merged, return_distribution
from momdp_dsl.evaluation.expected import absolute, expected_return, expected_returns
from momdp_dsl.evaluation.foreign import ForeignPolicy
from momdp_dsl.evaluation.outside import OutsideEnv, OutsidePolicy
from momdp_dsl.evaluation.sampling import EpisodeLimits, Source, finite_chain, limits_for, sample
from momdp_dsl.kernels.arrays import Bools, Floats
from momdp_dsl.model.analysis import has_chance
from momdp_dsl.model.compiled import compiled_spec
from momdp_dsl.model.model import Model
from momdp_dsl.policies.accruing import AccruingPolicy
from momdp_dsl.policies.controller import ControllerPolicy, by_controllers
from momdp_dsl.policies.lottery import tickets
from momdp_dsl.policies.policy import BatchPolicy, Policy
from momdp_dsl.policies.transfer import carried
from momdp_dsl.results.distribution import Distribution

Tickets = Sequence[tuple[float, BatchPolicy]]  # the policies that may play an episode, with their probabilities


class Mean(NamedTuple):
    value: Floats
    standard_error: Floats | None  # None where the value is exact
    size: Floats  # rounding is a share of this


def tickets_in(program: Program, policy: Any) -> Tickets:
    """Any policy, in this program's terms. One of ours must have been made for this spec, under any constants."""
    return [(share, _fitted(program, part)) for share, part in tickets(policy)]


def mean_worth(source: Source, drawn: Tickets, utility: Utility | None = None) -> Mean:
    """The expected return, or the expected utility of the return. Raises Unending."""
    shares, parts = np.array([share for share, _ in drawn]), [_mean(source, policy, utility) for _, policy in drawn]
    errors = [share * error for share, (_, error, _) in zip(shares, parts, strict=True) if error is not None]
    value, size = shares @ [part.value for part in parts], shares @ [part.size for part in parts]
    return Mean(value, np.sqrt(np.square(errors).sum(axis=0)) if errors else None, size)


def returns_of(source: Source, policy: BatchPolicy, utility: Utility | None = None) -> Distribution:
    """With the rare returns that matter to the mean, or to `utility`. Raises Unending."""
    return exact_returns(source, policy, utility) or sampled_returns(source, policy, limits_for(source, policy))


def exact_returns(source: Source, policy: BatchPolicy, utility: Utility | None) -> Distribution | None:
    """None if there is no model, or there are too many returns."""
    model = source.model_if_small if policy.sees_accrued else finite_chain(source, policy)
    try:
        return None if model is None else return_distribution(model, policy, utility)
    except TooManyReturns:
        return None


def sampled_returns(source: Source, policy: BatchPolicy, limits: EpisodeLimits) -> Distribution:
    returns, is_certain = sample(source, policy, limits)
    distinct, counts = merged(returns, np.ones(len(returns)))
    is_certain |= len(distinct) == 1 and source.model_if_small is not None and not has_chance(source.model_if_small)
    return Distribution(distinct, counts / len(returns), len(returns), is_certain)


def outside_worth(outside: OutsideEnv, policy: Any, utility: Utility | None, count: int) -> Mean:
    """As `mean_worth`, for one of a user's `count` policies, which share the steps of sampling. Raises Unending."""
    played = OutsidePolicy(policy, outside)
    limits = limits_for(played.source, played)
    return _mean_of(sampled_returns(played.source, played, limits._replace(steps=limits.steps // count)), utility)


def sizes_of(model: Model, policies: Sequence[Policy], points: Floats, wanted: Bools) -> Floats:
    """The size of each point's policy in the `wanted` entries. The others get at least the point's absolute value.

    The two differ only in an objective that has rewards of both signs.
    """
    may_cancel = (model.reward_rows > 0).any(axis=0) & (model.reward_rows < 0).any(axis=0)
    sizes, rows = np.abs(points), np.flatnonzero((wanted & may_cancel).any(axis=1))
    for controllers, roots, places in by_controllers(policies[row] for row in rows.tolist()):
        found = expected_returns(absolute(chain_of_controllers(model, controllers, roots))).values
        sizes[rows[places]] = np.fmax(sizes[rows[places]], found)
    return sizes


def _mean(source: Source, policy: BatchPolicy, utility: Utility | None) -> Mean:
    if utility is None and (chain := finite_chain(source, policy)):
        value, size = expected_return(chain)
        return Mean(value, None, size)
    return _mean_of(returns_of(source, policy, utility), utility)


def _mean_of(found: Distribution, utility: Utility | None) -> Mean:
    values = utility(found.returns) if utility else found.returns
    return Mean(*found.mean_of(values), found.probabilities @ np.abs(values))


def _fitted(program: Program, policy: Any) -> BatchPolicy:
    if not isinstance(policy, ControllerPolicy | AccruingPolicy):
        return ForeignPolicy(policy)
    if policy.spec is not None and policy.spec != program.spec:
        return carried(policy, compiled_spec(policy.spec).program, program)
    if not policy.fits(len(program.observation_sizes), len(program.actions), len(program.objectives)):
        raise MomdpError(f"the policy does not fit {program.name}: it was made for other variables, actions or horizon")
    return policy
