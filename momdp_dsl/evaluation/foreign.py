"""What a user's own policy is worth.

Copies of the policy are shown every outcome that they can meet. Two copies that pickle alike and have made the same
choice behave alike from then on, so a policy with finite memory unrolls into a finite chain, which is solved exactly.
A policy that cannot be copied or unrolled, or that does not play as its copies did, is simulated.
"""

import io
import operator
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from random import Random
from types import FunctionType, ModuleType
from typing import Any

import gymnasium
import numpy as np

from momdp_dsl.evaluation.distributions import TooManyReturns, Unending, checked_worth, merged, return_distribution
from momdp_dsl.evaluation.expected import expected_returns
from momdp_dsl.kernels.arrays import Floats, gather_runs
from momdp_dsl.model.model import END, Model
from momdp_dsl.policies.controller import ControllerPolicy, stationary_controllers
from momdp_dsl.results.distribution import Distribution
from momdp_dsl.verification.user_code import AgentFailure, blaming, parameters_of, wanted_keywords

# Unrolling one policy gives up past this many bytes of copies. Each question put to a copy counts some bytes more.
MAX_COPIED_BYTES, BYTES_PER_QUESTION = 50_000_000, 500
# The policy itself must make its copies' choices in this many episodes, or this many steps if they come first.
TRIAL_EPISODES, TRIAL_STEPS = 200, 2_000
FEWEST_EPISODES, MOST_EPISODES, SAMPLED_STEPS = 200, 50_000, 500_000
# An episode is cut once its discount has fallen this low. At discount 1 it counts as unending after MAX_LENGTH steps.
NEGLIGIBLE_DISCOUNT, MAX_LENGTH = 1e-12, 100_000

_SHARED = (FunctionType, ModuleType, type, gymnasium.Env)


class Player:
    """Plays policies of any accepted shape on a model. The starts count as the outcomes of one more choice."""

    def __init__(self, model: Model, policy: Any) -> None:
        self.model, self.policy, self.start = model, policy, len(model.action)
        self.outcome_start = np.append(model.outcome_start, len(model.target) + len(model.start_target))
        self.target = np.append(model.target, model.start_target)
        self.probability = np.append(model.probability, model.start_probability)
        self._keywords = _keywords_of(getattr(policy, "act", policy))

    def outcomes(self, choice: int) -> range:
        return range(self.outcome_start[choice], self.outcome_start[choice + 1])

    def reset(self) -> None:
        if hasattr(self.policy, "reset"):
            with blaming("a policy's reset"):
                self.policy.reset()

    def choose(self, policy: Any, outcome: int) -> int:
        """The policy's next choice once it has seen an outcome."""
        model, state = self.model, self.target[outcome]
        first = int(model.choice_start[state])
        offered = model.action[first : model.choice_start[state + 1]].tolist()
        mask = np.zeros(len(model.program.actions), np.int8)
        mask[offered] = 1
        known = {"reward": model.rewards_of(outcome) if outcome < len(model.target) else None, "mask": mask}
        keywords = {parameter: known[meaning] for parameter, meaning in self._keywords.items()}
        with blaming("a policy"):
            answer = getattr(policy, "act", policy)(model.observations[state].copy(), **keywords)
        with suppress(TypeError, ValueError):
            if (action := operator.index(answer.item() if hasattr(answer, "item") else answer)) in range(len(mask)):
                return first + (offered.index(action) if mask[action] else 0)
        raise AgentFailure(f"a policy chose {answer!r}; an action is a whole number from 0 to {len(mask) - 1}")


def _keywords_of(act: Callable[..., Any]) -> dict[str, str]:
    """Three required parameters are those of `Policy.act`, unless their names say otherwise."""
    parameters = list(parameters_of(act).values())[1:]
    required = [each.name for each in parameters if each.default is each.empty and each.kind < each.VAR_POSITIONAL]
    by_place = {required[0]: "reward", required[1]: "mask"} if len(required) == 2 else {}
    return by_place | wanted_keywords(act, "reward", "mask")


class _Copier:
    """Pickles all that a policy holds, except code and environments, which its copies share.

    A policy without `reset` has no memory of an episode, so it is shared whole, however large it is.
    """

    def __init__(self, policy: Any) -> None:
        self._shared: dict[int, Any] = {} if hasattr(policy, "reset") else {id(policy): policy}

    def freeze(self, policy: Any) -> bytes:
        pickler = pickle.Pickler(file := io.BytesIO())
        pickler.persistent_id = self._share  # type: ignore[method-assign]
        pickler.dump(policy)
        return file.getvalue()

    def thaw(self, frozen: bytes) -> Any:
        unpickler = pickle.Unpickler(io.BytesIO(frozen))
        unpickler.persistent_load = self._shared.__getitem__  # type: ignore[method-assign]
        return unpickler.load()

    def _share(self, part: Any) -> int | None:
        if isinstance(part, _SHARED):
            self._shared[id(part)] = part
        return id(part) if id(part) in self._shared else None


