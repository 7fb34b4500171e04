"""Backward induction over the layers, and the forward pass that follows its choices."""

from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints, SmallInts
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.model.model import END
from momdp_dsl.solvers.esr.layers import Layer


class Dynamics(NamedTuple):
    choice_start: Ints
    action: SmallInts
    outcome_start: Ints
    target: SmallInts
    probability: Floats


class Masses(NamedTuple):
    """Flags beside the probabilities, because those of long episodes underflow."""

    probability: Floats
    is_reached: Bools


@kernel
def choose_best(
    model: Dynamics, layer: Layer, later: Floats, utility: Floats, value: Floats, best: SmallInts, worth: Floats
) -> None:
    """Each node's value and best choice, from the next layer's values. The first of equal choices wins."""
    for block in range(len(layer.states)):
        first_node, size = layer.node_start[block], layer.node_start[block + 1] - layer.node_start[block]
        first_choice = model.choice_start[layer.states[block]]
        first_arc = layer.arc_start[block] - model.outcome_start[first_choice]
        values, choices = value[first_node:], best[first_node:]
        for choice in range(first_choice, model.choice_start[layer.states[block] + 1]):
            for node in range(size):
                worth[node] = 0.0
            for outcome in range(model.outcome_start[choice], model.outcome_start[choice + 1]):
                ahead, probability = utility if model.target[outcome] == END else later, model.probability[outcome]
                successors = layer.successor[layer.successor_start[first_arc + outcome] :]
                for node in range(size):
                    worth[node] += probability * ahead[np.uint32(successors[node])]
            for node in range(size):
                is_better = (choice == first_choice) | (worth[node] > values[node])
                values[node] = worth[node] if is_better else values[node]
                choices[node] = choice if is_better else choices[node]


@kernel
def follow_best(model: Dynamics, layer: Layer, best: SmallInts, now: Masses, later: Masses, ended: Masses) -> None:
    for block in range(len(layer.states)):
        first_arc = layer.arc_start[block] - model.outcome_start[model.choice_start[layer.states[block]]]
        for node in range(layer.node_start[block], layer.node_start[block + 1]):
            if not now.is_reached[node]:
                continue
            for outcome in range(model.outcome_start[best[node]], model.outcome_start[best[node] + 1]):
                ahead = ended if model.target[outcome] == END else later
                successor = layer.successor[layer.successor_start[first_arc + outcome] + node - layer.node_start[block]]
                ahead.probability[successor] += now.probability[node] * model.probability[outcome]
                ahead.is_reached[successor] = True
