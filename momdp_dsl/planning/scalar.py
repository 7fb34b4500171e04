"""The best stationary policy for one weighting of the objectives, by policy iteration.

Iteration starts from a policy that ends and switches only on a strict gain. So a switch that closes an endless cycle
proves that the cycle gains on average, and otherwise the result is best among all policies of finite expected length.
"""

from typing import NamedTuple

import numpy as np

from momdp_dsl.errors import MomdpError
from momdp_dsl.fronts.graph import Graph
from momdp_dsl.fronts.workspace import tolerance_for
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.planning.chains import Chain, chain_values
from momdp_dsl.planning.ending import Problem

# A switch must gain this share of the tolerance, which is well above the noise of an evaluation.
SWITCH_SHARE = 0.1
SWEEPS_PER_EVALUATION = 12


class UnlimitedGain(MomdpError):
    """Taking `actions` in `states` never ends, and gains in `objective` on average."""

    def __init__(self, states: Ints, actions: Ints, objective: int, switched: Ints) -> None:
        super().__init__("a cycle gains without limit")
        self.states, self.actions, self.objective = states, actions, objective
        self.switched = switched  # the problem's choices that closed the cycle; ending does not depend on them


class Stationary(NamedTuple):
    policy: Ints  # per state, a choice
    values: Floats  # states x objectives
    sizes: Floats


class Extremes(NamedTuple):
    solutions: list[Stationary]
    ideal: Floats
    stopped: str | None


def extremes(problem: Problem, budget: object) -> Extremes:
    found = _extremes(problem)
    sizes = np.column_stack([one.sizes[:, objective] for objective, one in enumerate(found)])
    return Extremes(found, ideal_points(found) + 5e-11 * sizes, None)


def highest(problem: Problem, reward: Floats, budget: object) -> float:
    graph = problem.graph._replace(reward=reward[:, None].copy())
    try:
        return float(extremes(Problem(graph, problem.origin, problem.ending_policy), budget).ideal[-1, 0])
    except UnlimitedGain:
        return np.inf


def _sizes(problem: Problem, policy: Ints) -> Floats:
    chain = _chain(problem.graph, policy)
    return chain_values(chain._replace(reward=abs(chain.reward)))[0]


def _extremes(problem: Problem) -> list[Stationary]:
    """For each objective, a best policy that no other dominates. Raises UnlimitedGain where there is none."""
    start = evaluated(problem, problem.ending_policy)
    units = np.eye(problem.graph.reward.shape[1])
    best = [_optimise(problem, unit, start, np.ones(len(problem.graph.action), np.bool_)) for unit in units]
    return [best_for(problem, unit, solution) for unit, solution in zip(units, best, strict=True)]


def ideal_points(extremes: list[Stationary]) -> Floats:
    """Per state, the best that each objective can reach alone."""
    return np.column_stack([extreme.values[:, objective] for objective, extreme in enumerate(extremes)])


def tolerance_of(problem: Problem, extremes: list[Stationary]) -> Floats:
    return tolerance_for(problem.graph.reward, *(extreme.values for extreme in extremes))


def evaluated(problem: Problem, policy: Ints, budget: object = None) -> Stationary:
    return Stationary(policy, chain_values(_chain(problem.graph, policy))[0], _sizes(problem, policy))


def best_for(problem: Problem, weights: Floats, start: Stationary) -> Stationary:
    """Where some weight is zero, ties are broken so that the result is not dominated."""
    graph = problem.graph
    allowed = np.ones(len(graph.action), np.bool_)
    best = _optimise(problem, weights, start, allowed)
    if weights.all():
        return best
    tolerance = tolerance_for(graph.reward, best.values)
    threshold = SWITCH_SHARE * float(tolerance @ weights)
    _allow_only_best(graph, graph.reward @ weights, best.values @ weights, threshold, allowed)
    allowed[best.policy] = True
    return _optimise(problem, np.where(weights == 0, tolerance.min() / tolerance, 0.0), best, allowed)


def _chain(graph: Graph, policy: Ints) -> Chain:
    first, last = graph.edge_start[policy], graph.edge_start[1:][policy]
    return Chain(first, last, graph.target, graph.weight, graph.reward.take(policy, axis=0), graph.may_stop[policy])


def _optimise(problem: Problem, weights: Floats, best: Stationary, allowed: Bools) -> Stationary:
    graph = problem.graph
    reward = graph.reward @ weights
    caution = SWITCH_SHARE * 1e-12
    largest_reward = float(np.abs(reward).max())
    while True:
        policy, score = best.policy.copy(), best.values @ weights
        before = score.sum()
        threshold = caution * max(largest_reward, float((np.abs(best.values) @ weights).max()))
        if not _improve(graph, problem.order, reward, allowed, threshold, score, policy):
            return best
        values, cycles = chain_values(_chain(graph, policy), best.values)
        for cycle in cycles:
            _refuse_if_gaining(problem, policy, cycle, best)
        if cycles or (values @ weights).sum() < before:
            caution *= 10  # the switch was rounding noise
        else:
            best = Stationary(policy, values, _sizes(problem, policy))


def _refuse_if_gaining(problem: Problem, policy: Ints, cycle: Ints, before: Stationary) -> None:
    """The mean gain per step is that of one round trip from a state of the cycle, over the trip's length."""
    chain = _chain(problem.graph, policy)
    home = cycle[0]
    round_trip = chain._replace(
        weight=np.where(chain.target == home, 0.0, chain.weight),
        reward=np.column_stack([chain.reward, np.ones(len(policy))]),
        may_stop=np.ones_like(chain.may_stop),
        last=np.where(np.isin(np.arange(len(policy)), cycle), chain.last, chain.first),
    )
    trip = chain_values(round_trip)[0][home]
    gain = trip[:-1] / trip[-1] / tolerance_for(chain.reward[cycle])
    if gain.max() > 1:
        cycle = np.sort(cycle)
        switched = policy[cycle][policy[cycle] != before.policy[cycle]]
        actions = problem.graph.action[policy[cycle]].astype(np.int64)
        raise UnlimitedGain(problem.origin[cycle], actions, int(gain.argmax()), switched)


@inline
def _worth(graph: Graph, reward: Floats, score: Floats, choice: int) -> float:
    worth = reward[choice]
    for edge in range(graph.edge_start[choice], graph.edge_start[choice + 1]):
        worth += graph.weight[edge] * score[graph.target[edge]]
    return worth


@kernel
def _improve(
    graph: Graph, order: Ints, reward: Floats, allowed: Bools, threshold: float, score: Floats, policy: Ints
) -> bool:
    """Gauss-Seidel sweeps that only raise the scores, while they find switches. Says whether any was made."""
    for sweep in range(SWEEPS_PER_EVALUATION):
        switched = False
        for state in order:
            current = policy[state]
            best = max(score[state], _worth(graph, reward, score, current))
            for choice in range(graph.choice_start[state], graph.choice_start[state + 1]):
                if choice != current and allowed[choice]:
                    worth = _worth(graph, reward, score, choice)
                    if worth > best + threshold:
                        best, policy[state], switched = worth, choice, True
            score[state] = best
        if not switched:
            return sweep > 0
    return True


@kernel
def _allow_only_best(graph: Graph, reward: Floats, score: Floats, threshold: float, allowed: Bools) -> None:
    for state in range(len(score)):
        for choice in range(graph.choice_start[state], graph.choice_start[state + 1]):
            allowed[choice] = _worth(graph, reward, score, choice) >= score[state] - threshold
