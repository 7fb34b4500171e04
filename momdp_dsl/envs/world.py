"""All that a learner may see of a problem: reset, step and the mask.

A learner is a function `respond(senses, event, *memory) -> move`. It is told what just happened and answers with an
action, RESET or PAUSE. The world runs the loop, so one learner serves a compiled simulator, with no Python per step,
and any Gymnasium environment.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from momdp_dsl.compiler import simulator as simulation
from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.simulator import FAILED, Simulator
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.kernels.jit import inline

# Moves, besides the actions 0, 1, ...
RESET = -1
PAUSE = -2

# Events, besides the simulator's RUNNING and ENDED
TRUNCATED = 100  # the episode was cut in a state from which it could have gone on
RESUMED = 101  # nothing happened: the learner had paused, or has yet to move


class Senses(NamedTuple):
    """What the last move showed. The world overwrites these arrays in place."""

    observation: Ints  # Floats only where a learner asked an outside environment for them
    reward: Floats  # every objective maximised; meaningless after a reset
    mask: Bools  # the offered actions; all after ENDED, and none where a TRUNCATED step hides them


class Agent(NamedTuple):
    """A learner's two kernels. Only the one that a world calls gets compiled."""

    respond: Callable[..., int]  # (senses, event, *memory) -> move
    simulate: Callable[..., int]  # (simulator, senses, *memory) -> last event: `drive`, with `respond`


@dataclass(eq=False)
class World(ABC):
    senses: Senses
    discount: float
    horizon: int | None  # where there is one, observations end in the step count
    compiled: ClassVar[bool] = False  # its steps need no Python, so millions of them are cheap

    @property
    def actions(self) -> int:
        return len(self.senses.mask)

    @property
    def objectives(self) -> int:
        return len(self.senses.reward)

    @abstractmethod
    def run(self, agent: Agent, *memory: Any) -> None:
        """Carry out the agent's moves until it pauses. A later call goes on in the same episode."""


@inline
def perform(simulator: Simulator, move: int) -> int:
    return simulation.reset(simulator) if move == RESET else simulation.step(simulator, move)


@inline
def drive(respond: Callable[..., int], simulator: Simulator, senses: Senses, memory: tuple[Any, ...]) -> int:
    """The body of an agent's `simulate`. Each agent wraps it in a kernel of its own, which Numba can cache."""
    event = RESUMED
    while event != FAILED:
        move = respond(senses, event, *memory)
        if move == PAUSE:
            break
        event = perform(simulator, move)
    return event


@dataclass(eq=False)
class _SimulatedWorld(World):
    program: Program
    simulator: Simulator
    compiled = True

    def run(self, agent: Agent, *memory: Any) -> None:
        if agent.simulate(self.simulator, self.senses, *memory) == FAILED:
            raise simulation.failure(self.program, self.simulator)


def world_of_program(program: Program, seed: int) -> World:
    simulator = simulation.new_simulator(program, seed, remembers_masks=True)
    senses = Senses(simulator.observation, simulator.reward, simulator.mask)
    return _SimulatedWorld(senses, float(program.discount), program.horizon, program, simulator)