class Unrolled:
    """Node 0 makes the choice that leads to the starts. Every other is a choice with the policy's memory after it."""

    def __init__(self, player: Player) -> None:
        self.player, self.choices = player, [player.start]
        self.successors: list[list[int]] = []
        self._arrivals = [(0, 0)]  # per node: the node and the outcome from which it was first reached

    def explore(self) -> bool:
        """Whether the policy has been unrolled in full."""
        player, copier, spent = self.player, _Copier(self.player.policy), 0
        player.reset()
        node = outcome = 0
        numbers: dict[tuple[int, bytes], int] = {}
        try:
            memories = [copier.freeze(player.policy)]
            for node, memory in enumerate(memories):
                self.successors.append([])
                for outcome in player.outcomes(self.choices[node]):
                    if player.target[outcome] == END:
                        self.successors[node].append(END)
                        continue
                    if (spent := spent + len(memory) + BYTES_PER_QUESTION) > MAX_COPIED_BYTES:
                        return False
                    copy = copier.thaw(memory)
                    key = player.choose(copy, outcome), copier.freeze(copy)
                    if numbers.setdefault(key, len(memories)) == len(memories):
                        self.choices.append(key[0])
                        memories.append(key[1])
                        self._arrivals.append((node, outcome))
                    self.successors[node].append(numbers[key])
        except AgentFailure:
            self._replay(node, outcome)  # raises again, unless only the copy was at fault
            return False
        except Exception:  # pickling runs the user's code, which may refuse in any way
            return False
        return True

    def _replay(self, node: int, outcome: int) -> None:
        history = [outcome]
        while node:
            node, outcome = self._arrivals[node]
            history.append(outcome)
        self.player.reset()
        for outcome in reversed(history):
            self.player.choose(self.player.policy, outcome)

    def is_faithful(self) -> bool:
        """Copies miss random draws, and memory kept outside the policy. Outcomes are drawn evenly, to try rare ones."""
        player, random, steps = self.player, Random(0), 0
        for _ in range(TRIAL_EPISODES):
            player.reset()
            node = 0
            while steps < TRIAL_STEPS:
                outcomes = player.outcomes(self.choices[node])
                place = random.randrange(len(outcomes))
                if (node := self.successors[node][place]) == END:
                    break
                if player.choose(player.policy, outcomes[place]) != self.choices[node]:
                    return False
                steps += 1
        return True

    def as_model(self) -> Model:
        """The chain, as a model with one choice in each state."""
        model, choices = self.player.model, np.array(self.choices[1:], np.int64)
        starts, targets = (
            np.array([max(node - 1, END) for nodes in part for node in nodes], np.int32)
            for part in (self.successors[:1], self.successors[1:])
        )
        outcome_start, outcomes = gather_runs(model.outcome_start, choices)
        return replace(
            model,
            observations=model.observations[model.choice_start.searchsorted(choices, "right") - 1],
            choice_start=np.arange(len(choices) + 1),
            action=model.action[choices],
            outcome_start=outcome_start,
            target=targets,
            probability=model.probability[outcomes],
            reward_start=outcome_start,
            reward_rows=model.rewards_of(outcomes),
            start_target=starts,
        )


def outside_returns(model: Model, policy: Any, *, only_mean: bool) -> Distribution:
    """The policy's returns, maximised; with `only_mean`, perhaps just their mean. Raises Unending or AgentFailure."""
    player = Player(model, policy)
    unrolled = Unrolled(player)
    if unrolled.explore() and unrolled.is_faithful():
        chain = unrolled.as_model()
        only_policy = stationary_controllers(model.observations[:0], np.zeros(0, np.int64))
        mean = checked_worth(expected_returns(chain, only_policy))
        if only_mean:
            return Distribution(mean, np.ones(1))
        with suppress(TooManyReturns):
            return return_distribution(chain, ControllerPolicy(only_policy, 0))
    returns = np.array(list(_simulate(player)))
    return replace(merged(returns, np.full(len(returns), 1 / len(returns))), episodes=len(returns))


def _simulate(player: Player) -> Iterator[Floats]:
    model, random, steps = player.model, Random(0), 0
    discount, is_endless = model.program.discount, model.program.discount == 1 and model.program.horizon is None

    def outcome_of(choice: int) -> int:
        outcomes = player.outcomes(choice)
        return random.choices(outcomes, player.probability[outcomes.start : outcomes.stop].tolist())[0]

    for episode in range(MOST_EPISODES):
        if episode >= FEWEST_EPISODES and steps >= SAMPLED_STEPS:
            return
        player.reset()
        total, length, outcome = np.zeros(model.reward_rows.shape[1]), 0, outcome_of(player.start)
        while player.target[outcome] != END and discount**length > NEGLIGIBLE_DISCOUNT:
            if is_endless and length >= MAX_LENGTH:
                raise Unending
            outcome = outcome_of(player.choose(player.policy, outcome))
            total += discount**length * model.rewards_of(outcome)
            length += 1
        steps += length
        yield total
