"""The greedy policy of a learned network."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.learners.cdqn.network import Network, Weights
from momdp_dsl.learners.features import restored_encoder, situations_of
from momdp_dsl.learners.scores import Scorer
from momdp_dsl.policies.accruing import AccruingPolicy
from momdp_dsl.policies.policy import Policies
from momdp_dsl.policies.stored import Parts, StorablePolicy, Stored, require

_NUMBERS_AT_ONCE = 1 << 19


class NetworkPolicy(AccruingPolicy, StorablePolicy):
    """Takes the offered action of greatest expected utility. It runs on NumPy alone."""

    kind, weighs_each_action = "network", True

    def __init__(self, network: Network) -> None:
        # In single precision, a close choice could depend on which other situations share its batch.
        self.network = replace(network, weights=Weights(*(part.astype(np.float64) for part in network.weights)))
        objectives = network.atoms.shape[1]
        entries, actions = network.encoder.columns - objectives - 1, len(network.weights.action_gates)
        super().__init__(discount=network.discount, entries=entries, actions=actions, objectives=objectives)

    def choose(self, observations: np.ndarray, steps: Ints, accrued: Floats, masks: Bools) -> Ints:
        situations, chosen = situations_of(observations, steps, accrued), np.empty(len(steps), np.int64)
        size = max(1, _NUMBERS_AT_ONCE // (self.actions * max(self.network.weights.outputs.shape)))
        for first in range(0, len(steps), size):
            part = slice(first, first + size)
            chosen[part] = self.network.values(situations[part], masks[part]).argmax(axis=1)
        return chosen

    @classmethod
    def stored(cls, policies: Sequence[Self]) -> Stored:
        (network,) = (policy.network for policy in policies)
        numbers = {"bounds": np.array(network.scorer.bounds), "discount": np.array(network.discount)}
        return {"arrays": network.encoder._asdict() | network.weights._asdict() | {"atoms": network.atoms} | numbers}

    @classmethod
    def restored(cls, parts: Parts) -> Policies:
        arrays = parts.content["arrays"]
        is_finite = all(np.isfinite(array).all() for name, array in arrays.items() if name != "bounds")
        require(is_finite, "a weight is infinite")
        require(all(array.ndim <= 2 for array in arrays.values()) and arrays["discount"].ndim == 0, "bad weights")
        encoder, weights = (
            restored_encoder(replace(parts, content=arrays)),
            Weights(*map(arrays.__getitem__, Weights._fields)),
        )
        atoms, (low, high) = arrays["atoms"], arrays["bounds"]
        scorer = Scorer(parts.utility(), atoms, (low, high))
        return cls(Network(encoder, weights, atoms, scorer, float(arrays["discount"]))).alone_in(parts)
