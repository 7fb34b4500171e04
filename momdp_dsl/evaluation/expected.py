"""The expected return of controllers: the chain of (node, state) pairs that they can reach, solved with a proof."""

from typing import NamedTuple

import numpy as np

from momdp_dsl.base import limits
from momdp_dsl.kernels.arrays import Floats, Ints, SmallInts, gather_runs, grown, offsets
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.kernels.rows import RowTable, add_row, add_rows, find_rows, new_table, with_room
from momdp_dsl.model.model import END, Model
from momdp_dsl.planning.bellman import bellman_of
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.components import strong_components
from momdp_dsl.planning.ending import Routes
from momdp_dsl.planning.graph import Graph, Outcomes, graph_of, start_outcomes, state_edges, with_states
from momdp_dsl.planning.values import proved_values
from momdp_dsl.policies.controller import NO_NODE, Controllers, LinkTables, follow

BEFORE_START = -1


class Choices(NamedTuple):
    choice_start: Ints
    action: SmallInts
    outcome_start: Ints
    target: SmallInts
    start_target: SmallInts


def expected_returns(model: Model, controllers: Controllers, roots: Ints | None = None) -> Floats:
    """One row per root, every objective maximised, each number proved to a share of 1e-10 of its size.

    With discount 1, the row of a policy that may never end is NaN. One that cannot be proved is infinite.
    """
    chain, starts = _chain_of(model, controllers, controllers.roots if roots is None else roots)
    ends = np.ones(len(chain.action), np.bool_)
    if not chain.stop[starts.max(initial=-1) + 1 :].all():
        Routes(chain).trimmed(chain.may_stop, ends)
        chain = with_states(chain, ends)
    found = np.full((len(starts), len(model.program.objectives)), np.nan)
    if len(sources := offsets(ends)[starts[ends[starts]]]):
        components = strong_components(*state_edges(chain), chain.target)
        bellman, budget = bellman_of(chain, components, np.unique(sources)), Budget(limits.machine_memory() // 2)
        found[ends[starts]] = proved_values(bellman, chain.reward, budget).values[sources]
    return found


def _chain_of(model: Model, controllers: Controllers, roots: Ints) -> tuple[Graph, Ints]:
    """A graph with one choice for each (node, state) pair, and each root's pair. Those come first."""
    known_state = find_rows(controllers.known, model.observations)
    choices = Choices(model.choice_start, model.action, model.outcome_start, model.target, model.start_target)
    pairs = new_table(2, len(roots))
    starts = add_rows(pairs, np.column_stack([roots, np.full(len(roots), BEFORE_START)]))
    sources, widest = int(pairs.size[0]), int(np.diff(model.outcome_start).max(initial=len(model.start_target)))
    taken, successor, done = np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(2, np.int64)
    while done[0] < pairs.size[0]:
        pairs = with_room(pairs, widest + 1024)
        taken, successor = grown(taken, len(pairs.rows)), grown(successor, int(done[1]) + widest + 4096)
        _explore(choices, controllers.tables, known_state, pairs, taken, successor, done, np.empty(2, np.int64))

    taken, first_step = taken[sources : done[0]], sources * len(model.start_target)
    draws = np.arange(sources + 1) * len(model.start_target), successor, np.tile(model.start_probability, sources)
    outcome_start, outcomes = gather_runs(model.outcome_start, taken)
    reward_start, rows = gather_runs(model.reward_start, taken)
    rewards = reward_start, model.reward_rows[rows], model.program.discount
    steps = Outcomes(outcome_start, successor[first_step:], model.probability[outcomes], *rewards)
    parts = [start_outcomes(*draws, len(model.program.objectives)), steps]
    return graph_of(np.arange(done[0] + 1), np.zeros(done[0], np.int32), parts), starts


@kernel
def _explore(
    choices: Choices,
    tables: LinkTables,
    known_state: Ints,
    pairs: RowTable,
    taken: Ints,
    successor: SmallInts,
    done: Ints,
    pair: Ints,
) -> None:
    """Note each pair's choice and each of its outcomes' pair, until all are done or room runs out."""
    while done[0] < pairs.size[0]:
        node, state = pairs.rows[done[0], 0], pairs.rows[done[0], 1]
        choice, targets = BEFORE_START, choices.start_target
        if state != BEFORE_START:
            choice = choices.choice_start[state]
            for offered in range(choice, choices.choice_start[state + 1]):
                if node != NO_NODE and choices.action[offered] == tables.action[node]:
                    choice = offered
            targets = choices.target[choices.outcome_start[choice] : choices.outcome_start[choice + 1]]
        if pairs.size[0] + len(targets) > len(pairs.rows) or done[1] + len(targets) > len(successor):
            return
        for target in targets:
            if target == END:
                successor[done[1]] = END
            else:
                pair[0], pair[1] = follow(tables, node, known_state[target]), target
                successor[done[1]] = add_row(pairs, pair)
            done[1] += 1
        taken[done[0]] = choice
        done[0] += 1
