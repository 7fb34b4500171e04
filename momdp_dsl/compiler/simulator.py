"""Sampling episodes of a compiled spec, from kernels. Nothing is enumerated.

`reset` and `step` update a Simulator in place. The caller must pass an action from 0 to `len(mask) - 1`; any other
counts as not offered. Copies that step one after another may share `code` and `memory`.
"""

from typing import NamedTuple

import numpy as np

from momdp_dsl.compiler import instructions as ins
from momdp_dsl.compiler.machine import FAILURE, first_low, first_offered, first_reward, sample
from momdp_dsl.compiler.program import Program
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.kernels.jit import inline, inner
from momdp_dsl.kernels.random import RandomState, new_random
from momdp_dsl.language.diagnostics import SpecError

RUNNING, ENDED, FAILED = range(3)
_WORD_BITS, _FEW_ACTIONS, _REMEMBERED_NUMBERS = 62, 8, 1 << 19


class Simulator(NamedTuple):
    observation: Ints
    reward: Floats  # of the last step, every objective maximised
    mask: Bools  # the offered actions; all, once the episode has ended
    random: RandomState
    over: Bools  # one flag: any further step gives no reward, and ENDED
    code: ins.Code
    memory: Floats  # holds nothing between steps, except why one FAILED
    recent: Ints  # slots x (an observation, its mask in words, then 1 once filled); no slots where guards are cheap


def mask_words(actions: int) -> int:
    return -(-actions // _WORD_BITS)


def new_simulator(program: Program, seed: int | None, *, remembers_masks: bool = False) -> Simulator:
    """With hundreds of actions, the guards take most of a step. Remembering costs some room, and changes no result."""
    actions = len(program.actions)
    width = len(program.observation_sizes) + mask_words(actions) + 1
    slots = 1 << (_REMEMBERED_NUMBERS // width).bit_length() >> 1 if remembers_masks and actions > _FEW_ACTIONS else 0
    return Simulator(
        observation=np.zeros(len(program.observation_sizes), np.int64),
        reward=np.zeros(len(program.objectives)),
        mask=np.ones(len(program.actions), np.bool_),
        random=new_random(seed),
        over=np.ones(1, np.bool_),
        code=program.machine.code,
        memory=program.machine.memory.copy(),
        recent=np.zeros((slots, width), np.int64),
    )


@inner
def reset(simulator: Simulator) -> int:
    """RUNNING or FAILED. After a terminal start, the first step ends the episode."""
    return FAILED if _run(simulator, ins.START) == FAILED else RUNNING


@inner
def step(simulator: Simulator, action: int) -> int:
    """RUNNING, ENDED or FAILED. An action that is not offered runs the first that is."""
    if simulator.over[0]:
        for objective in range(len(simulator.reward)):
            simulator.reward[objective] = 0.0
        return ENDED
    mask, memory = simulator.mask, simulator.memory
    chosen = int(np.int64(action))
    if not (0 <= chosen < len(mask) and mask[chosen]):
        chosen = 0
        while chosen < len(mask) - 1 and not mask[chosen]:
            chosen += 1
    lows = first_low(memory)
    for entry in range(len(simulator.observation)):
        memory[ins.FIRST_ENTRY + entry] = simulator.observation[entry] + memory[lows + entry]
    return _run(simulator, ins.FIRST_ACTION + chosen)


@inner
def _run(simulator: Simulator, routine: int) -> int:
    memory, mask = simulator.memory, simulator.mask
    simulator.over[0] = True
    stop = sample(simulator.code, memory, routine, simulator.random)
    if stop == FAILURE:
        return FAILED
    rewards, lows = first_reward(memory), first_low(memory)
    for entry in range(len(simulator.observation)):
        simulator.observation[entry] = int(memory[ins.FIRST_ENTRY + entry] - memory[lows + entry])
    for objective in range(len(simulator.reward)):
        simulator.reward[objective] = memory[rewards + objective]
    for action in range(len(mask)):
        mask[action] = stop == ins.FINISH
    if stop == ins.FINISH:
        return ENDED
    if len(simulator.recent) == 0:
        return _read_guards(simulator)
    mixed = np.uint64(0)
    for entry in simulator.observation:
        mixed = (mixed + np.uint64(entry)) * np.uint64(0x9E3779B97F4A7C15)
    return _recall_mask(simulator, simulator.recent[np.int64(mixed >> np.uint64(40)) & (len(simulator.recent) - 1)])


@inline
def _read_guards(simulator: Simulator) -> int:
    memory, offered = simulator.memory, first_offered(simulator.memory)
    if sample(simulator.code, memory, ins.GUARDS, simulator.random) == FAILURE:
        return FAILED
    for place in range(int(memory[ins.OFFERED_COUNT])):
        simulator.mask[int(memory[offered + place])] = True
    simulator.over[0] = False
    return RUNNING


@inner
def _recall_mask(simulator: Simulator, slot: Ints) -> int:
    observation, mask, entries = simulator.observation, simulator.mask, len(simulator.observation)
    is_known = slot[-1] == 1
    for entry in range(entries):
        is_known &= slot[entry] == observation[entry]
    if is_known:
        for word in range(len(slot) - entries - 1):
            bits, part = slot[entries + word], mask[word * _WORD_BITS : (word + 1) * _WORD_BITS]
            for place in range(len(part)):
                part[place] = bits >> place & 1
        simulator.over[0] = False
        return RUNNING
    if _read_guards(simulator) == FAILED:
        return FAILED
    for entry in range(entries):
        slot[entry] = observation[entry]
    pack_mask(mask, slot[entries:-1])
    slot[-1] = 1
    return RUNNING


@inline
def pack_mask(mask: Bools, words: Ints) -> None:
    for word in range(len(words)):
        bits, part = 0, mask[word * _WORD_BITS : (word + 1) * _WORD_BITS]
        for place in range(len(part)):
            bits |= part[place] << place
        words[word] = bits


def failure(program: Program, simulator: Simulator) -> SpecError:
    """Why `reset` or `step` FAILED, with a shortest path to that state if a brief search finds one."""
    from momdp_dsl.compiler.explorer import with_path

    return with_path(program, simulator.memory, simulator.observation)
