"""The steps taken so far, and batches of them to learn from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from momdp_dsl.compiler.simulator import ENDED, RUNNING
from momdp_dsl.envs.world import TRUNCATED, Senses
from momdp_dsl.kernels.arrays import Bools, Floats, Ints, grown, offsets
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.kernels.rows import number_rows
from momdp_dsl.learners.features import situations_of, steps_and_accrued
from momdp_dsl.learners.memo import bits
from momdp_dsl.policies.accruing import accrue

_MOST_STEPS, _MOST_BYTES = 200_000, 1 << 29


class Batch(NamedTuple):
    before: Floats  # situations
    actions: Ints
    rewards: Floats
    after: Floats
    masks: Bools  # after the step
    ended: Bools  # a truncated episode has not


class Returns(NamedTuple):
    to_come: Floats  # before each step
    whole: Floats  # of each episode
    firsts: Ints  # each episode's first step
    lasts: Ints

    def along(self, episodes: list[int], count: int) -> Floats:
        """The return to come at `count` evenly spaced steps of each of some episodes."""
        return self.to_come[np.linspace(self.firsts[episodes], self.lasts[episodes], count).astype(np.int64).ravel()]


class Replay:
    """The latest steps, in order."""

    def __init__(self, senses: Senses, discount: float) -> None:
        self._discount, self._entries, self._objectives = discount, len(senses.observation), len(senses.reward)
        fields = [
            ("situation", np.float64, (self._entries + 1 + self._objectives,)),
            ("action", np.int64),
            ("reward", np.float64, (self._objectives,)),
            ("observation", np.float64, (self._entries,)),
            ("mask", np.bool_, senses.mask.shape),
            ("event", np.int64),
        ]
        self._steps, self._size = np.zeros(1, np.dtype(fields, align=True)), 0
        self._capacity = max(2, min(_MOST_STEPS, _MOST_BYTES // self._steps.itemsize))

    def add(self, situation: Floats, action: int, senses: Senses, event: int) -> None:
        if self._size == self._capacity:
            kept = self._size * 3 // 4
            self._steps[:kept], self._size = self._steps[self._size - kept : self._size], kept
        self._steps = grown(self._steps, self._size + 1)
        self._steps[self._size] = situation, action, senses.reward, senses.observation, senses.mask, event
        self._size += 1

    @property
    def situations(self) -> Floats:
        return self._steps["situation"][: self._size]

    def returns(self) -> Returns:
        """The running episode counts only while it is the only one."""
        steps = self._steps[: self._size]
        (lasts,) = np.nonzero(steps["event"] != RUNNING)
        lasts = lasts if len(lasts) else np.array([len(steps) - 1])
        steps, firsts = steps[: lasts[-1] + 1], np.concatenate([[0], lasts[:-1] + 1])
        to_come = steps["reward"].copy()
        if self._discount < 1:  # a truncated episode is taken to go on at its mean reward
            means = np.add.reduceat(to_come, firsts) / (lasts + 1 - firsts)[:, None]
            cut = steps["event"][lasts] == TRUNCATED
            to_come[lasts[cut]] += means[cut] * self._discount / (1 - self._discount)
        _sum_backwards(to_come, np.where(steps["event"] == RUNNING, self._discount, 0.0))
        times, accrued = steps_and_accrued(steps["situation"][lasts], self._objectives)
        return Returns(to_come, accrued + self._discount ** times[:, None] * to_come[lasts], firsts, lasts)

    def batches(self, count: int, size: int, random: np.random.Generator) -> Iterator[Batch]:
        """Random steps, each with the step count and the accrued reward of a random visit to the same observation.

        What an action does depends on the observation alone, so these steps could all have happened. A truncated
        step that hid the next mask is left out, since there is no telling which action is best after it.
        """
        situations = self.situations
        _, places = number_rows(bits(situations[:, : self._entries]))
        visits, starts = np.argsort(places, kind="stable"), offsets(np.bincount(places))
        usable = np.flatnonzero(self._steps["mask"][: self._size].any(axis=1))
        for _ in range(count if len(usable) else 0):
            chosen = usable[random.integers(len(usable), size=size)]
            steps, place = self._steps.take(chosen), places[chosen]
            before = situations[visits[random.integers(starts[place], starts[place + 1])]]
            times, accrued = steps_and_accrued(before, self._objectives)
            accrued = accrue(accrued, self._discount ** times[:, None] * steps["reward"])
            after = situations_of(steps["observation"], times + 1, accrued)
            yield Batch(before, steps["action"].copy(), steps["reward"], after, steps["mask"], steps["event"] == ENDED)


@kernel
def _sum_backwards(rewards: Floats, discounts: Floats) -> None:
    for step in range(len(rewards) - 2, -1, -1):
        for objective in range(rewards.shape[1]):
            rewards[step, objective] += discounts[step] * rewards[step + 1, objective]
