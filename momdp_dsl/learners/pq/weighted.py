"""The weighted update: each stamp counts by the share of visits that went its way.

A vector of Q(s, a) is then the sum, over the next states seen, of share * (mean reward + discount * stamped vector).
That is White's backup on the counts. Nothing reads the sets between reports, so a step only counts, and the planner
brings the sets to convergence when they are asked for.
"""

import numpy as np

from momdp_dsl.compiler.simulator import Simulator
from momdp_dsl.envs.world import RESUMED, Agent, Senses, drive
from momdp_dsl.kernels.arrays import Bools, Floats, Ints, offsets
from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.learners.experience import (
    NO_OUTCOME,
    ROOT,
    START,
    Experience,
    choice_count,
    live_states,
    observations,
    state_numbers,
)
from momdp_dsl.learners.exploration import Explorer, decide, observe
from momdp_dsl.planning.capped import capped_front
from momdp_dsl.planning.ending import NoEnding
from momdp_dsl.planning.graph import Graph, Outcomes, rooted_graph
from momdp_dsl.policies.controller import Controllers, controllers_of_plan


@inline
def _respond(senses: Senses, event: int, experience: Experience, explorer: Explorer) -> int:
    if event != RESUMED:
        observe(explorer, experience, senses, event)
    return decide(explorer, experience)


@kernel
def _simulate(simulator: Simulator, senses: Senses, experience: Experience, explorer: Explorer) -> int:
    return drive(_respond, simulator, senses, (experience, explorer))


AGENT = Agent(kernel(_respond), _simulate)


def plan_policies(
    experience: Experience, discount: float, size: int, deadline: float
) -> tuple[Controllers, Floats, str | None] | None:
    """The front of the counts, its estimates, and what cut planning short. None while the counts hold no policy."""
    # If no policy of the counts is sure to end, that may be chance. Then leave out the states with no known way out.
    for must_end in (False, True):
        valued = _valued_states(experience, must_end)
        if not valued[ROOT]:
            return None
        states = valued & live_states(experience)
        try:
            # A cycle that is fair in truth gains in half of all samples, so a gain is no reason to refuse.
            plan, cut = capped_front(_graph(experience, valued, states, discount), size, deadline)
        except NoEnding:
            continue
        return controllers_of_plan(plan, observations(experience, states)), plan.points, cut
    return None


def _valued_states(experience: Experience, must_end: bool) -> Bools:
    """The states from which tried choices lead to an ending or, unless `must_end`, to a cycle."""
    states = int(experience.states.size[0])
    valued = np.diff(experience.choice_start[: states + 1]) == 0 if must_end else np.ones(states, np.bool_)
    if must_end or not experience.choices["visits"][: choice_count(experience)].all():
        _settle(experience, valued)
    return valued


@kernel
def _settle(experience: Experience, valued: Bools) -> None:
    """Until nothing changes: a state with choices is valued just if one of its outcomes is."""
    changed = True
    while changed:
        changed = False
        for state in range(len(valued) - 1, -1, -1):
            first, end = experience.choice_start[state], experience.choice_start[state + 1]
            leads_on = first == end
            for choice in range(first, end):
                outcome = experience.choices[choice].newest
                while outcome != NO_OUTCOME and not leads_on:
                    leads_on = valued[experience.outcomes[outcome].target]
                    outcome = experience.outcomes[outcome].previous
            changed |= leads_on != valued[state]
            valued[state] = leads_on


def _graph(experience: Experience, valued: Bools, states: Bools, discount: float) -> Graph:
    """The counts as a graph over `states`.

    Steps into states of unknown value are left out of the shares. Any made-up value would draw policies to the edge of
    what is known, or bar every choice that once led there.
    """
    choice, target = experience.links.rows[: experience.links.size[0]].T
    kept = np.flatnonzero(valued[target])
    numbers = np.where(states, offsets(states)[:-1], -1).astype(np.int32)
    kept = kept[np.lexsort((numbers[target[kept]], choice[kept]))]
    choice, target, count = choice[kept], numbers[target[kept]], experience.outcomes["count"][kept]
    share = count / np.bincount(choice, count)[choice]

    fan = np.bincount(choice, minlength=choice_count(experience))
    starts, fan[START] = fan[START], 0
    choices = experience.choices[: len(fan)][fan > 0]
    choice_start = offsets(np.bincount(choices["state"], minlength=len(states))[states])
    outcome_start, rewards = offsets(fan[fan > 0]), experience.reward[kept[starts:]]
    steps = Outcomes(outcome_start, target[starts:], share[starts:], outcome_start, rewards, float(discount))
    return rooted_graph(choice_start, choices["action"], steps, target[:starts], share[:starts])


def favoured_choices(experience: Experience, controllers: Controllers) -> Ints:
    """Per choice, how many nodes of the policies make it. Greedy exploration draws in proportion."""
    nodes, links = np.unique(controllers.link_node, return_index=True)
    states = state_numbers(experience, controllers.observations)[controllers.link_state[links]]
    choices = experience.choices[: choice_count(experience)]
    actions = experience.walk[0].actions
    keys = choices["state"].astype(np.int64) * actions + choices["action"]  # ascending
    return np.bincount(np.searchsorted(keys, states * actions + controllers.action[nodes]), minlength=len(keys))
