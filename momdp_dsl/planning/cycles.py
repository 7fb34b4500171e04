"""Cycles that a policy could go round for ever: those that gain, which leave no optimum, and the fair ones.

On a fair cycle a certificate would have to hold with equality, which rounding spoils. So each is merged into one state,
and the certificate is found for what is left.
"""

from typing import NamedTuple

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.kernels.arrays import Bools, Floats, Ints, gather_runs, offsets, owners
from momdp_dsl.pareto.workspace import ROUNDING
from momdp_dsl.planning.bellman import bellman_of
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.components import strong_components
from momdp_dsl.planning.ending import Problem, Routes, ending_problem
from momdp_dsl.planning.graph import Graph, state_edges, with_choices
from momdp_dsl.planning.policy_iteration import Cycles
from momdp_dsl.planning.values import Values, proved_values

# A cycle is fair if its gain is within this share of its own size: 0.1 + 0.2 - 0.3 is not zero in doubles.
FAIR = 1e-12
_FITS, _ROUNDINGS = 3, 16


class UnlimitedGain(MomdpError):
    """Taking `actions` in `states` never ends, and gains on average, most of all in `objective`."""

    def __init__(self, states: Ints, actions: Ints, objective: int, switched: Ints) -> None:
        super().__init__("a cycle gains without limit")
        self.states, self.actions, self.objective = states, actions, objective
        self.switched = switched  # the problem's choices that closed the cycle; ending does not depend on them


class Merged(NamedTuple):
    """A problem with one objective. The optimum of state s is at most `potential[s]` plus that of `state[s]` here."""

    problem: Problem
    state: Ints
    potential: Floats


def refuse_gain(problem: Problem, weights: Floats, cycles: Cycles, ending: Ints, budget: Budget) -> None:
    """Raises UnlimitedGain if a round trip in one of the classes gains. `ending` is the policy before they closed."""
    graph, choices = problem.graph, cycles.policy[cycles.states]
    if not (graph.reward[choices] @ weights > 0).any():
        return
    trips = _trips_home(graph, cycles, budget)
    with np.errstate(invalid="ignore"):
        gains = np.where(weights > 0, trips.values * weights, 0.0)
        is_gaining = gains.sum(axis=1) > FAIR * np.where(weights > 0, trips.sizes * weights, 0.0).sum(axis=1)
    for place in np.flatnonzero(is_gaining & (cycles.states == cycles.home))[:1]:
        states = cycles.states[cycles.home == cycles.states[place]]
        taken = cycles.policy[states]
        actions, switched = graph.action[taken].astype(np.int64), taken[taken != ending[states]]
        raise UnlimitedGain(problem.origin[states], actions, int(gains[place].argmax()), switched)


def merged_cycles(problem: Problem, reward: Floats, is_tied: Bools, budget: Budget) -> Merged | None:
    """Merge the fair cycles among the tied choices. None if there are none.

    A state's potential is what it earns on the way to its cycle's home. Less these, a fair cycle earns nothing.
    """
    graph = problem.graph._replace(reward=reward[:, None].copy())
    owner, potential = owners(graph.choice_start), np.zeros(len(problem.origin))
    inside, home = _end_components(graph, is_tied, budget)
    if reward[inside].any():
        states = np.unique(owner[inside])
        policy = Routes(graph).trimmed(inside & (home[owner] == owner), inside.copy())
        if not _fit_potential(problem, reward, Cycles(policy, states, home[states]), potential, budget):
            return None
        shaped, error = problem.bellman.advantages(reward, potential, budget)
        largest, source = np.zeros(len(home)), owners(graph.edge_start)
        np.maximum.at(largest, home, abs(potential))  # its rounding spreads to the other potentials of its group
        rounding = _ROUNDINGS * (error + ROUNDING * largest[home[owner]] * problem.bellman.moves.leave)
        inside = ~graph.may_stop & (abs(shaped) <= FAIR * abs(reward) + rounding)
        inside[source[home[graph.target] != home[owner[source]]]] = False
        shaped[inside] = 0.0
        graph = graph._replace(reward=shaped[:, None].copy())
        inside, home = _end_components(graph, inside, budget)
    if (home == np.arange(len(home))).all():
        return None

    moved = np.flatnonzero(~inside)
    moved = moved[np.argsort(home[owner[moved]], kind="stable")]
    edge_start, edges = gather_runs(graph.edge_start, moved)
    edges = edges[np.lexsort((home[graph.target[edges]], owners(edge_start)))]
    choices = graph.action[moved], graph.reward[moved], graph.stop[moved], edge_start
    choice_start = offsets(np.bincount(home[owner[moved]], minlength=len(home)))
    smaller = ending_problem(
        Graph(choice_start, *choices, home[graph.target[edges]].astype(np.int32), graph.weight[edges])
    )
    return Merged(smaller, smaller.origin.searchsorted(home), potential)


