"""The two interfaces of a policy: `Policy` for users, one episode at a time, and `BatchPolicy` for the evaluator."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.kernels.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from momdp_dsl.language.spec import Spec


class Policy(ABC):
    """Call `reset` when an episode begins, then `act` once per step."""

    spec: "Spec | None" = None  # what it was made for, which names its observations and actions

    @abstractmethod
    def reset(self) -> None: ...

    @abstractmethod
    def act(self, observation: ArrayLike, reward: ArrayLike | None = None, mask: ArrayLike | None = None) -> int:
        """The next action. `reward` is the environment's last one, and `mask` its `info["action_mask"]`."""


class Situations(NamedTuple):
    """A row for each of some episodes."""

    observations: np.ndarray
    masks: Bools  # the offered actions
    steps: Ints  # taken so far; given only to a policy that `sees_accrued`
    rewards: Floats  # the discounted sum so far if the policy `sees_accrued`, and otherwise the last one; maximised


class BatchPolicy(ABC):
    """It keeps no episode of its own. Whoever plays it holds each episode's memory, which is one whole number."""

    first_memory = 0
    sees_rewards = False  # the last reward can change what it does
    sees_accrued = False  # it goes by the step and the reward accrued, so it makes no finite chain
    plays_alone = False  # it hides a memory after all, so it takes one episode at a time
    weighs_each_action = False  # by a network, so a step costs microseconds for each one that is offered
    planned_steps = 0  # an episode of this length is no sign that it never ends

    @abstractmethod
    def step(self, memory: Ints, seen: Situations) -> tuple[Ints, Ints]:
        """Each episode's action, and its memory afterwards. An action that is not offered runs the first that is."""


def as_row(observation: ArrayLike, entries: int) -> np.ndarray:
    """The observation's entries, or a refusal of what cannot be an observation for this policy."""
    if isinstance(observation, tuple) and len(observation) in (2, 5) and isinstance(observation[-1], dict):
        call = "observation, info = env.reset()" if len(observation) == 2 else "observation, *rest = env.step(action)"
        raise MomdpError("act takes the observation alone, not the environment's whole answer", call)
    row = np.ravel(observation)
    if len(row) != entries or row.dtype.kind not in "iubf":
        raise MomdpError(f"this policy takes observations like its environment's, of length {entries}, not {row}")
    return row


def first_offered(mask: ArrayLike | None, wanted: int | None) -> int:
    """The wanted action if there is one and it is offered; else the first offered, as the environment would run."""
    if mask is None:
        return wanted or 0
    offered = np.asarray(mask)
    return wanted if wanted is not None and offered[wanted] else int(offered.argmax())


class Policies(Sequence[Policy]):
    """A front's policies, each built when it is asked for."""

    def __init__(self, build: Callable[[int], Policy], keys: ArrayLike, spec: "Spec | None" = None) -> None:
        self._build, self._keys, self._spec = build, np.asarray(keys, np.int64), spec

    @classmethod
    def of_one(cls, policy: Policy) -> "Policies":
        """Each user gets a copy, with an episode of its own."""
        return cls(partial(_copy_of, policy), [0])

    def __len__(self) -> int:
        return len(self._keys)

    @overload
    def __getitem__(self, index: int) -> Policy: ...

    @overload
    def __getitem__(self, index: slice) -> "Policies": ...

    def __getitem__(self, index: int | slice) -> "Policy | Policies":
        if isinstance(index, slice):
            return self.take(np.arange(len(self))[index])
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no policy {index}: there are {len(self)}, counted from 0")
        policy = self._build(int(self._keys[index]))
        policy.spec = self._spec
        return policy

    def take(self, indices: ArrayLike) -> "Policies":
        return Policies(self._build, self._keys.take(np.asarray(indices, np.int64)), self._spec)

    def wrapped(self, wrap: Callable[[Policy], Policy]) -> "Policies":
        return Policies(partial(_wrapped, wrap, self._build), self._keys, self._spec)

    def made_for(self, spec: "Spec | None") -> "Policies":
        return Policies(self._build, self._keys, spec)

    def __repr__(self) -> str:
        return f"<{len(self)} policies>"


def _copy_of(policy: Policy, _: int) -> Policy:
    fresh = copy(policy)
    fresh.reset()  # scoring may have played it
    return fresh


def _wrapped(wrap: Callable[[Policy], Policy], build: Callable[[int], Policy], key: int) -> Policy:
    return wrap(build(key))
