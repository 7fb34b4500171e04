"""A network with one hidden layer, its gradient by hand, and Adam. The actor and the critic are each one of these."""

import math
from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.learners.features import Encoder, Singles, add_product

_MEAN_DECAY, _SQUARE_DECAY, _EPSILON = 0.9, 0.999, 1e-8  # Adam's usual ones
_VANISHED = 1e-30  # smaller moments would soon be subnormal, which is slow
_LEAST_LOGIT = -40.0  # logits are kept within this of the greatest, so that probabilities are not subnormal


class Layers(NamedTuple):
    inputs: Singles  # features x width; the features of a column add up to 1, so they need no bias
    outputs: Singles  # (width + 1) x outputs; the last row is the bias


def new_layers(encoder: Encoder, width: int, outputs: int, random: np.random.Generator) -> Layers:
    """Its logits are all 0."""
    inputs = random.normal(0, encoder.columns**-0.5, (encoder.size, width))
    return Layers(inputs.astype(np.float32), np.zeros((width + 1, outputs), np.float32))


def forward(layers: Layers, features: Singles) -> tuple[Singles, Singles]:
    """The hidden units and the logits of each row. No row's answer depends on the others, even by rounding."""
    hidden, logits = (np.empty((len(features), size), features.dtype) for size in layers.outputs.shape)
    propagate(layers.inputs, layers.outputs, features, hidden, logits)
    return hidden, logits


def backward(layers: Layers, features: Singles, hidden: Singles, slopes: np.ndarray) -> Layers:
    """The gradient of a sum over the rows, from its `slopes` with respect to the logits."""
    slopes = slopes.astype(features.dtype)
    inner = _times(slopes, layers.outputs[:-1].T) * (1 - hidden[:, :-1] ** 2)
    return Layers(_times(features.T, inner), _times(hidden.T, slopes))


def log_softmax(logits: Singles) -> Singles:
    shifted = np.maximum(logits - logits.max(axis=1, keepdims=True), _LEAST_LOGIT)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


class Adam:
    """Climbs a gradient, changing the layers in place."""

    def __init__(self, layers: Layers) -> None:
        self.layers, self._updates = layers, 0
        self._moments = [np.zeros((2, part.size), np.float32) for part in layers]

    def climb(self, gradient: Layers, learning_rate: float) -> None:
        self._updates += 1
        rate = learning_rate * math.sqrt(1 - _SQUARE_DECAY**self._updates) / (1 - _MEAN_DECAY**self._updates)
        for part, slopes, (means, squares) in zip(self.layers, gradient, self._moments, strict=True):
            _climb(part.reshape(-1), slopes.reshape(-1), means, squares, rate)


@kernel
def _climb(weights: Singles, slopes: Singles, means: Singles, squares: Singles, rate: float) -> None:
    for index in range(len(weights)):
        mean = _MEAN_DECAY * means[index] + (1 - _MEAN_DECAY) * slopes[index]
        square = _SQUARE_DECAY * squares[index] + (1 - _SQUARE_DECAY) * slopes[index] * slopes[index]
        means[index] = mean if abs(mean) > _VANISHED else 0.0
        squares[index] = square if square > _VANISHED else 0.0
        weights[index] += np.float32(rate) * means[index] / (np.sqrt(squares[index]) + np.float32(_EPSILON))


@kernel
def propagate(inputs: Singles, outputs: Singles, features: Singles, hidden: Singles, logits: Singles) -> None:
    width = inputs.shape[1]
    for row in range(len(features)):
        _row_times(features[row], inputs, hidden[row])
        for unit in range(width):
            hidden[row, unit] = math.tanh(hidden[row, unit])
        hidden[row, width] = 1.0
        _row_times(hidden[row], outputs, logits[row])


def _times(left: Singles, right: Singles) -> Singles:
    """Not by BLAS: most features are 0, and its threads stall on a busy machine."""
    product = np.empty((len(left), right.shape[1]), right.dtype)
    _multiply(np.ascontiguousarray(left), np.ascontiguousarray(right), product)
    return product


@kernel
def _multiply(left: Singles, right: Singles, product: Singles) -> None:
    for row in range(len(left)):
        _row_times(left[row], right, product[row])


@inline
def _row_times(row: Singles, matrix: Singles, product: Singles) -> None:
    for column in range(matrix.shape[1]):
        product[column] = 0.0
    add_product(row, matrix, product)
