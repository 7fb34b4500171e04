"""The sampler's two compiled loops: a controller in the spec's interpreter, and a walk through a chain.

In a chain a step is one look-up, where the interpreter would run the action's code and every guard.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.simulator import FAILED, RUNNING, Simulator, failure, new_simulator, reset, step
from momdp_dsl.evaluation.chains import Chain
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.kernels.random import RandomState, new_random, uniform
from momdp_dsl.kernels.rows import RowTable, find_row
from momdp_dsl.model.model import END
from momdp_dsl.policies.accruing import accrue
from momdp_dsl.policies.controller import NO_NODE, ControllerPolicy, LinkTables, follow

# Fills in some first rows of returns, in about so many steps. Says how many, or OVERRUN, and the steps that it took.
Loop = Callable[[Floats, int], tuple[int, int]]
OVERRUN, _FAILED = -1, -2


class Cut(NamedTuple):
    """Where an episode that has not ended is cut. At discount 1 that is an overrun."""

    discount: float
    length: int


class _Edges(NamedTuple):
    """The last node leads to the starts."""

    start: Ints
    probability: Floats
    target: Ints
    reward: Floats


def controller_loop(program: Program, policy: ControllerPolicy, cut: Cut, seed: int) -> Loop:
    simulator, controllers = new_simulator(program, seed, remembers_masks=True), policy.controllers

    def loop(returns: Floats, steps: int) -> tuple[int, int]:
        found = _interpret(simulator, controllers.tables, controllers.known, policy.first_memory, cut, returns, steps)
        if found[0] == _FAILED:
            raise failure(program, simulator)
        return found

    return loop


def chain_loop(chain: Chain, cut: Cut, seed: int) -> Loop:
    edges = _Edges(
        np.append(chain.outcome_start, len(chain.target) + len(chain.start_target)),
        np.append(chain.probability, chain.start_probability),
        np.append(chain.target, chain.start_target).astype(np.int64),
        chain.rewards_of(np.arange(len(chain.target))),
    )
    return partial(_walk, edges, new_random(seed), cut)


@kernel
def _interpret(
    simulator: Simulator, tables: LinkTables, known: RowTable, root: int, cut: Cut, returns: Floats, allowed: int
) -> tuple[int, int]:
    episode = steps = 0
    while episode < len(returns) and steps < allowed:
        node, weight, length = root, 1.0, 0
        event = reset(simulator)
        while event == RUNNING and length < cut.length:
            node = follow(tables, node, find_row(known, simulator.observation))
            event = step(simulator, 0 if node == NO_NODE else max(tables.action[node], 0))
            for objective in range(returns.shape[1]):
                returns[episode, objective] = accrue(returns[episode, objective], weight * simulator.reward[objective])
            weight, length = weight * cut.discount, length + 1
        if event == FAILED or (event == RUNNING and cut.discount == 1):
            return _FAILED if event == FAILED else OVERRUN, steps
        episode, steps = episode + 1, steps + length
    return episode, steps


@inline
def _draw_edge(edges: _Edges, node: int, random: RandomState) -> int:
    edge, last = edges.start[node], edges.start[node + 1] - 1
    left = uniform(random) if edge < last else 0.0
    while edge < last and left >= edges.probability[edge]:
        left -= edges.probability[edge]
        edge += 1
    return edge


@kernel
def _walk(edges: _Edges, random: RandomState, cut: Cut, returns: Floats, allowed: int) -> tuple[int, int]:
    episode = steps = 0
    while episode < len(returns) and steps < allowed:
        node, weight, length = edges.target[_draw_edge(edges, len(edges.start) - 2, random)], 1.0, 0
        while node != END and length < cut.length:
            edge = _draw_edge(edges, node, random)
            for objective in range(returns.shape[1]):
                before, gain = returns[episode, objective], weight * edges.reward[edge, objective]
                returns[episode, objective] = before + gain
                if before * gain < 0:  # only then can they cancel
                    returns[episode, objective] = accrue(before, gain)
            node, weight, length = edges.target[edge], weight * cut.discount, length + 1
        if node != END and cut.discount == 1:
            return OVERRUN, steps
        episode, steps = episode + 1, steps + length + 1
    return episode, steps
