"""The paper's loop (its Cuadro 1), which updates a set at every step, and the policies that the stamps spell out."""

from typing import NamedTuple

import numpy as np

from momdp_dsl.compiler.simulator import Simulator
from momdp_dsl.envs.world import PAUSE, RESUMED, Agent, Senses, drive
from momdp_dsl.kernels.arrays import Floats, Ints, gather_runs, offsets, owners
from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.learners.experience import ROOT, START, Experience, live_states, observations, outcomes_by_choice
from momdp_dsl.learners.exploration import Explorer, decide, observe
from momdp_dsl.learners.pq.sets import KEEP_EQUALS, MERGE, NO_STAMP, Sets, compacted, gather_front, has_room_for_update
from momdp_dsl.learners.pq.updates import give_columns, update
from momdp_dsl.learners.weights import PER_OBJECTIVE, spread_weights
from momdp_dsl.planning.fallbacks import FIRST_OFFERED
from momdp_dsl.planning.goal import spread_of
from momdp_dsl.policies.controller import NO_NODE, Controllers


class _Links(NamedTuple):
    source: Ints  # a node
    outcome: Ints
    node: Ints  # the node that follows the source after that outcome


@inline
def _respond(
    senses: Senses, event: int, experience: Experience, explorer: Explorer, sets: Sets, discount: float
) -> int:
    walk = experience.walk[0]
    if event != RESUMED:
        outcome = observe(explorer, experience, senses, event)
        if experience.outcomes[outcome].count == 1:
            give_columns(sets, experience, outcome)
        # Sets start empty and fill from the endings. Once an episode has had to be cut, there may be none to wait for.
        from_zero = discount < 1 and explorer.settings[0].cuts > 0
        if walk.choice != START:
            update(sets, experience, outcome, senses.reward, discount, from_zero)
        elif experience.choices[START].fan > 1:
            update(sets, experience, outcome, experience.reward[outcome], 1.0, from_zero)
        if explorer.settings[0].greedy and walk.state != ROOT:
            for choice in range(experience.choice_start[walk.state], experience.choice_start[walk.state + 1]):
                explorer.favour[choice] = 0
            # A vector that several actions share counts for each; else the first one found would draw every step.
            for index in range(gather_front(sets, experience, walk.state, KEEP_EQUALS)):
                explorer.favour[sets.vectors[sets.front[index]].choice] += 1
    if sets.status[0].overflow or not has_room_for_update(sets):
        return PAUSE
    return decide(explorer, experience)


@kernel
def _simulate(
    simulator: Simulator, senses: Senses, experience: Experience, explorer: Explorer, sets: Sets, discount: float
) -> int:
    return drive(_respond, simulator, senses, (experience, explorer, sets, discount))


AGENT = Agent(kernel(_respond), _simulate)


def recover_policies(sets: Sets, experience: Experience, discount: float) -> tuple[Controllers, Floats]:
    """One node per vector of each NDU(s), linked by its stamps. Returns the estimates too, and changes nothing."""
    sets = compacted(sets)
    states = int(experience.states.size[0])
    node_start, rows = np.zeros(states + 1, np.int64), np.zeros(sets.status[0].rows, np.int64)
    _list_fronts(sets, experience, node_start, rows)
    rows = rows[: node_start[-1]]
    choice = sets.vectors["choice"][rows]
    outcome_start, by_choice = outcomes_by_choice(experience)
    roots = np.arange(node_start[ROOT + 1])

    link_start, places = gather_runs(outcome_start, choice)
    source, outcome = owners(link_start), by_choice[places]
    target = experience.outcomes["target"][outcome].astype(np.int64)
    has_nodes = np.diff(node_start) > 0
    source, outcome, target = (column[has_nodes[target]] for column in (source, outcome, target))
    link_node = np.zeros(len(source), np.int64)
    _follow_stamps(sets, experience, discount, node_start, rows, _Links(source, outcome, link_node))

    action, estimates = experience.choices["action"][choice].astype(np.int64), sets.value[rows[roots]]
    if experience.choices[START].fan == 1:
        # With one start, the paper's policies are the vectors of its front. Each gets a root node of its own.
        start = experience.outcomes[0].target
        firsts = np.arange(node_start[start], node_start[start + 1])
        roots, estimates = len(rows) + np.arange(len(firsts)), sets.value[rows[firsts]]
        source, link_node = np.append(source, roots), np.append(link_node, firsts)
        target = np.append(target, np.full(len(firsts), start))
        action = np.append(action, np.zeros(len(roots), np.int64))

    known = has_nodes & live_states(experience)
    best, trade_off = _trade_offs(sets.value[rows], node_start, estimates)
    lost = len(action) + np.arange(len(best))  # per trade-off, the node for unknown states
    controllers = Controllers(
        observations=observations(experience, known),
        fallback=np.column_stack([best[:, known[has_nodes]], lost]),
        action=np.append(action, np.full(len(lost), FIRST_OFFERED)),
        trade_off=np.concatenate([trade_off, np.zeros(len(action) - len(rows), np.int64), np.arange(len(lost))]),
        link_start=offsets(np.bincount(source, minlength=len(action) + len(lost))),
        link_state=offsets(known)[target],
        link_node=link_node,
        roots=roots,
    )
    return controllers, estimates


def _trade_offs(values: Floats, node_start: Ints, front: Floats) -> tuple[Ints, Ints]:
    """For each of some weights, the best node of each state that has any; and the weights that suit each node best."""
    objectives, runs = values.shape[1], np.unique(node_start)
    units = spread_of(front, np.abs(front)) if len(front) else 1.0
    state, least, best = owners(runs), np.full(len(values), np.inf), []
    trade_off = np.zeros(len(values), np.int64)
    for number, weights in enumerate(spread_weights(PER_OBJECTIVE * objectives, objectives) / units):
        scores = values @ weights
        best.append(np.lexsort((-scores, state))[runs[:-1]])
        loss = scores[best[-1]][state] - scores
        trade_off[loss < least], least = number, np.minimum(loss, least)
    return np.array(best), trade_off


@kernel
def _list_fronts(sets: Sets, experience: Experience, node_start: Ints, rows: Ints) -> None:
    for state in range(len(node_start) - 1):
        count = gather_front(sets, experience, state, MERGE)
        for index in range(count):
            rows[node_start[state] + index] = sets.front[index]
        node_start[state + 1] = node_start[state] + count


@kernel
def _follow_stamps(
    sets: Sets, experience: Experience, discount: float, node_start: Ints, rows: Ints, links: _Links
) -> None:
    """Link to the vector with the matching stamp. Where there is none, link to the one that fits the value best."""
    source, outcome, link_node = links
    for link in range(len(source)):
        row, columns = rows[source[link]], sets.columns[outcome[link]]
        stamp, target = sets.back[row, columns.back], experience.outcomes[outcome[link]].target
        scale = 1.0 if sets.vectors[row].choice == START else discount
        link_node[link], least = NO_NODE, np.inf
        for node in range(node_start[target], node_start[target + 1]):
            if stamp != NO_STAMP and sets.forward[rows[node], columns.forward] == stamp:
                link_node[link] = node
                break
            distance = 0.0
            for objective in range(sets.value.shape[1]):
                backed_up = experience.reward[outcome[link], objective] + scale * sets.value[rows[node], objective]
                distance += abs(backed_up - sets.value[row, objective])
            if distance < least:
                link_node[link], least = node, distance
