"""What the learners with a table share: they count what they see, and review the run at fixed step counts."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import Field

from momdp_dsl.compiler.simulator import RUNNING
from momdp_dsl.envs.world import TRUNCATED, Agent, Senses, World
from momdp_dsl.learners.experience import excess, new_experience, roomy_experience, too_large
from momdp_dsl.learners.exploration import ample_episode_steps, awaits_an_ending, new_explorer, retune, roomy_explorer
from momdp_dsl.learners.learner import UNLIMITED, Learned, Learner, LearnerOptions

Exploration = Literal["directed", "greedy"]
EXPLORATION_HELP = "Head for the least tried actions, or choose ε-greedily."

_REVIEW_GROWTH = 1.25  # each review comes after this many times the steps of the last


class ExploringOptions(LearnerOptions):
    exploration: Exploration = Field("directed", description=EXPLORATION_HELP)
    exploration_rate: float = Field(0.4, ge=0, le=1, description="Greedy exploration: the chance of a random action.")
    max_states: int = Field(250_000, ge=1, le=10**9, description="Stop after seeing this many states.")

    def _without_effect(self) -> dict[str, str]:
        why = "`exploration_rate` has an effect only with greedy exploration"
        return {} if self.exploration == "greedy" else {"exploration_rate": why}


class ExploringLearner(Learner[Learned]):
    tabular = True
    first_review: int  # in steps, after the one at 0
    size_limit = "max_states"  # what to raise for more states

    def __init__(self, world: World, options: ExploringOptions, max_states: int) -> None:
        super().__init__(options)
        self.world, self._episode_steps = world, options.episode_steps
        self.experience = new_experience(world, max_states)
        self.explorer = new_explorer(options.seed, options.exploration == "greedy", options.exploration_rate)
        self.explorer.settings[0].last_episode = UNLIMITED
        self._next_review = 0
        self._guessed: dict[bytes, int] = {}  # by observation, the states whose mask has yet to be seen

    @property
    def steps(self) -> int:
        return int(self.experience.walk[0].steps)

    @property
    def episodes(self) -> int:
        return int(self.experience.walk[0].episodes)

    @abstractmethod
    def _review(self) -> None:
        """Make every decision that depends on the run so far. Fixed step counts keep slices from changing it."""

    @abstractmethod
    def _explore(self) -> None:
        """Run the agent in the world until it pauses."""

    def _run(self, last_step: int) -> None:
        self._make_room()
        self.stopped = self._limit_passed()
        if self.stopped is not None:
            return
        settings = self.explorer.settings[0]
        if self.steps == self._next_review:
            self._next_review = max(self.first_review, int(_REVIEW_GROWTH * self.steps))
            settings.episode_steps = self._episode_steps or ample_episode_steps(self.world, self.experience)
            if self.world.horizon is None and self.world.discount == 1:
                settings.patient = awaits_an_ending(self.explorer, self.experience)
            retune(self.explorer, self.experience, self.world.discount)
            self._review()
        settings.last_step = min(last_step, self.last_step, self._next_review)
        self._explore()

    def _play(self, agent: Agent, *memory: Any) -> None:
        respond = partial(self._guessing_masks, agent.respond)
        self.world.run(agent._replace(respond=respond), self.experience, self.explorer, *memory)

    def _guessing_masks(self, respond: Callable[..., int], senses: Senses, event: int, *memory: Any) -> int:
        """An outside environment may hide the mask at a truncation. A new state then gets a choice for every action.

        None is tried before the mask is seen. Choices cannot be removed, so then they share out the offered actions.
        """
        experience = self.experience
        if event == TRUNCATED and not senses.mask.any():
            known = int(experience.states.size[0])
            move = respond(senses._replace(mask=np.ones_like(senses.mask)), event, *memory)
            if experience.states.size[0] > known:
                self._guessed[senses.observation.tobytes()] = known
            return move
        if event in (RUNNING, TRUNCATED) and (state := self._guessed.pop(senses.observation.tobytes(), None)):
            first, end = experience.choice_start[state : state + 2]
            experience.choices["action"][first:end] = np.sort(np.resize(np.flatnonzero(senses.mask), end - first))
        return respond(senses, event, *memory)

    def _make_room(self) -> None:
        self.experience = roomy_experience(self.experience)
        self.explorer = roomy_explorer(self.explorer, self.experience)

    def _limit_passed(self) -> str | None:
        if too_large(self.experience):
            return f"saw more than {excess(self.experience)}; raise {self.size_limit} to go on"
        return None
