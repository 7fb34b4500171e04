"""Many episodes of one program at once, stepped in one kernel call."""

from typing import NamedTuple

import numpy as np

from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.simulator import ENDED, FAILED, Simulator, failure, new_simulator, reset, step
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.kernels.jit import kernel

# Moves, besides the actions.
RESTART, WAIT = -1, -2


class _Rows(NamedTuple):
    observations: Ints
    rewards: Floats
    masks: Bools
    over: Bools
    ended: Bools


class Copies:
    """Each move overwrites the arrays in place. They have one row per copy, with a Simulator's meaning."""

    def __init__(self, program: Program, count: int, seed: int | None) -> None:
        self.program, self.simulator = program, new_simulator(program, seed)
        self.observations = np.zeros((count, len(program.observation_sizes)), np.int64)
        self.rewards = np.zeros((count, len(program.objectives)))
        self.masks = np.ones((count, len(program.actions)), np.bool_)
        self.ended = np.zeros(count, np.bool_)
        self._rows = _Rows(self.observations, self.rewards, self.masks, np.ones((count, 1), np.bool_), self.ended)

    def move(self, moves: Ints) -> None:
        """Per copy: an action, RESTART or WAIT."""
        failed = _move_all(self.simulator, self._rows, np.require(moves, np.int64, ["C", "W"]))
        if failed < len(moves):
            raise failure(self.program, self.simulator._replace(observation=self.observations[failed]))


@kernel
def _move_all(shared: Simulator, rows: _Rows, moves: Ints) -> int:
    """Returns the copy that failed, or the number of copies."""
    for copy in range(len(moves)):
        observation, reward, mask = rows.observations[copy], rows.rewards[copy], rows.masks[copy]
        if moves[copy] != WAIT:
            one = Simulator(observation, reward, mask, shared.random, rows.over[copy], shared.code, shared.memory)
            event = reset(one) if moves[copy] == RESTART else step(one, moves[copy])
            if event == FAILED:
                return copy
            rows.ended[copy] = event == ENDED
        if moves[copy] < 0:
            for objective in range(len(reward)):
                reward[objective] = 0.0
    return len(moves)
