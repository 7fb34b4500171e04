"""The network: for a situation and an action, a categorical distribution over the atoms.

Actions share every layer, and enter as a gate and a bias of the second. So what one action teaches about a situation
serves the others, and an action that is not offered costs nothing.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats
from momdp_dsl.learners.cdqn.supports import nearest_atoms
from momdp_dsl.learners.features import Encoder, carried_inputs, steps_and_accrued
from momdp_dsl.learners.scores import Scorer

_NEWCOMER_LOGIT = -3.0  # a new atom was rare so far, so it starts well below the one it is copied from
_ONE_THREAD_WORK = 1 << 18  # multiplications


class Weights(NamedTuple):
    """NumPy arrays, or torch tensors while they are trained."""

    inputs: Any  # features x width
    input_bias: Any
    action_gates: Any  # actions x width
    hidden: Any  # width x width
    action_biases: Any  # actions x width
    outputs: Any  # atoms x width
    output_bias: Any


def logits(weights: Weights, features: Any, rows: Any, actions: Any) -> Any:
    """One row of logits for each pair of a row of `features` and an action. Runs on arrays and on tensors."""
    first = take(_relu(_layer(features, weights.inputs, weights.input_bias)), rows)
    gated, biases = first * take(weights.action_gates, actions), take(weights.action_biases, actions)
    return _layer(_relu(_layer(gated, weights.hidden, biases)), weights.outputs.T, weights.output_bias)


def take(matrix: Any, rows: Any) -> Any:
    """`matrix[rows]`, which torch does several times faster by another name."""
    return matrix[rows] if isinstance(matrix, np.ndarray) or isinstance(rows, slice) else matrix.index_select(0, rows)


def _layer(rows: Any, matrix: Any, bias: Any) -> Any:
    return _times(rows, matrix) + bias if isinstance(rows, np.ndarray) else bias.addmm(rows, matrix)


def _times(rows: Any, matrix: Any) -> Any:
    """In blocks too small for OpenBLAS to share among threads, which stall on a busy machine."""
    block = max(16, _ONE_THREAD_WORK // (matrix.shape[0] * matrix.shape[1]))
    if len(rows) <= block:
        return rows @ matrix
    blocks = np.pad(rows, ((0, -len(rows) % block), (0, 0))).reshape(-1, block, rows.shape[1])
    return (blocks @ np.ascontiguousarray(matrix)).reshape(-1, matrix.shape[1])[: len(rows)]


def _relu(values: Any) -> Any:
    return np.maximum(values, 0) if isinstance(values, np.ndarray) else values.relu_()


def new_weights(
    encoder: Encoder, actions: int, shares: np.ndarray, width: int, gate_noise: float, random: np.random.Generator
) -> Weights:
    """Every action starts with the same distribution: the atoms' `shares`, which need not add up to 1."""
    weights = Weights(
        inputs=random.normal(0, 0.5 * encoder.columns**-0.5, (encoder.size, width)),
        input_bias=np.zeros(width),
        action_gates=random.normal(1, gate_noise, (actions, width)),
        hidden=random.normal(0, width**-0.5, (width, width)),
        action_biases=np.zeros((actions, width)),
        outputs=np.zeros((len(shares), width)),
        output_bias=np.log(shares),
    )
    return Weights(*(part.astype(np.float32) for part in weights))


@dataclass(frozen=True, eq=False)
class Network:
    """All that it takes to value actions, in NumPy."""

    encoder: Encoder
    weights: Weights
    atoms: Floats
    scorer: Scorer
    discount: float

    def distributions(self, situations: Floats, rows: np.ndarray, actions: np.ndarray) -> Floats:
        """The probability of each atom, for each pair of a row of `situations` and an action."""
        raw = logits(self.weights, self.encoder(situations), rows, actions)
        odds = np.exp(raw - raw.max(axis=1, keepdims=True), dtype=np.float64)
        return odds / odds.sum(axis=1, keepdims=True)

    def scores(self, situations: Floats) -> Floats:
        steps, accrued = steps_and_accrued(situations, self.atoms.shape[1])
        return self.scorer(accrued, self.discount**steps)

    def values(self, situations: Floats, masks: Bools) -> Floats:
        """Situations x actions: each atom's score weighted by its probability; -inf where an action is not offered."""
        rows, actions = masks.nonzero()
        values = np.full(masks.shape, -np.inf)
        values[rows, actions] = np.vecdot(self.distributions(situations, rows, actions), self.scores(situations)[rows])
        return values

    def carried_to(self, encoder: Encoder, atoms: Floats, scorer: Scorer) -> "Network":
        """Nearly the same function, with other inputs and atoms."""
        weights = self.weights
        if encoder is not self.encoder:
            weights = weights._replace(inputs=carried_inputs(weights.inputs, self.encoder, encoder))
        if atoms is not self.atoms:
            sources, distances = nearest_atoms(atoms, self.atoms)
            closest = np.full(len(self.atoms), np.inf)
            np.minimum.at(closest, sources, distances)
            bias = weights.output_bias[sources] + np.float32(_NEWCOMER_LOGIT) * (distances > closest[sources])
            weights = weights._replace(outputs=weights.outputs[sources], output_bias=bias)
        return replace(self, encoder=encoder, weights=weights, atoms=atoms, scorer=scorer)
