"""The best expected utility of the return (ESR), by dynamic programming over (state, step, reward accrued).

    V(s, t, accrued) = max over a of E[V(s', t + 1, accrued + discount^t * reward)],   V(end, t, accrued) = u(accrued)

With the reward accrued in the state the problem is an ordinary MDP, so no policy that remembers more does better.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from pydantic import Field

from momdp_dsl.base import progress
from momdp_dsl.base.errors import LimitError, MomdpError
from momdp_dsl.base.options import UtilityOptions
from momdp_dsl.compiler.utility import Utility
from momdp_dsl.kernels.arrays import Floats, SmallInts, grown, offsets
from momdp_dsl.kernels.jit import clock
from momdp_dsl.model.analysis import has_cycle
from momdp_dsl.model.model import END, Model
from momdp_dsl.policies.lookup import Lookup, LookupPolicy
from momdp_dsl.results.distribution import Distribution
from momdp_dsl.solvers.esr.induction import Masses, choose_best, follow_best, weigh_choices
from momdp_dsl.solvers.esr.layers import Nodes, Step, TooMany, Unfolding


class EsrOptions(UtilityOptions):
    time_limit: float | None = Field(None, gt=0, description="Seconds after which to give up.")
    memory_limit: float = Field(2, ge=0.05, le=4096, description="Gigabytes that the accrued rewards may take.")


@dataclass(frozen=True, eq=False)
class SolvedUtility:
    optimum: float
    policy: LookupPolicy
    distribution: Distribution  # in maximised signs


def solve(model: Model, utility: Utility, options: EsrOptions) -> SolvedUtility:
    deadline = clock() + (options.time_limit or np.inf)

    def report(step: int, doing: str) -> None:
        progress.report(f"step {step:,}, {doing}")
        if clock() > deadline:
            raise LimitError(f"{model.program.name}: the time limit passed at step {step:,}", "raise --time-limit")

    unfolding = _unfold(model, options.memory_limit, report)
    accrued = unfolding.amounts.values[: unfolding.amounts.keys.size[0]]
    utilities, returns = np.zeros(len(accrued)), np.flatnonzero(unfolding.is_return)
    utilities[returns] = utility(accrued[returns])
    values, choices = _induce(unfolding, utilities, report)
    has_terminal_start = model.start_target[0] == END
    optimum = model.start_probability @ (np.append(utilities[0], values) if has_terminal_start else values)
    lookup, distribution = _follow(model, unfolding, choices, accrued)
    program = model.program
    return SolvedUtility(
        float(optimum), LookupPolicy(lookup, discount=program.discount, actions=len(program.actions)), distribution
    )


def _unfold(model: Model, gigabytes: float, report: Callable[[int, str], None]) -> Unfolding:
    name = model.program.name
    if has_cycle(model):
        raise MomdpError(
            f"{name}: esr needs a horizon or a model without cycles, or there is no end of accrued rewards",
            "use --set horizon=N, such as --set horizon=20, or learn a policy with --algo cdqn",
        )
    try:
        unfolding = Unfolding(model, int(gigabytes * 2**30))
        for nodes in unfolding:
            report(len(unfolding.arcs), f"{nodes:,} pairs of state and accrued reward")
    except TooMany as many:
        raise LimitError(
            f"{name}: too many accrued rewards. By step {many.step:,} there are {many.amounts:,} distinct ones, "
            f"in {many.nodes:,} pairs with a state, and more would not fit in {gigabytes:g} GB",
            "shorten the horizon, use discount 1 or rounder rewards so that more sums coincide, "
            "raise --memory-limit, or learn a policy with --algo cdqn",
        ) from None
    return unfolding


def _induce(
    unfolding: Unfolding, utilities: Floats, report: Callable[[int, str], None]
) -> tuple[Floats, deque[SmallInts]]:
    """The first step's values, and each step's best choices."""
    dynamics, layers = unfolding.dynamics, list(unfolding.layers)
    choice_counts, node_of = np.diff(dynamics.choice_start), np.empty(len(utilities), np.int32)
    values, worth, choices = np.zeros(0), np.zeros(0), deque[SmallInts]()
    for number in reversed(range(len(unfolding.arcs))):
        report(number + 1, "choosing backwards")
        nodes = layers[number]
        step = Step(nodes, unfolding.arcs[number], unfolding.weight(number), layers[number + 1])
        worth_start = offsets(np.diff(nodes.start) * choice_counts[nodes.states])
        worth = grown(worth, worth_start[-1])
        worth[: worth_start[-1]] = 0.0
        weigh_choices(dynamics, unfolding.amounts, step, values, utilities, node_of, worth_start, worth)
        values, best = np.empty(len(nodes.accrued)), np.empty(len(nodes.accrued), np.int32)
        choose_best(dynamics.choice_start, nodes, worth, values, best)
        choices.appendleft(best)
    return values, choices


def _follow(
    model: Model, unfolding: Unfolding, choices: deque[SmallInts], accrued: Floats
) -> tuple[Lookup, Distribution]:
    """The entries that the best policy meets, and its returns. It empties `choices` and the layers on the way."""

    def masses(count: int) -> Masses:
        return Masses(np.zeros(count), np.zeros(count, np.bool_))

    live = model.start_target != END
    now, ended = Masses(model.start_probability[live], np.ones(live.sum(), np.bool_)), masses(len(accrued))
    ended.probability[0], ended.is_reached[0] = model.start_probability[~live].sum(), not live.all()
    layers, node_of, is_used = unfolding.layers, np.empty(len(accrued), np.int32), np.zeros(len(accrued), np.bool_)
    # There is room for every node. What is never written takes no memory.
    entry_accrued, entry_action = (np.empty(sum(map(len, choices)), np.int32) for _ in range(2))
    blocks, entries = [(np.zeros(0, np.int64),) * 3], [0]
    for number, arcs in enumerate(unfolding.arcs):
        layer, reached = layers.popleft(), np.flatnonzero(now.is_reached)
        nodes = Nodes(layer.states, reached.searchsorted(layer.start), layer.accrued[reached])
        best, later = choices.popleft()[reached], masses(len(layers[0].accrued))
        step = Step(nodes, arcs, unfolding.weight(number), layers[0])
        follow_best(unfolding.dynamics, unfolding.amounts, step, best, now.probability[reached], node_of, later, ended)
        blocks.append((nodes.states, np.full(len(nodes.states), number), np.diff(nodes.start)))
        entries.append(entries[-1] + len(reached))
        written = slice(*entries[-2:])
        entry_accrued[written], entry_action[written] = nodes.accrued, model.action.take(best)
        is_used[nodes.accrued], now = True, later

    renumbered = offsets(is_used).astype(np.int32)
    for first, last in pairwise(entries):
        entry_accrued[first:last] = renumbered.take(entry_accrued[first:last])
    states, steps, sizes = map(np.concatenate, zip(*blocks, strict=True))
    lookup = Lookup(
        situations=np.column_stack([model.observations[states], steps])[sizes > 0],
        entry_start=offsets(sizes[sizes > 0]),
        entry_accrued=entry_accrued[: entries[-1]],
        entry_action=entry_action[: entries[-1]],
        accrued=accrued[is_used],
    )
    return lookup, Distribution(accrued[ended.is_reached], ended.probability[ended.is_reached])
