"""Backward induction over the layers, and the forward pass that follows its choices.

Both go through a step's arcs by target, with that target's block spread out by amount.
"""

from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints, SmallInts
from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.model.model import END
from momdp_dsl.solvers.esr.amounts import Amounts, plus
from momdp_dsl.solvers.esr.layers import Dynamics, Nodes, Step


class Masses(NamedTuple):
    """Flags beside the probabilities, because those of long episodes underflow."""

    probability: Floats
    is_reached: Bools


@inline
def _enter(later: Nodes, block: int, target: int, node_of: SmallInts) -> int:
    """Move on to the target's block if that is the next one, and note the node of each of its amounts."""
    if target == END or (block >= 0 and later.states[block] == target):
        return block
    for node in range(np.uint64(later.start[block + 1]), np.uint64(later.start[block + 2])):
        node_of[np.uint32(later.accrued[node])] = node
    return block + 1


@kernel
def weigh_choices(
    model: Dynamics,
    amounts: Amounts,
    step: Step,
    later_value: Floats,
    utility: Floats,
    node_of: SmallInts,
    worth_start: Ints,
    worth: Floats,
) -> None:
    """Add up what each choice is worth at each node. From a block's `worth_start`, each choice has a run of them."""
    nodes, arcs, entered = step.nodes, step.arcs, -1
    for arc in range(len(arcs.block)):
        block, outcome = arcs.block[arc], arcs.outcome[arc]
        target, reward, probability = model.target[outcome], model.reward[outcome], model.probability[outcome]
        entered = _enter(step.later, entered, target, node_of)
        sources = nodes.accrued[nodes.start[block] : nodes.start[block + 1]]
        place = model.choice[outcome] - model.choice_start[nodes.states[block]]
        sums = worth[worth_start[block] + place * len(sources) :]
        for node in range(len(sources)):
            amount = np.uint32(plus(amounts, sources[node], reward, step.weight))
            sums[node] += probability * (utility[amount] if target == END else later_value[np.uint32(node_of[amount])])


@kernel
def choose_best(choice_start: Ints, nodes: Nodes, worth: Floats, value: Floats, best: SmallInts) -> None:
    """Each node's value and best choice. The first of equal choices wins."""
    done = 0
    for block in range(len(nodes.states)):
        size, first_choice = nodes.start[block + 1] - nodes.start[block], choice_start[nodes.states[block]]
        values, choices = value[nodes.start[block] :], best[nodes.start[block] :]
        for choice in range(first_choice, choice_start[nodes.states[block] + 1]):
            sums = worth[done:]
            for node in range(size):
                is_better = (choice == first_choice) | (sums[node] > values[node])
                values[node] = sums[node] if is_better else values[node]
                choices[node] = choice if is_better else choices[node]
            done += size


@kernel
def follow_best(
    model: Dynamics,
    amounts: Amounts,
    step: Step,
    best: SmallInts,
    probability: Floats,
    node_of: SmallInts,
    later: Masses,
    ended: Masses,
) -> None:
    """`step.nodes` are just those that are reached."""
    nodes, arcs, entered = step.nodes, step.arcs, -1
    for arc in range(len(arcs.block)):
        block, outcome = arcs.block[arc], arcs.outcome[arc]
        target, reward, choice = model.target[outcome], model.reward[outcome], model.choice[outcome]
        entered = _enter(step.later, entered, target, node_of)
        ahead, chance = ended if target == END else later, model.probability[outcome]
        for node in range(np.uint64(nodes.start[block]), np.uint64(nodes.start[block + 1])):
            if best[node] == choice:
                amount = np.uint32(plus(amounts, nodes.accrued[node], reward, step.weight))
                successor = amount if target == END else np.uint32(node_of[amount])
                ahead.probability[successor] += probability[node] * chance
                ahead.is_reached[successor] = True
