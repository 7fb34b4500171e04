"""A user's own policy, behind the interface of ours.

Copies of the policy are shown every outcome that they can meet. Two copies that pickle alike behave alike from then on,
so a policy with finite memory unrolls into a finite chain. One that cannot be copied or unrolled, or that does not
play as its copies did, has no chain, and is sampled.
"""

import io
import operator
import pickle
from collections.abc import Callable
from contextlib import suppress
from random import Random
from types import FunctionType, ModuleType
from typing import Any

import gymnasium
import numpy as np

from momdp_dsl.base.foreign import AgentFailure, blaming, parameters_of, wanted_keywords
from momdp_dsl.evaluation.chains import Chain, chain_of
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.model.model import END, Model
from momdp_dsl.policies.policy import BatchPolicy, Situations, first_offered

# Unrolling one policy gives up past this many bytes of copies. Each question put to a copy counts some bytes more.
MAX_COPIED_BYTES, BYTES_PER_QUESTION = 50_000_000, 500
# The policy itself must make its copies' choices in this many episodes, or this many steps if they come first.
TRIAL_EPISODES, TRIAL_STEPS = 200, 2_000

_FRESH, _BEGUN = 0, 1
_SHARED = (FunctionType, ModuleType, type, gymnasium.Env)
Question = tuple[Ints, dict[str, Any]]  # an observation, and the keywords that go with it


class ForeignPolicy(BatchPolicy):
    """A function of the observation, or an object with `act` and perhaps `reset`. Its faults are AgentFailures."""

    plays_alone = True

    def __init__(self, policy: Any) -> None:
        self.policy, self._keywords = policy, _keywords_of(getattr(policy, "act", policy))
        self.sees_rewards = "reward" in self._keywords.values()
        self._chains: dict[Model, Chain | None] = {}

    def step(self, memory: Ints, seen: Situations) -> tuple[Ints, Ints]:
        if memory[0] == _FRESH:
            self.reset()
        question = self.question(seen.observations[0], seen.masks[0], None if memory[0] == _FRESH else seen.rewards[0])
        action = _answer(self.policy, question, seen.masks.shape[1])
        return np.array([action]), np.array([_BEGUN])

    def reset(self) -> None:
        if hasattr(self.policy, "reset"):
            with blaming("a policy's reset"):
                self.policy.reset()

    def question(self, observation: Ints, mask: Bools, reward: Floats | None) -> Question:
        known = {"reward": None if reward is None else reward.copy(), "mask": mask.astype(np.int8)}
        return observation.copy(), {name: known[meaning] for name, meaning in self._keywords.items()}

    def unrolled(self, model: Model) -> Chain | None:
        if model not in self._chains:
            self._chains[model] = None
            with suppress(CannotCopy):
                chain = chain_of(model, _Copies(self))
                self._chains[model] = chain if self._plays_as(model, chain) else None
        return self._chains[model]

    def _plays_as(self, model: Model, chain: Chain) -> bool:
        """Copies miss random draws, and memory kept outside the policy. Outcomes are drawn evenly, to try rare ones."""
        random, steps = Random(0), 0
        for _ in range(TRIAL_EPISODES):
            self.reset()
            node, reward = random.choice(chain.start_target.tolist()), None
            while node != END and steps < TRIAL_STEPS:
                state, mask = chain.state[node], np.zeros(len(model.program.actions), np.bool_)
                mask[model.action[model.choice_start[state] : model.choice_start[state + 1]]] = True
                action = _answer(self.policy, self.question(model.observations[state], mask, reward), len(mask))
                if first_offered(mask, action) != chain.action[node]:
                    return False
                outcome = random.randrange(chain.outcome_start[node], chain.outcome_start[node + 1])
                node, reward, steps = chain.target[outcome], chain.rewards_of(outcome), steps + 1
        return True


class CannotCopy(Exception):
    pass


