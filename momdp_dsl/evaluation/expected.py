"""The expected return of controllers: the chain of (node, state) pairs that they can reach, solved exactly."""

from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints, SmallInts, gather_runs, grown, offsets
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.kernels.rows import RowTable, add_row, add_rows, find_rows, new_table, with_room
from momdp_dsl.model.model import END, Model
from momdp_dsl.planning.chains import Chain, chain_values
from momdp_dsl.policies.controller import NO_NODE, Controllers, LinkTables, follow

BEFORE_START = -1


class Choices(NamedTuple):
    """The model's choices, and one more that leads to the start states."""

    choice_start: Ints
    action: SmallInts
    outcome_start: Ints
    target: SmallInts


def expected_returns(model: Model, controllers: Controllers, roots: Ints | None = None) -> Floats:
    """One row per root, every objective maximised. With discount 1, the row of a policy that may never end is NaN."""
    roots = controllers.roots if roots is None else roots
    known_state = find_rows(controllers.known, model.observations)
    outcome_start = np.append(model.outcome_start, len(model.target) + len(model.start_target))
    choices = Choices(model.choice_start, model.action, outcome_start, np.append(model.target, model.start_target))

    pairs = new_table(2, len(roots))
    starts = add_rows(pairs, np.column_stack([roots, np.full(len(roots), BEFORE_START)]))
    widest = int(np.diff(outcome_start).max())
    taken, successor, done = np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(2, np.int64)
    while done[0] < pairs.size[0]:
        pairs = with_room(pairs, widest + 1024)
        taken, successor = grown(taken, len(pairs.rows)), grown(successor, int(done[1]) + widest + 4096)
        _explore(choices, controllers.tables, known_state, pairs, taken, successor, done, np.empty(2, np.int64))

    pair_start, outcomes = gather_runs(outcome_start, taken[: done[0]])
    successor = successor[: done[1]]
    goes_on, is_step = successor != END, outcomes < len(model.target)
    probability = np.append(model.probability, model.start_probability)[outcomes]
    reward = np.zeros((len(outcomes), len(model.program.objectives)))
    reward[is_step] = probability[is_step, None] * model.rewards_of(outcomes[is_step])
    weight = np.where(is_step, model.program.discount, 1.0) * probability
    edge_start = offsets(goes_on)[pair_start]
    may_stop = np.logical_or.reduceat(~goes_on, pair_start[:-1]) | (model.program.discount < 1)
    mean_reward = np.add.reduceat(reward, pair_start[:-1])
    chain = Chain(edge_start[:-1], edge_start[1:], successor[goes_on], weight[goes_on], mean_reward, may_stop)
    return chain_values(chain)[0][starts]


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
        choice = len(choices.action)
        if state != BEFORE_START:
            choice = choices.choice_start[state]
            for offered in range(choice, choices.choice_start[state + 1]):
                if node != NO_NODE and choices.action[offered] == tables.action[node]:
                    choice = offered
        first, last = choices.outcome_start[choice], choices.outcome_start[choice + 1]
        if pairs.size[0] + last - first > len(pairs.rows) or done[1] + last - first > len(successor):
            return
        for outcome in range(first, last):
            pair[1] = choices.target[outcome]
            if pair[1] == END:
                successor[done[1]] = END
            else:
                pair[0] = follow(tables, node, known_state[pair[1]])
                successor[done[1]] = add_row(pairs, pair)
            done[1] += 1
        taken[done[0]] = choice
        done[0] += 1