def _fit_potential(problem: Problem, reward: Floats, cycles: Cycles, potential: Floats, budget: Budget) -> bool:
    """Set it so that each of the cycles' steps has the same tiny share of its own reward left. False on overflow.

    A long trip home is known only to a share of its whole size, so what that leaves is solved for again.
    """
    states, home = cycles.states, cycles.states.searchsorted(cycles.home)
    for _ in range(_FITS):
        left = problem.bellman.advantages(reward, potential, budget).value
        trips = _trips_home(problem.graph._replace(reward=np.column_stack([left, abs(reward)])), cycles, budget).values
        if not np.isfinite(trips).all():
            return False
        gain, size = trips.T
        step = gain - size * np.divide(gain, size, out=np.zeros_like(gain), where=size > 0)[home]
        potential[states] += step * (states != cycles.home)
    return True


def _end_components(graph: Graph, allowed: Bools, budget: Budget) -> tuple[Bools, Ints]:
    """The allowed choices that a policy can repeat for ever, and for each state the one that stands for its group."""
    routes, owner, inside = Routes(graph), owners(graph.choice_start), allowed & ~graph.may_stop
    while True:
        budget.spend()
        routes.trimmed(np.ones_like(inside), inside)  # drops the choices that may enter a state without any
        kept = with_choices(graph, inside)
        components = strong_components(*state_edges(kept), kept.target)
        choice = np.flatnonzero(inside)[owners(kept.edge_start)]
        leaving = choice[components.of_node[kept.target] != components.of_node[owner[choice]]]
        if len(leaving) == 0:
            # Trips to a state that is seldom entered would be long, and known less well.
            inflow = np.bincount(kept.target, kept.weight * (kept.target != owner[choice]), len(components.of_node))
            most_entered = np.lexsort((-inflow, components.of_node))
            return inside, most_entered[components.start[components.of_node]]
        inside[leaving] = False


def _trips_home(graph: Graph, cycles: Cycles, budget: Budget) -> Values:
    """For each of the states, what the policy earns until it next enters that state's home."""
    choices, count = cycles.policy[cycles.states], len(cycles.states)
    edge_start, edges = gather_runs(graph.edge_start, choices)
    source = owners(edge_start)
    arrives = graph.target[edges] == cycles.home[source]
    stop = np.bincount(source, graph.weight[edges] * arrives, count).astype(float)
    target = cycles.states.searchsorted(graph.target[edges[~arrives]]).astype(np.int32)
    onward = offsets(~arrives)[edge_start], target, graph.weight[edges[~arrives]]
    trips = Graph(np.arange(count + 1), graph.action[choices], graph.reward[choices], stop, *onward)
    components = strong_components(*state_edges(trips), trips.target)
    homes = np.flatnonzero(cycles.states == cycles.home)
    return proved_values(bellman_of(trips, components, homes), trips.reward, budget, FAIR / 10)
