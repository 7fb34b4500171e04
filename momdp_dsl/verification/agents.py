"""Run a user's own learner, and find what its answer is worth."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from numbers import Real
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from momdp_dsl.base import progress
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.foreign import AgentFailure, blaming, wanted_keywords
from momdp_dsl.compiler.utility import Utility, compile_utility
from momdp_dsl.evaluation.evaluator import mean_worth, tickets_in
from momdp_dsl.evaluation.expected import Unending
from momdp_dsl.exchange.environments import make_env
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.model.compiled import CompiledSpec
from momdp_dsl.results.records import Result
from momdp_dsl.verification.grading import Answer
from momdp_dsl.verification.user_code import Agent, seeded_globally


class Budgeted(gymnasium.Wrapper):
    """The last step of the budget is `truncated`, and one more fails the agent."""

    def __init__(self, env: gymnasium.Env, steps: int | None) -> None:
        super().__init__(env)
        self.budget, self.steps_taken = steps, 0

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        self.steps_taken += 1
        self.hold_to_budget()
        observation, reward, terminated, _, info = self.env.step(action)
        return observation, reward, terminated, self.steps_taken == self.budget and not terminated, info

    @property
    def spec(self) -> Any:  # type: ignore[override]
        """Without this wrapper, so `gymnasium.make(env.spec)` gives a plain environment, outside the budget."""
        return self.env.spec

    def hold_to_budget(self) -> None:
        if self.budget is not None and self.steps_taken > self.budget:
            raise AgentFailure(f"it went past its {self.budget:,} steps; take a `steps` parameter, and stop there")

    def __getattr__(self, name: str) -> Any:
        """Gymnasium's wrappers hide attributes such as `reward_dim`."""
        if name == "env" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.env, name)


def run_agent(agent: Agent, compiled: CompiledSpec, utility_name: str | None, seed: int, steps: int | None) -> Answer:
    """Raises AgentFailure."""
    utility = None if utility_name is None else compile_utility(compiled.program, utility_name)
    env = Budgeted(make_env(compiled.spec), steps)
    env.reset(seed=seed)
    env.action_space.seed(seed)
    score = None if utility is None else partial(_utility_of, utility)
    known = {"seed": seed, "steps": steps, "discount": compiled.program.discount, "utility": score}
    wanted = wanted_keywords(agent.function, *(name for name, value in known.items() if value is not None))
    with seeded_globally(seed):
        with blaming("the agent"):
            parts = _parts(agent.function(env, **{name: known[meaning] for name, meaning in wanted.items()}))
        env.hold_to_budget()  # in case the agent caught the failure
        policies = [part for part in parts if _is_policy(part)]
        width = len(compiled.program.signs) if utility is None else 1
        estimates = np.array([_estimate(part, width) for part in parts if not _is_policy(part)]).reshape(-1, width)
        if len(estimates) and not policies:
            return Answer(None, estimates)
        if utility is not None and len(policies) > 1:
            raise AgentFailure(f"it returned {len(policies)} policies for one utility; return the one that it chooses")
        worths = []
        for number, policy in enumerate(policies):
            progress.report("scoring the policies", number / len(policies))
            with suppress(Unending):
                worths.append(_worth(compiled, policy, utility))
    is_sampled = any(error is not None for _, error in worths)
    errors = np.array([np.zeros(width) if error is None else error for _, error in worths]) if is_sampled else None
    return Answer(
        np.array([mean for mean, _ in worths]).reshape(-1, width), estimates, errors, len(policies) - len(worths)
    )


def _utility_of(utility: Utility, returns: ArrayLike) -> Floats:
    """For one return or an array of them, in the signs of the environment's rewards."""
    rows = np.asarray(returns, float)
    return utility(rows.reshape(-1, rows.shape[-1])).reshape(rows.shape[:-1])[()]


def _is_policy(part: Any) -> bool:
    return callable(getattr(part, "act", part))


def _parts(returned: Any) -> list[Any]:
    """The policies and the estimates in what an agent returned, however they are paired or nested."""
    if isinstance(returned, Result):
        return list(returned.policies)
    returned = returned.tolist() if hasattr(returned, "tolist") else returned  # an array or a tensor
    if _is_policy(returned) or isinstance(returned, str | bytes) or not isinstance(returned, Iterable):
        return [returned]
    items = list(returned.items() if isinstance(returned, Mapping) else returned)
    if items and all(isinstance(item, Real) for item in items):
        return [items]
    return [part for item in items for part in _parts(item)]


def _estimate(part: Any, width: int) -> Floats:
    with suppress(TypeError, ValueError, OverflowError):
        row = np.array(part, float).ravel()
        if not isinstance(part, str) and len(row) == width and np.isfinite(row).all():
            return row
    value = "finite number" if width == 1 else f"vector of {width} finite numbers"
    raise AgentFailure(f"it returned {part!r:.80}, which is neither a policy nor a {value}")


def _worth(compiled: CompiledSpec, policy: Any, utility: Utility | None) -> tuple[Floats, Floats | None]:
    """The mean and, if it was sampled, its standard error. Raises Unending."""
    try:
        drawn = tickets_in(compiled.program, policy)
    except MomdpError as misfit:
        raise AgentFailure(str(misfit)) from None
    mean, error, _ = mean_worth(compiled, drawn, utility)
    return np.atleast_1d(mean), None if error is None else np.atleast_1d(error)
