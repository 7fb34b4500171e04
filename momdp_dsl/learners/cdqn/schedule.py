"""A run's budget, spread over its rounds: the steps that scouts lead, those that the network leads, and updates."""

import math
from dataclasses import dataclass, replace

from momdp_dsl.envs.world import World
from momdp_dsl.learners.cdqn.options import COMPILED_STEPS, OUTSIDE_STEPS, CdqnOptions

_ROUNDS, _MOST_ROUND_UPDATES = 100, 200  # a run has this many rounds, or more if they would have more updates than this
_GUIDED_WORK = 130  # for each update, in actions valued
_GUIDED_STEP_WORK = 4  # besides its actions
_LEAST_SCOUTED = 0.25  # as a share of the steps


@dataclass(frozen=True)
class Schedule:
    rounds: int
    updates: int
    guided_steps: int
    scouted_steps: int
    last_scouted: int | float = math.inf  # the scouts' steps are cut short at this many

    def scouted_by(self, round_: int) -> int:
        """Scouts lead most at first, and nothing at the end."""
        due = self.scouted_steps - self.scouted_steps * (self.rounds - round_) ** 2 // self.rounds**2
        return int(min(due, self.last_scouted))

    def steps_by(self, round_: int) -> int:
        return self.guided_steps * round_ // self.rounds + self.scouted_by(round_)

    def updates_by(self, round_: int) -> int:
        return self.updates * round_ // self.rounds

    def without_more_scouts(self, steps: int, round_: int) -> "Schedule":
        """The schedule in which `round_` ends at `steps`, and all later steps are the network's."""
        return replace(self, last_scouted=steps - self.guided_steps * round_ // self.rounds)


def new_schedule(world: World, options: CdqnOptions) -> Schedule:
    """A step that the network leads costs ten of a scout's or more, so in a long run the scouts take nearly all."""
    steps = options.steps or (COMPILED_STEPS if world.compiled else OUTSIDE_STEPS)
    updates = usual_updates(steps)
    rounds = min(max(_ROUNDS, updates // _MOST_ROUND_UPDATES), steps)
    affordable = updates * _GUIDED_WORK // (_GUIDED_STEP_WORK + world.actions)
    guided = max(rounds, min(affordable, steps - int(_LEAST_SCOUTED * steps)))
    return Schedule(rounds, options.updates or updates, guided, steps - guided)


def usual_updates(steps: int) -> int:
    """A short run must get the most from each step. In a long one, further steps mostly refine counts."""
    return math.ceil(max(min(steps / 4, 16 * steps**0.5, 320 * steps**0.25), steps / 400))
