"""Temporal-difference updates, as in Double DQN and C51. The only module that imports torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.learners.cdqn.network import Network, Weights, logits
from momdp_dsl.learners.cdqn.replay import Batch
from momdp_dsl.learners.cdqn.supports import Backup, Support
from momdp_dsl.learners.features import steps_and_accrued

_TARGET_RATE = 0.1  # how far the target network moves towards the online one in each update
# The loss adds the squared error in expected utility to the cross-entropy, with this weight. The weight falls with few
# atoms: the network can then fit them all, and that term would only add noise.
_VALUE_WEIGHT, _ATOMS_FOR_FULL_WEIGHT = 60, 128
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

    def __init__(self, network: Network, support: Support, device: str) -> None:
        self._network, self._support, self._device = network, support, torch.device(device)
        self._online = self._tensor(np.concatenate([part.ravel() for part in network.weights]))
        self._target = self._online.clone()
        self._online_weights, self._target_weights = self._unflatten(self._online), self._unflatten(self._target)
        self._trained_weights = Weights(*(part.detach().requires_grad_() for part in self._online_weights))
        self._mean, self._squares, self._updates = torch.zeros_like(self._online), torch.zeros_like(self._online), 0

    def network(self) -> Network:
        """A copy of the online network."""
        return replace(self._network, weights=Weights(*(part.cpu().numpy().copy() for part in self._online_weights)))

    def update(self, batch: Batch, learning_rate: float) -> None:
        scores = self._network.scores(batch.before)
        targets = self._tensor(self.targets(batch, scores).astype(np.float32))
        features, actions = self._tensor(self._network.encoder(batch.before)), self._tensor(batch.actions)
        predicted = logits(self._trained_weights, features, _EVERY_ROW, actions).log_softmax(dim=1)
        # The cross-entropy cares for all atoms alike. The second term has the same minimum, and stresses what decides.
        value_errors = ((predicted.exp() - targets) * self._standardised(scores)).sum(dim=1)
        weight = _VALUE_WEIGHT * min(scores.shape[1] / _ATOMS_FOR_FULL_WEIGHT, 1)
        loss = weight * value_errors.square().sum() - (targets * predicted).sum()
        gradient = torch.cat([part.ravel() for part in torch.autograd.grad(loss, self._trained_weights)])
        self._adam(gradient, learning_rate)
        self._target.lerp_(self._online, _TARGET_RATE)

    def targets(self, batch: Batch, scores_before: Floats) -> Floats:
        """The online network picks the best offered action after each step; the target network says what follows."""
        network = self._network
        steps, accrued = steps_and_accrued(batch.after, batch.rewards.shape[1])
        scores = network.scorer(accrued, np.where(batch.ended, 0.0, network.discount**steps))
        features = self._tensor(network.encoder(batch.after))

        rows, actions = map(self._tensor, np.nonzero(batch.masks & ~batch.ended[:, None]))
        candidates = logits(self._online_weights, features, rows, actions).softmax(dim=1)
        values = features.new_full(batch.masks.shape, -torch.inf)
        values[rows, actions] = (candidates * self._standardised(scores)[rows]).sum(dim=1)
        following = logits(self._target_weights, features, _EVERY_ROW, values.argmax(dim=1)).softmax(dim=1)

        discounts = np.where(batch.ended, 0.0, network.discount)
        probabilities = following.cpu().numpy().astype(np.float64)
        return self._support.project(Backup(batch.rewards, discounts, probabilities, scores, scores_before))

    def _adam(self, gradient: Tensor, learning_rate: float) -> None:
        """torch.optim would take longer to import than a small run takes."""
        self._updates += 1
        gradient += 1e-15  # or the averages of unused weights decay into subnormal numbers, which are slow
        self._mean.lerp_(gradient, 1 - _MOMENTUM)
        self._squares.lerp_(gradient.square_(), 1 - _SQUARES_MOMENTUM)
        unbiasing = (1 - _SQUARES_MOMENTUM**self._updates) ** 0.5 / (1 - _MOMENTUM**self._updates)
        size = learning_rate * unbiasing * min(1.0, self._updates / _WARM_UP)
        self._online.addcdiv_(self._mean, self._squares.sqrt().add_(1e-4), value=-size)

    def _standardised(self, scores: Floats) -> Tensor:
        """Each situation's scores with mean 0 and variance 1, so that the utility's scale does not matter."""
        centred = scores - scores[:, :1]
        centred -= centred.mean(axis=1, keepdims=True)
        deviations = np.sqrt(np.vecdot(centred, centred) / scores.shape[1])[:, None]
        return self._tensor((centred / np.where(deviations > 0, deviations, 1.0)).astype(np.float32))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def _unflatten(self, flat: Tensor) -> Weights:
        like = self._network.weights
        parts = flat.split([part.size for part in like])
        return Weights(*(part.view(model.shape) for part, model in zip(parts, like, strict=True)))
