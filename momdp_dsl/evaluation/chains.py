"""Following a policy through a model, to find the pairs of memory and state that it can reach."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Ints, gather_runs, offsets, owners
from momdp_dsl.kernels.rows import add_rows, find_rows, new_table, with_room
from momdp_dsl.model.model import END, Model
from momdp_dsl.policies.controller import NO_NODE, ControllerPolicy, follow_all


class Walk(NamedTuple):
    """Pairs are numbered breadth first. END stands for an ending."""

    starts: Ints  # the pair of each start
    state: Ints  # per pair
    action: Ints  # per pair: the one that runs
    successor_start: Ints  # pairs + 1
    successor: Ints  # per outcome of a pair's action: the next pair
    outcome: Ints  # and its number in the model


def walk(
    model: Model, memory: int, remember: Callable[[Ints, Ints], Ints], choose: Callable[[Ints, Ints, Bools], Ints]
) -> Walk:
    """`remember` gives the next memories from memories and next states; `choose` also sees the offered actions."""
    pairs = new_table(2)

    def arrive(memories: Ints, targets: np.ndarray) -> Ints:
        nonlocal pairs
        numbers, live = np.full(len(targets), END), targets != END
        pairs, states = with_room(pairs, len(targets)), targets[live].astype(np.int64)
        numbers[live] = add_rows(pairs, np.column_stack([remember(memories[live], states), states]))
        return numbers

    starts, done = arrive(np.full(len(model.start_target), memory), model.start_target), 0
    layers = [(np.zeros(0, np.int64),) * 4]
    while done < pairs.size[0]:
        memories, states = pairs.rows[done : pairs.size[0]].T
        done += len(states)
        first, choices = gather_runs(model.choice_start, states)
        owner, masks = owners(first), np.zeros((len(states), len(model.program.actions)), np.bool_)
        masks[owner, model.action[choices]] = True
        wanted = model.action[choices] == choose(memories, states, masks)[owner]
        taken = model.choice_start[states]
        taken[owner[wanted]] = choices[wanted]
        first, outcomes = gather_runs(model.outcome_start, taken)
        following = arrive(memories[owners(first)], model.target[outcomes])
        layers.append((model.action[taken], np.diff(first), following, outcomes))
    action, sizes, successor, outcome = map(np.concatenate, zip(*layers, strict=True))
    return Walk(starts, pairs.rows[:done, 1], action, offsets(sizes), successor, outcome)


def walk_controller(model: Model, policy: ControllerPolicy) -> Walk:
    controllers = policy.controllers
    known = find_rows(controllers.known, model.observations)
    return walk(
        model,
        int(controllers.roots[policy.index]),
        lambda nodes, states: follow_all(controllers.tables, nodes, known[states]),
        lambda nodes, states, masks: np.where(nodes == NO_NODE, 0, controllers.action[nodes]),
    )


def joined(walks: list[Walk]) -> Walk:
    """Walks through one model as one, with each one's pairs numbered after those before it."""
    parts, first = [], 0
    for each in walks:
        starts, successor = (np.where(pairs == END, END, pairs + first) for pairs in (each.starts, each.successor))
        parts.append((starts, each.state, each.action, np.diff(each.successor_start), successor, each.outcome))
        first += len(each.state)
    starts, state, action, sizes, successor, outcome = map(np.concatenate, zip(*parts, strict=True))
    return Walk(starts, state, action, offsets(sizes), successor, outcome)
