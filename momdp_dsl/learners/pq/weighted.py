"""The weighted update: each stamp counts by the share of visits that went its way.

A vector of Q(s, a) is then the sum, over the next states seen, of share * (mean reward + discount * stamped vector).
That is White's backup on the counts. Nothing reads the sets between reports, so a step only counts, and the planner
brings the sets to convergence when they are asked for.
"""

from typing import NamedTuple

import numpy as np

from momdp_dsl.compiler.simulator import Simulator
from momdp_dsl.envs.world import RESUMED, Agent, Senses, drive
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.learners.experience import Experience, choice_count, state_numbers
from momdp_dsl.learners.exploration import Explorer, decide, observe
from momdp_dsl.learners.pq.counts import Counts, graph_of_counts, valued_states, with_caution
from momdp_dsl.planning.capped import capped_front
from momdp_dsl.planning.ending import NoEnding
from momdp_dsl.policies.controller import Controllers, controllers_of_plan
from momdp_dsl.results.learned import UNSETTLED


class Planned(NamedTuple):
    controllers: Controllers
    estimates: Floats
    cut: str | None = None  # what ended planning early
    doubts: tuple[str, ...] = ()


@inline
def _respond(senses: Senses, event: int, experience: Experience, explorer: Explorer) -> int:
    if event != RESUMED:
        observe(explorer, experience, senses, event)
    return decide(explorer, experience)


@kernel
def _simulate(simulator: Simulator, senses: Senses, experience: Experience, explorer: Explorer) -> int:
    return drive(_respond, simulator, senses, (experience, explorer))


AGENT = Agent(kernel(_respond), _simulate)


def plan_policies(counts: Counts, discount: float, size: int, deadline: float) -> Planned | None:
    """The front of the counts. None while they hold no policy."""
    counts = with_caution(counts)
    # If no policy of the counts is sure to end, that may be chance. Then leave out the states with no known way out.
    for must_end in (False, True):
        valued = valued_states(counts, must_end)
        if not valued[-1]:
            return None
        try:
            # A cycle that is fair in truth gains in half of all samples, so a gain is no reason to refuse.
            plan, cut, is_rough = capped_front(graph_of_counts(counts, valued, discount), size, deadline)
        except NoEnding:
            continue
        doubts = (f"{UNSETTLED}: planning may have missed whole trade-offs.",) if is_rough else ()
        return Planned(controllers_of_plan(plan, counts.observations[valued[:-1]]), plan.points, cut, doubts)
    return None


def favoured_choices(experience: Experience, controllers: Controllers) -> Ints:
    """Per choice, how many nodes of the policies make it. Greedy exploration draws in proportion."""
    nodes, links = np.unique(controllers.link_node, return_index=True)
    stationary = controllers.fallback[:, :-1]
    rows = np.append(controllers.link_state[links], np.indices(stationary.shape)[1])
    choices, actions = experience.choices[: choice_count(experience)], experience.walk[0].actions
    keys = choices["state"].astype(np.int64) * actions + choices["action"]  # ascending
    made = state_numbers(experience, controllers.observations)[rows] * actions
    made += controllers.action[np.append(nodes, stationary)]
    return np.bincount(keys.searchsorted(made[np.isin(made, keys)]), minlength=len(keys))
