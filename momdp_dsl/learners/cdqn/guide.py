"""The network as a kernel runs it, one situation at a time, so that acting needs no Python."""

import math
from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.kernels.jit import inline, inner
from momdp_dsl.learners.cdqn.network import Network, Weights
from momdp_dsl.learners.features import Singles, add_product, encode
from momdp_dsl.learners.scores import Scoring, score_atoms, with_own_memory

_LEAST_LOGIT = -20.0  # below the greatest; an atom with less is not worth its exponential


class Guide(NamedTuple):
    """The network, and room for it to value one situation."""

    knots: Floats
    starts: Ints
    weights: Weights  # with `outputs` transposed
    scoring: Scoring
    features: Singles
    first: Singles
    gated: Singles
    second: Singles
    logits: Singles
    scores: Floats
    values: Floats


def new_guide(network: Network) -> Guide:
    weights, (atoms, width) = network.weights, network.weights.outputs.shape
    return Guide(
        *network.encoder,
        weights._replace(outputs=np.ascontiguousarray(weights.outputs.T)),
        with_own_memory(network.scorer.scoring),
        np.zeros((1, network.encoder.size), np.float32),
        np.zeros(width, np.float32),
        np.zeros(width, np.float32),
        np.zeros(width, np.float32),
        np.zeros(atoms, np.float32),
        np.zeros(atoms),
        np.zeros(len(weights.action_gates)),
    )


@inner
def value_actions(guide: Guide, situation: Floats, mask: Bools, discount: float) -> None:
    """`Network.values` for one row, into `guide.values`."""
    weights, logits, objectives = guide.weights, guide.logits, len(guide.scoring.signs)
    score_atoms(guide.scoring, situation[0, -objectives:], discount ** situation[0, -objectives - 1], guide.scores)
    for index in range(guide.features.shape[1]):
        guide.features[0, index] = 0.0
    encode(guide.knots, guide.starts, situation, guide.features)
    _layer(guide.features[0], weights.inputs, weights.input_bias, guide.first)
    for action in range(len(mask)):
        if not mask[action]:
            continue
        for unit in range(len(guide.first)):
            guide.gated[unit] = max(guide.first[unit], np.float32(0)) * weights.action_gates[action, unit]
        _layer(guide.gated, weights.hidden, weights.action_biases[action], guide.second)
        for unit in range(len(guide.second)):
            guide.second[unit] = max(guide.second[unit], np.float32(0))
        _layer(guide.second, weights.outputs, weights.output_bias, logits)
        top, total, value = logits[0], 0.0, 0.0
        for logit in logits:
            top = max(top, logit)
        for atom in range(len(logits)):
            if logits[atom] > top + _LEAST_LOGIT:
                odds = math.exp(logits[atom] - top)
                total += odds
                value += odds * (guide.scores[atom] - guide.scores[0])
        guide.values[action] = guide.scores[0] + value / total


@inline
def _layer(inputs: Singles, matrix: Singles, bias: Singles, outputs: Singles) -> None:
    for column in range(len(outputs)):
        outputs[column] = bias[column]
    add_product(inputs, matrix, outputs)
