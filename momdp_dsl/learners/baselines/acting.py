"""Whole episodes, with actions drawn from the actor's softmax."""

from typing import NamedTuple

import numpy as np

from momdp_dsl.compiler.simulator import Simulator
from momdp_dsl.envs.world import PAUSE, RESET, RESUMED, Agent, Senses, drive
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import inline, kernel
from momdp_dsl.learners.baselines.perceptron import Layers, propagate
from momdp_dsl.learners.features import Encoder, Singles, encode
from momdp_dsl.learners.rollouts import Rollouts, add_situation, draw_action


class Actor(NamedTuple):
    """The network that acts, and room for it to work on one situation."""

    knots: Floats
    starts: Ints
    inputs: Singles
    outputs: Singles
    features: Singles
    hidden: Singles
    logits: Singles


def new_actor(encoder: Encoder, layers: Layers) -> Actor:
    room = (np.zeros((1, size), np.float32) for size in (encoder.size, *layers.outputs.shape))
    return Actor(*encoder, *layers, *room)


@inline
def _respond(senses: Senses, event: int, rollouts: Rollouts, actor: Actor) -> int:
    walk = rollouts.walk[0]
    if event != RESUMED:
        add_situation(senses, event, rollouts)
    if walk.steps >= walk.last_step or walk.rows == len(rollouts.actions):
        return PAUSE
    if not walk.live:
        return PAUSE if walk.steps >= walk.due else RESET
    row = walk.rows - 1
    for index in range(actor.features.shape[1]):
        actor.features[0, index] = 0.0
    encode(actor.knots, actor.starts, rollouts.situations[row : row + 1], actor.features)
    propagate(actor.inputs, actor.outputs, actor.features, actor.hidden, actor.logits)
    rollouts.actions[row] = draw_action(actor.logits[0], rollouts.masks[row], rollouts.random)
    return rollouts.actions[row]


@kernel
def _simulate(simulator: Simulator, senses: Senses, rollouts: Rollouts, actor: Actor) -> int:
    return drive(_respond, simulator, senses, (rollouts, actor))


AGENT = Agent(kernel(_respond), _simulate)
