"""The best expected utility of the return (ESR), by dynamic programming over (state, step, reward accrued).

    V(s, t, accrued) = max over a of E[V(s', t + 1, accrued + discount^t * reward)],   V(end, t, accrued) = u(accrued)

With the reward accrued in the state the problem is an ordinary MDP, so no policy that remembers more does better.
"""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from momdp_dsl import progress
from momdp_dsl.compiler.utility import Utility
from momdp_dsl.errors import LimitError, MomdpError
from momdp_dsl.kernels.arrays import Floats, SmallInts, offsets
from momdp_dsl.kernels.jit import clock
from momdp_dsl.model.analysis import has_cycle
from momdp_dsl.model.model import END, Model
from momdp_dsl.options import UtilityOptions
from momdp_dsl.policies.lookup import Lookup, LookupPolicy
from momdp_dsl.results.distribution import Distribution
from momdp_dsl.solvers.esr.induction import Dynamics, Masses, choose_best, follow_best
from momdp_dsl.solvers.esr.layers import Layer, TooMany, Unfolding


class EsrOptions(UtilityOptions):
    time_limit: float | None = Field(None, gt=0, description="Seconds after which to give up.")
    memory_limit: float = Field(2, ge=0.05, le=4096, description="Gigabytes that the accrued rewards may take.")


@dataclass(frozen=True, eq=False)
class SolvedUtility:
    optimum: float
    policy: LookupPolicy
    distribution: Distribution  # in maximised signs


def solve(model: Model, utility: Utility, options: EsrOptions) -> SolvedUtility:
    unfolding = _unfold(model, options)
    layers, amounts = unfolding.layers, unfolding.amounts
    accrued = amounts.values[: amounts.keys.size[0]]
    utilities, returns = np.zeros(len(accrued)), np.flatnonzero(amounts.is_return)
    utilities[returns] = utility(accrued[returns])

    dynamics = Dynamics(*(getattr(model, name) for name in Dynamics._fields))
    values, choices = np.zeros(0), []
    for layer in reversed(layers):
        later, values, best = values, np.empty(len(layer.accrued)), np.empty(len(layer.accrued), np.int32)
        choose_best(dynamics, layer, later, utilities, values, best, np.empty(len(values)))
        choices.append(best)
    has_terminal_start = model.start_target[0] == END
    optimum = model.start_probability @ (np.append(utilities[0], values) if has_terminal_start else values)
    lookup, distribution = _follow(model, dynamics, layers, choices[::-1], accrued)
    program = model.program
    return SolvedUtility(
        float(optimum), LookupPolicy(lookup, discount=program.discount, actions=len(program.actions)), distribution
    )


def _unfold(model: Model, options: EsrOptions) -> Unfolding:
    name = model.program.name
    if has_cycle(model):
        raise MomdpError(
            f"{name}: esr needs a horizon or a model without cycles, or there is no end of accrued rewards.\n"
            "Try --set horizon=N, such as --set horizon=20, or learn a policy with --algo cdqn."
        )
    deadline = clock() + (options.time_limit or np.inf)
    try:
        unfolding = Unfolding(model, int(options.memory_limit * 2**30))
        for nodes in unfolding:
            progress.report(f"step {len(unfolding.layers):,}, {nodes:,} pairs of state and accrued reward")
            if clock() > deadline:
                raise LimitError(f"{name}: the time limit passed at step {len(unfolding.layers):,}; raise --time-limit")
    except TooMany as many:
        raise LimitError(
            f"{name}: too many accrued rewards. By step {many.step:,} there are {many.amounts:,} distinct ones, "
            f"in {many.nodes:,} pairs with a state, and more would not fit in {options.memory_limit:g} GB.\n"
            "Shorten the horizon, use discount 1 or rounder rewards so that more sums coincide, "
            "raise --memory-limit, or learn a policy with --algo cdqn."
        ) from None
    return unfolding


def _follow(
    model: Model, dynamics: Dynamics, layers: list[Layer], choices: list[SmallInts], accrued: Floats
) -> tuple[Lookup, Distribution]:
    """The entries that the best policy meets, and its returns."""

    def masses(count: int) -> Masses:
        return Masses(np.zeros(count), np.zeros(count, np.bool_))

    live = model.start_target != END
    now, ended = Masses(model.start_probability[live], np.ones(live.sum(), np.bool_)), masses(len(accrued))
    ended.probability[0], ended.is_reached[0] = model.start_probability[~live].sum(), not live.all()
    nothing = np.zeros(0, np.int32)
    parts: list[tuple[np.ndarray, ...]] = [(nothing,) * 5]
    for step, (layer, best) in enumerate(zip(layers, choices, strict=True)):
        later = masses(len(layers[step + 1].accrued) if step + 1 < len(layers) else 0)
        follow_best(dynamics, layer, best, now, later, ended)
        reached = np.flatnonzero(now.is_reached)
        sizes = np.diff(reached.searchsorted(layer.node_start))
        parts.append((layer.states, np.full(len(sizes), step), sizes, layer.accrued[reached], best[reached]))
        now = later

    states, steps, sizes, entry_accrued, entry_choice = map(np.concatenate, zip(*parts, strict=True))
    is_used = np.bincount(entry_accrued, minlength=len(accrued)) > 0
    lookup = Lookup(
        situations=np.column_stack([model.observations[states], steps])[sizes > 0],
        entry_start=offsets(sizes[sizes > 0]),
        entry_accrued=offsets(is_used).astype(np.int32)[entry_accrued],
        entry_action=model.action[entry_choice],
        accrued=accrued[is_used],
    )
    return lookup, Distribution(accrued[ended.is_reached], ended.probability[ended.is_reached])
