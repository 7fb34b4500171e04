"""Many copies of a spec's environment as one Gymnasium vector environment."""

from collections.abc import Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.compiler.copies import RESTART, WAIT, Copies
from momdp_dsl.envs.gym_env import Info, InvalidAction, SpecEnv, first_draw, text_of, valid_actions
from momdp_dsl.kernels.arrays import Bools, Floats, Ints

Seeds = int | Sequence[int | None] | None


class SpecVectorEnv(VectorEnv):
    """With the same seeds and actions, it gives what a `SyncVectorEnv` of single environments would.

    Rewards have one row per copy. Like MO-Gymnasium's vector environments, it has the `reward_space` of one copy.
    """

    def __init__(
        self, single: SpecEnv, num_envs: int, autoreset_mode: AutoresetMode | str, max_episode_steps: int | None
    ) -> None:
        if single.render_mode == "human":
            raise MomdpError("a vector environment renders one text per copy", "use render_mode='ansi'")
        self.num_envs, self.autoreset_mode = _count("num_envs", num_envs), _mode(autoreset_mode)
        self._step_limit = np.inf if max_episode_steps is None else _count("max_episode_steps", max_episode_steps)
        self.metadata = {**single.metadata, "render_modes": ["ansi"], "autoreset_mode": self.autoreset_mode}
        self.program, self.spec, self.render_mode = single.program, single.spec, single.render_mode
        self.single_observation_space, self.single_action_space = single.observation_space, single.action_space
        self.observation_space = batch_space(single.observation_space, self.num_envs)
        self.action_space = batch_space(single.action_space, self.num_envs)
        self.reward_dim, self.pareto_front, self._single = single.reward_dim, single.pareto_front, single
        self._copies = Copies(single.program, self.num_envs, None)
        self._numbers = np.arange(self.num_envs)
        self._lengths = np.zeros(self.num_envs, np.int64)
        self._over = np.zeros(self.num_envs, np.bool_)  # terminated or truncated, and not yet reset
        self._needs_reset = True

    @property
    def reward_space(self) -> spaces.Box:
        return self._single.reward_space

    def reset(self, *, seed: Seeds = None, options: Info | None = None) -> tuple[Ints, Info]:
        """Copy k gets `seed + k`, or `seed[k]`. `options["reset_mask"]` picks the copies to reset."""
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, np.bool_)))
        if chosen.shape != (self.num_envs,) or chosen.dtype != np.bool_:
            raise MomdpError(f"reset_mask must be {self.num_envs} booleans, one per copy")
        if self._needs_reset and not chosen.all():
            raise ResetNeeded("reset every copy before using a reset_mask")
        if seed is not None:
            self._seed(seed, chosen)
        self._restart(chosen)
        return self._copies.observations.copy(), self._mask_info()

    def step(self, actions: Any) -> tuple[Ints, Floats, Bools, Bools, Info]:
        copies, playing = self._copies, ~self._over
        actions = self._checked(actions)
        replaced = playing & ~copies.masks[self._numbers, actions]
        self._move(np.where(playing, actions, RESTART))
        self._lengths = (self._lengths + 1) * playing
        rewards, terminated, truncated = copies.rewards.copy(), copies.ended.copy(), self._lengths >= self._step_limit
        self._over = terminated | truncated
        final: Info = {}
        if self.autoreset_mode == AutoresetMode.SAME_STEP and self._over.any():
            final, playing = self._final_info(replaced), ~self._over
            self._restart(self._over)
        info = self._mask_info() | _with_presence(playing, action_replaced=replaced & playing) | final
        return copies.observations.copy(), rewards, terminated, truncated, info

    def action_masks(self) -> Bools:
        if self._needs_reset:
            raise ResetNeeded("call reset() before action_masks()")
        return self._copies.masks.copy()

    def render(self) -> Any:
        if self.render_mode is None:
            return self._single.render()  # which warns
        if self._needs_reset:
            raise ResetNeeded("call reset() before render()")
        states = zip(self._copies.observations, self._copies.over[:, 0], strict=True)
        return tuple(text_of(self.program, *state) for state in states)

    def _seed(self, seed: Any, chosen: Bools) -> None:
        seeds = [int(seed) + copy for copy in range(self.num_envs)] if isinstance(seed, Integral) else seed
        if np.shape(seeds) != (self.num_envs,):
            raise MomdpError(f"the seed must be one whole number, or a list of {self.num_envs}")
        super().reset(seed=seeds[0])
        for copy in np.flatnonzero(chosen):
            if seeds[copy] is not None:
                self._copies.random[copy] = first_draw(seeding.np_random(seeds[copy])[0])

    def _checked(self, actions: Any) -> Ints:
        if self._needs_reset:
            raise ResetNeeded("call reset() before step()")
        if self.autoreset_mode == AutoresetMode.DISABLED and self._over.any():
            raise ResetNeeded(f"copy {self._over.argmax()} is over; reset it with options={{'reset_mask': ...}}")
        with suppress(ValueError):  # a ragged list
            given = np.asarray(actions)
            fits = given.shape == (self.num_envs,) and given.dtype.kind in "iu"
            if fits and given.min() >= 0 and given.max() < len(self.program.actions):
                return given.astype(np.int64, copy=False)
        raise InvalidAction(
            f"the actions are {actions!r}", f"give {self.num_envs} actions, each {valid_actions(self.program)}"
        )

    def _move(self, moves: Ints) -> None:
        self._needs_reset = True  # and stays so if the spec has a fault, which leaves the copies half moved
        self._copies.move(moves)
        self._needs_reset = False

    def _restart(self, chosen: Bools) -> None:
        self._move(np.where(chosen, RESTART, WAIT))
        self._lengths[chosen] = 0
        self._over = self._over & ~chosen

    def _mask_info(self) -> Info:
        """It holds for every copy, even when only some were reset."""
        return _with_presence(np.ones(self.num_envs, np.bool_), action_mask=self._copies.masks.astype(np.int8))

    def _final_info(self, replaced: Bools) -> Info:
        """How the episodes that are over ended, which a reset in the same step would hide."""
        observations = np.full(self.num_envs, None, object)
        for copy in np.flatnonzero(self._over):
            observations[copy] = self._copies.observations[copy].copy()
        masks = (self._copies.masks & self._over[:, None]).astype(np.int8)
        last = _with_presence(self._over, action_mask=masks, action_replaced=replaced & self._over)
        return _with_presence(self._over, final_obs=observations, final_info=last)


def _with_presence(present: Bools, **entries: Any) -> Info:
    """Gymnasium pairs each key with `_key`, which marks the copies that it holds for."""
    return entries | {f"_{key}": present.copy() for key in entries}


def _count(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or value < 1:
        raise MomdpError(f"{name} must be a whole number, 1 or more, not {value!r}")
    return int(value)


def _mode(given: AutoresetMode | str) -> AutoresetMode:
    try:
        return AutoresetMode(given)
    except ValueError:
        modes = ", ".join(mode.value for mode in AutoresetMode)
        raise MomdpError(f"autoreset_mode is {given!r}", f"choose one of {modes}") from None
