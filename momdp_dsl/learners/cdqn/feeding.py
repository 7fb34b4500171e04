"""Batches for the updates. Targets are made a pass at a time, and serve more updates the more work they took."""

from collections import deque

import numpy as np

from momdp_dsl.learners.cdqn.acting import SCOUT
from momdp_dsl.learners.cdqn.batches import Batch, joined
from momdp_dsl.learners.cdqn.replay import Replay
from momdp_dsl.learners.cdqn.targets import Paths

_PASSES, _MOST_PASS_UPDATES = 100, 20  # a run has this many passes, or more if they would feed more updates than this
_PASSES_KEPT = 8
_TARGET_WORK = 4  # in actions valued, for each target of an update
_LEAST_PATHS = 4
_MOST_PATHS = 4  # for each target of an update
_LONGEST_BACK = 2_000  # steps, which bounds the memory
_SCOUTS_BEST_SHARE = 0.15  # for each situation of a path, so many of the best episode, while that is a scout's
# From the start of a run to its end
_SCOUTED_SHARES = 0.5, 0.1  # of the paths' starts
_TRACES = 1.0, 0.3  # long traces bring values near their level, and short ones add less noise to the gaps


class Feed:
    def __init__(
        self, replay: Replay, size: int, updates: int, episode_steps: int, random: np.random.Generator
    ) -> None:
        self._replay, self._size, self._episode_steps, self._random = replay, size, episode_steps, random
        self._pass_updates = min(max(2, updates // _PASSES), _MOST_PASS_UPDATES)
        self._due: list[Batch] = []
        self._kept: deque[list[Batch]] = deque(maxlen=_PASSES_KEPT)
        self._updates_per_path, self._credit = 1.0, 0.0

    def forget(self) -> None:
        """The atoms or the inputs have changed."""
        self._due.clear()
        self._kept.clear()

    def next(self, paths: Paths, done: float) -> Batch | None:
        """None if there is nothing to learn from. `done` is the share of the run."""
        if not self._due:
            self._make_pass(paths, done)
        return self._due.pop() if self._due else None

    def _make_pass(self, paths: Paths, done: float) -> None:
        scouted, trace = (first + (last - first) * done for first, last in (_SCOUTED_SHARES, _TRACES))
        count = int(np.clip(self._pass_updates / self._updates_per_path, _LEAST_PATHS, _MOST_PATHS * self._size))
        began, best = paths.work, self._replay.best
        parts = paths.ahead(self._replay.draw(count, scouted), self._episode_steps, trace)
        self._credit += _SCOUTS_BEST_SHARE * sum(len(part.features) for part in parts)
        if best.leader == SCOUT and self._credit >= min(len(best.actions), _LONGEST_BACK):
            self._credit, parts = (
                0.0,
                parts + paths.back(best.situations[-_LONGEST_BACK:], best.actions[-_LONGEST_BACK:]),
            )
        if not any(len(part.actions) for part in parts):
            return

        whole = joined(parts)
        situations = self._random.permutation(np.flatnonzero(np.diff(whole.starts)))
        filled = len(whole.actions) / self._size
        fresh = [whole.part(part) for part in np.array_split(situations, np.clip(round(filled), 1, len(situations)))]
        self._kept.append(fresh)
        earned = max(filled, (paths.work - began) / (_TARGET_WORK * self._size))
        self._updates_per_path, kept = earned / count, [batch for batches in self._kept for batch in batches]
        due = fresh + [
            kept[index] for index in self._random.integers(len(kept), size=max(0, round(earned) - len(fresh)))
        ]
        self._due = [due[index] for index in self._random.permutation(len(due))]
