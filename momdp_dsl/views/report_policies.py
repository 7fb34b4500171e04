"""What the report needs in order to show any point's policy and its spread of returns.

The policies of a front together make one Markov chain, which is hardly larger than the front where they share nodes.
The page gets that chain, and works out a point when it is clicked. Where there is no such chain, or it is too large,
points are worked out beforehand.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.evaluation.chains import chain_of_controllers
from momdp_dsl.kernels.arrays import Floats, gather_runs
from momdp_dsl.kernels.jit import clock
from momdp_dsl.model.compiled import CompiledSpec
from momdp_dsl.model.model import END, Model
from momdp_dsl.picking.tables import policy_table
from momdp_dsl.policies.controller import by_controllers
from momdp_dsl.policies.policy import Policies, Policy
from momdp_dsl.results.distribution import Distribution

MOST_TRANSITIONS = 3_000_000
MOST_ROWS = 500
MOST_VALUES = 1_000
SECONDS_FOR_DETAILS = 30


def shared_chain(model: Model, policies: Policies) -> dict[str, Any] | None:
    """A pair is a node and a state. It makes one choice, each of whose outcomes leads to a pair or to -1, the end."""
    if len(policies) * len(model.start_target) > MOST_TRANSITIONS:
        return None
    program, parts, first, room = model.program, [], 0, MOST_TRANSITIONS
    for controllers, roots, _ in by_controllers(policies):  # a convex front's policies share no nodes
        chain = chain_of_controllers(model, controllers, roots, room)
        if chain.transitions > room:
            return None
        renumbered = (np.where(pairs == END, END, pairs + first) for pairs in (chain.starts.ravel(), chain.target))
        parts.append((*renumbered, chain.choice))
        first, room = first + chain.states, room - chain.transitions
    starts, successor, taken = map(np.concatenate, zip(*parts, strict=True))
    choices, choice = np.unique(taken, return_inverse=True)
    states, state = np.unique(model.choice_start.searchsorted(choices, "right") - 1, return_inverse=True)
    actions, action = np.unique(model.action[choices], return_inverse=True)
    outcome_start, outcomes = gather_runs(model.outcome_start, choices)
    return {
        "discount": program.discount,
        "states": [program.describe(row) for row in model.observations[states]],
        "actions": [program.actions[each] for each in actions],
        "startProbability": model.start_probability,
        "starts": starts,  # points x starts, flat
        "choice": choice,  # per pair
        "successor": successor,  # per pair and outcome
        "state": state,  # per choice
        "action": action,
        "outcomeStart": outcome_start,
        "probability": model.probability[outcomes],
        "reward": (model.rewards_of(outcomes) * program.signs + 0.0).T,  # objectives x outcomes, in the user's signs
    }


def details_by_point(
    compiled: CompiledSpec | None, policies: Policies, returns_of: Callable[[Policy], Distribution | None]
) -> dict[int, dict[str, Any]]:
    """As many points as the time allows, in an order that keeps them spread over the front."""
    details: dict[int, dict[str, Any]] = {}
    deadline, no_table = clock() + SECONDS_FOR_DETAILS, ""
    if compiled is None:
        no_table = "the policy has no table, as it was learned on an environment with no spec to name its states"
    for point in sorted(range(len(policies)), key=lambda point: f"{point:032b}"[::-1]):
        progress.report("working out the policies", len(details) / len(policies))
        policy, table = policies[point], None
        if compiled is not None and not no_table:
            try:
                table = policy_table(compiled, policy, MOST_ROWS)._asdict()
            except MomdpError as problem:  # the next policy would fail as slowly
                no_table = str(problem)
        details[point] = {"table": table, "noTable": no_table, "spread": _spread(returns_of(policy))}
        if clock() > deadline:
            break
    return details


def _spread(distribution: Distribution | None) -> dict[str, Any] | None:
    if distribution is None:
        return None
    marginals = [_marginal(values, distribution.probabilities) for values in distribution.returns.T]
    return {"episodes": distribution.episodes, "marginals": marginals}


def _marginal(values: Floats, probabilities: Floats) -> dict[str, np.ndarray]:
    """Ascending. Past MOST_VALUES, each narrow bin is pooled at its mean."""
    distinct, group = np.unique(values, return_inverse=True)
    if len(distinct) > MOST_VALUES:
        group = ((values - distinct[0]) / np.ptp(distinct) * (MOST_VALUES - 1)).astype(np.int64)
    mass = np.bincount(group, probabilities)
    return {"values": np.bincount(group, probabilities * values)[mass > 0] / mass[mass > 0], "masses": mass[mass > 0]}
