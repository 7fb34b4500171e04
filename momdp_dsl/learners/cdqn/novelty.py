"""How far each action leads towards what has hardly been tried.

Softmax alone is a random walk until it finds a reward, and seldom gets to the far end of a corridor. So some episodes
scout: they follow this table instead of the utility.
"""

import math

import numpy as np

from momdp_dsl.envs.world import World
from momdp_dsl.kernels.arrays import Bools

_FADING = 0.95  # of novelty, with each step of distance
_MOST_ENTRIES = 500_000  # of the table; later places stay unknown


class Novelty:
    """An action tried n times has novelty 1 / sqrt(n), or nearly that of the best action after it if that is more."""

    def __init__(self, world: World) -> None:
        self._entries = len(world.senses.observation) - (world.horizon is not None)  # the step is no new place
        self._table: dict[bytes, dict[int, tuple[int, float]]] = {}  # place -> action -> tries, novelty
        self._most_places = _MOST_ENTRIES // world.actions
        self._trail: list[tuple[dict[int, tuple[int, float]], int]] = []

    def of(self, observation: np.ndarray, mask: Bools) -> list[float] | None:
        """Of each action; -inf if it is not offered. None in a new place, where any action will do."""
        known = self._table.get(self._place(observation))
        if known is None:
            return None
        return [
            known.get(action, (0, 1.0))[1] if offered else -math.inf for action, offered in enumerate(mask.tolist())
        ]

    def note(self, observation: np.ndarray, mask: Bools, action: int) -> None:
        place = self._place(observation)
        known = self._table.get(place, {})
        if len(self._table) < self._most_places:
            self._table[place] = known
        for offered in mask.nonzero()[0].tolist():
            known.setdefault(offered, (0, 1.0))
        tries, novelty = known[action]
        known[action] = tries + 1, novelty * _FADING  # so that a loop loses its appeal within the episode
        self._trail.append((known, action))

    def finish_episode(self) -> None:
        """Pass novelty back along the episode."""
        ahead = 0.0
        while self._trail:
            known, action = self._trail.pop()
            tries, novelty = known[action]
            known[action] = tries, (novelty + max((1 + tries) ** -0.5, _FADING * ahead)) / 2
            ahead = max(novelty for _, novelty in known.values())

    def _place(self, observation: np.ndarray) -> bytes:
        return observation[: self._entries].tobytes()
