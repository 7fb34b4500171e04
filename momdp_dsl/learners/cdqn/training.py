"""Temporal-difference updates, as in Double DQN and C51. The only module that imports torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.kernels.arrays import Bools, Ints, owners
from momdp_dsl.learners.cdqn.batches import Batch
from momdp_dsl.learners.cdqn.network import Network, Weights, logits, take
from momdp_dsl.learners.cdqn.tempers import Temper
from momdp_dsl.learners.features import Singles

_TARGET_RATE = 0.1  # how far the target network moves towards the online one in each update
_LENGTH_RATE = 0.05  # of the running mean of each loss term's gradient's length
_TINY = 1e-12
_MOMENTUM, _SQUARES_MOMENTUM = 0.9, 0.99
_WARM_UP = 20  # updates, over which a new optimiser's step size rises
_EVERY_ROW = slice(None)


def check_device(device: str) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise MomdpError("torch finds no CUDA device", "use --device cpu, or install a build of torch with CUDA")


@contextmanager
def session() -> Iterator[None]:
    """One thread, which suits small matrices and makes sums repeatable. The caller's settings come back afterwards."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)


class Trainer:
    """The online and target networks, and Adam's state. Each is one flat tensor, since calls cost more than sums."""

    def __init__(self, network: Network, device: str) -> None:
        self._network, self._device = network, torch.device(device)
        self._online = self._tensor(np.concatenate([part.ravel() for part in network.weights]))
        self._target = self._online.clone()
        self._online_weights, self._target_weights = self._unflatten(self._online), self._unflatten(self._target)
        self._trained_weights = Weights(*(part.detach().requires_grad_() for part in self._online_weights))
        self._mean, self._squares, self._updates = torch.zeros_like(self._online), torch.zeros_like(self._online), 0
        self._lengths = self._online.new_zeros(3)  # of the gradients of the loss's terms

    def network(self) -> Network:
        """A copy of the online network."""
        return replace(self._network, weights=Weights(*(part.cpu().numpy().copy() for part in self._online_weights)))

    def greedy(self, features: Singles, scores: Singles, masks: Bools) -> tuple[Ints, Singles]:
        """The online network picks each row's best offered action; the target network says what follows it."""
        inputs, (rows, actions) = self._tensor(features), map(self._tensor, np.nonzero(masks))
        candidates = logits(self._online_weights, inputs, rows, actions).softmax(dim=1)
        values = inputs.new_full(masks.shape, -torch.inf)
        values[rows, actions] = candidates.mul_(take(self._tensor(scores), rows)).sum(dim=1)
        best = values.argmax(dim=1)
        following = logits(self._target_weights, inputs, _EVERY_ROW, best).softmax(dim=1)
        return best.cpu().numpy(), following.cpu().numpy()

    def update(self, batch: Batch, learning_rate: float, temper: Temper) -> None:
        rows, actions = self._tensor(owners(batch.starts)), self._tensor(batch.actions)
        raw = logits(self._trained_weights, self._tensor(batch.features), rows, actions)
        slopes = self._slopes(raw.detach().softmax(dim=1), batch, rows, temper)
        gradient = torch.cat([part.ravel() for part in torch.autograd.grad(raw, self._trained_weights, slopes)])
        self._adam(gradient, learning_rate)
        self._target.lerp_(self._online, _TARGET_RATE)

    def _slopes(self, predicted: Tensor, batch: Batch, rows: Tensor, temper: Temper) -> Tensor:
        """The gradient, with respect to the logits, of the cross-entropy and the squared errors of values and of gaps.

        A gap is an action's value less the mean over its situation's targets. It is what decides, and often tiny.
        """
        scores, sizes = take(self._tensor(batch.scores), rows), self._tensor(np.diff(batch.starts))
        values = (predicted * scores).sum(dim=1)
        levers = scores.sub_(values[:, None]).mul_(predicted)  # each value's gradient
        errors = values - self._tensor(batch.worths)
        gap_errors = errors - (errors.new_zeros(len(sizes)).index_add_(0, rows, errors) / sizes)[rows]
        pulls, leverages = torch.stack([errors, gap_errors]), levers.norm(dim=1)
        if temper.by_leverage:
            pulls /= (leverages + leverages.median()).square().clamp(min=_TINY)

        slopes = predicted - self._tensor(batch.distributions)
        self._lengths.lerp_(torch.cat([slopes.norm()[None], (pulls * leverages).norm(dim=1)]), _LENGTH_RATE)
        value_weight, gap_weight = self._lengths[0] / (self._lengths[1:] + _TINY)
        pull = temper.value_pull * value_weight * pulls[0] + temper.gap_pull * gap_weight * pulls[1]
        return slopes.addcmul_(levers, pull[:, None])

    def _adam(self, gradient: Tensor, learning_rate: float) -> None:
        """torch.optim would take longer to import than a small run takes."""
        self._updates += 1
        gradient += 1e-15  # or the averages of unused weights decay into subnormal numbers, which are slow
        self._mean.lerp_(gradient, 1 - _MOMENTUM)
        self._squares.lerp_(gradient.square_(), 1 - _SQUARES_MOMENTUM)
        unbiasing = (1 - _SQUARES_MOMENTUM**self._updates) ** 0.5 / (1 - _MOMENTUM**self._updates)
        size = learning_rate * unbiasing * min(1.0, self._updates / _WARM_UP)
        self._online.addcdiv_(self._mean, self._squares.sqrt().add_(1e-4), value=-size)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def _unflatten(self, flat: Tensor) -> Weights:
        like = self._network.weights
        parts = flat.split([part.size for part in like])
        return Weights(*(part.view(model.shape) for part, model in zip(parts, like, strict=True)))