class Freezer:
    """Pickles all that an object holds, except code, environments and the `shared` objects. Raises CannotCopy."""

    def __init__(self, *shared: Any) -> None:
        self._shared = {id(each): each for each in shared}

    def frozen(self, whole: Any) -> bytes:
        pickler = pickle.Pickler(file := io.BytesIO())
        pickler.persistent_id = self._share  # type: ignore[method-assign]
        _copying(pickler.dump, whole)
        return file.getvalue()

    def thawed(self, frozen: bytes) -> Any:
        unpickler = pickle.Unpickler(io.BytesIO(frozen))
        unpickler.persistent_load = self._shared.__getitem__  # type: ignore[method-assign]
        return _copying(unpickler.load)

    def _share(self, part: Any) -> int | None:
        if isinstance(part, _SHARED):
            self._shared[id(part)] = part
        return id(part) if id(part) in self._shared else None


class _Copies(BatchPolicy):
    """A memory is the number of a pickled copy.

    A policy without `reset` has no memory of an episode, so it is shared whole, however large it is.
    """

    def __init__(self, original: ForeignPolicy) -> None:
        self._original, self.sees_rewards, self._spent = original, original.sees_rewards, 0
        policy = original.policy
        self._freezer = Freezer() if hasattr(policy, "reset") else Freezer(policy)
        original.reset()
        # The fresh copy stays apart from any that pickles alike, as it alone is given no reward.
        self._frozen = [self._freezer.frozen(policy)]
        self._numbers: dict[bytes, int] = {}
        self._arrivals: dict[int, tuple[int, Question]] = {}  # how each later memory was first reached

    def step(self, memory: Ints, seen: Situations) -> tuple[Ints, Ints]:
        actions, memories = np.zeros((2, len(memory)), np.int64)
        for row, before in enumerate(memory.tolist()):
            self._spent += len(self._frozen[before]) + BYTES_PER_QUESTION
            if self._spent > MAX_COPIED_BYTES:
                raise CannotCopy
            copy, reward = self._freezer.thawed(self._frozen[before]), None if before == _FRESH else seen.rewards[row]
            question = self._original.question(seen.observations[row], seen.masks[row], reward)
            try:
                actions[row] = _answer(copy, question, seen.masks.shape[1])
            except AgentFailure:
                self._replay(before, question, seen.masks.shape[1])  # raises again, unless only the copy was at fault
                raise CannotCopy from None
            memories[row] = after = self._numbers.setdefault(frozen := self._freezer.frozen(copy), len(self._frozen))
            if after == len(self._frozen):
                self._frozen.append(frozen)
                self._arrivals[after] = before, question
        return actions, memories

    def _replay(self, memory: int, last: Question, actions: int) -> None:
        history = [last]
        while memory != _FRESH:
            memory, question = self._arrivals[memory]
            history.append(question)
        self._original.reset()
        for question in reversed(history):
            _answer(self._original.policy, question, actions)


def _copying(action: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return action(*arguments)
    except Exception:  # pickling runs the user's code, which may refuse in any way
        raise CannotCopy from None


def _answer(policy: Any, question: Question, actions: int) -> int:
    with blaming("a policy"):
        answer = getattr(policy, "act", policy)(question[0], **question[1])
    with suppress(TypeError, ValueError):
        if (action := operator.index(answer.item() if hasattr(answer, "item") else answer)) in range(actions):
            return action
    raise AgentFailure(f"a policy chose {answer!r}; an action is a whole number from 0 to {actions - 1}")


def _keywords_of(act: Callable[..., Any]) -> dict[str, str]:
    """Three required parameters are those of `Policy.act`, unless their names say otherwise."""
    parameters = list(parameters_of(act).values())[1:]
    required = [each.name for each in parameters if each.default is each.empty and each.kind < each.VAR_POSITIONAL]
    by_place = {required[0]: "reward", required[1]: "mask"} if len(required) == 2 else {}
    return by_place | wanted_keywords(act, "reward", "mask")
