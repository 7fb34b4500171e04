"""Many episodes of one program at once, stepped in one kernel call.

Where the states are few, a move that drew no random number is remembered, and later copied instead of interpreted.
"""

import math
from typing import NamedTuple

import numpy as np

from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.simulator import ENDED, FAILED, Simulator, failure, new_simulator, reset, step
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.kernels.random import RandomState

# Moves, besides the actions.
RESTART, WAIT = -1, -2

_MOST_REMEMBERED_NUMBERS = 1 << 20  # some megabytes
_NO_SLOT = -1


class _Rows(NamedTuple):
    observations: Ints
    rewards: Floats
    masks: Bools
    over: Bools
    ended: Bools


class _Memo(NamedTuple):
    """Slot 0 is for RESTART, and then comes one for each observation and action; or there are none."""

    sizes: Ints  # of the observation's entries
    known: Bools
    rows: _Rows


class Copies:
    """Each move overwrites the arrays in place. They have one row per copy, with a Simulator's meaning."""

    def __init__(self, program: Program, count: int, seed: int | None) -> None:
        self.program, self.simulator = program, new_simulator(program, seed, remembers_masks=True)
        self.random = np.random.SeedSequence(seed).generate_state(count, np.uint64).astype(np.uint64).reshape(count, 1)
        self._rows, self._memo = _new_rows(program, count), _new_memo(program)
        self.observations, self.rewards, self.masks, self.over, self.ended = self._rows

    def move(self, moves: Ints) -> None:
        """Per copy: an action, RESTART or WAIT."""
        moves = np.require(moves, np.int64, ["C", "W"])
        failed = _move_all(self.simulator, self._rows, self.random, self._memo, moves)
        if failed < len(moves):
            raise failure(self.program, self.simulator._replace(observation=self.observations[failed]))


def _new_rows(program: Program, count: int) -> _Rows:
    return _Rows(
        observations=np.zeros((count, len(program.observation_sizes)), np.int64),
        rewards=np.zeros((count, len(program.objectives))),
        masks=np.ones((count, len(program.actions)), np.bool_),
        over=np.ones((count, 1), np.bool_),
        ended=np.zeros(count, np.bool_),
    )


def _new_memo(program: Program) -> _Memo:
    sizes, actions = np.array(program.observation_sizes, np.int64), len(program.actions)
    slots = 1 + math.prod(map(float, sizes)) * actions
    fits = slots * (len(sizes) + len(program.objectives) + actions) <= _MOST_REMEMBERED_NUMBERS
    count = int(slots) if fits else 0
    return _Memo(sizes, np.zeros(count, np.bool_), _new_rows(program, count))


@kernel
def _move_all(shared: Simulator, rows: _Rows, random: RandomState, memo: _Memo, moves: Ints) -> int:
    """Returns the copy that failed, or the number of copies."""
    for copy in range(len(moves)):
        observation, reward, mask = rows.observations[copy], rows.rewards[copy], rows.masks[copy]
        slot = _slot(memo, rows, copy, moves[copy])
        if slot != _NO_SLOT and memo.known[slot]:
            _copy_row(memo.rows, slot, rows, copy)
        elif moves[copy] != WAIT:
            undrawn = random[copy, 0]
            own = observation, reward, mask, random[copy], rows.over[copy]
            one = Simulator(*own, shared.code, shared.memory, shared.recent)
            event = reset(one) if moves[copy] == RESTART else step(one, moves[copy])
            if event == FAILED:
                return copy
            rows.ended[copy] = event == ENDED
            if slot != _NO_SLOT and random[copy, 0] == undrawn:
                _copy_row(rows, copy, memo.rows, slot)
                memo.known[slot] = True
        if moves[copy] < 0:
            for objective in range(len(reward)):
                reward[objective] = 0.0
    return len(moves)


@inline
def _slot(memo: _Memo, rows: _Rows, copy: int, move: int) -> int:
    actions = rows.masks.shape[1]
    if len(memo.known) and move == RESTART:
        return 0
    if not len(memo.known) or not 0 <= move < actions or rows.over[copy, 0]:
        return _NO_SLOT
    state = 0
    for entry in range(len(memo.sizes)):
        state = state * memo.sizes[entry] + rows.observations[copy, entry]
    return 1 + state * actions + move


@inline
def _copy_row(source: _Rows, row: int, target: _Rows, place: int) -> None:
    for entry in range(source.observations.shape[1]):
        target.observations[place, entry] = source.observations[row, entry]
    for objective in range(source.rewards.shape[1]):
        target.rewards[place, objective] = source.rewards[row, objective]
    for action in range(source.masks.shape[1]):
        target.masks[place, action] = source.masks[row, action]
    target.over[place, 0], target.ended[place] = source.over[row, 0], source.ended[row]
