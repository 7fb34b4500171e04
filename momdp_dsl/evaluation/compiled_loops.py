"""Sampling episodes from the Markov chain that a controller makes of a small model.

A step is then one look-up, where the interpreter would run the action's code and every guard.
"""

from typing import NamedTuple

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.evaluation.chains import walk_controller
from momdp_dsl.evaluation.sampled import longest_episode, overrun
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.kernels.random import RandomState, new_random, uniform
from momdp_dsl.model.model import END, Model
from momdp_dsl.policies.controller import ControllerPolicy

_STEPS_PER_SLICE = 2_000_000
_UNENDING = -1


class _Chain(NamedTuple):
    """The last node leads to the starts."""

    edge_start: Ints
    probability: Floats  # per edge
    target: Ints
    reward: Floats
    discount: float
    max_length: int


def chain_returns(model: Model, policy: ControllerPolicy, episodes: int, seed: int) -> Floats:
    """One row per episode, maximised. Raises as `overrun` says."""
    walk, program = walk_controller(model, policy), model.program
    chain = _Chain(
        np.append(walk.successor_start, len(walk.successor) + len(walk.starts)),
        np.append(model.probability[walk.outcome], model.start_probability),
        np.append(walk.successor, walk.starts),
        model.rewards_of(walk.outcome),
        float(program.discount),
        longest_episode(program),
    )
    returns, random, done = np.zeros((episodes, len(program.objectives))), new_random(seed), 0
    while done < episodes:
        progress.report("simulating", done / episodes)
        if (count := _run_episodes(chain, random, returns[done:])) == _UNENDING:
            raise overrun(program, policy, model)
        done += count
    return returns


@inline
def _draw_edge(chain: _Chain, node: int, random: RandomState) -> int:
    edge, last = chain.edge_start[node], chain.edge_start[node + 1] - 1
    left = uniform(random) if edge < last else 0.0
    while edge < last and left >= chain.probability[edge]:
        left -= chain.probability[edge]
        edge += 1
    return edge


@kernel
def _run_episodes(chain: _Chain, random: RandomState, returns: Floats) -> int:
    """Fill in returns for a moment. Gives how many, or _UNENDING."""
    episode = steps = 0
    while episode < len(returns) and steps < _STEPS_PER_SLICE:
        node, weight, length = chain.target[_draw_edge(chain, len(chain.edge_start) - 2, random)], 1.0, 0
        while node != END and length < chain.max_length:
            edge = _draw_edge(chain, node, random)
            for objective in range(returns.shape[1]):
                returns[episode, objective] += weight * chain.reward[edge, objective]
            node, weight, length = chain.target[edge], weight * chain.discount, length + 1
        if node != END and chain.discount == 1:
            return _UNENDING
        episode, steps = episode + 1, steps + length + 1
    return episode
