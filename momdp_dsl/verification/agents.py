"""Run a user's own learner, and score each answer that it gives on the way."""

import inspect
import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from momdp_dsl.base import progress
from momdp_dsl.base.foreign import AgentFailure, blaming, wanted_keywords
from momdp_dsl.compiler.utility import Utility, compile_utility
from momdp_dsl.evaluation.sampling import Source
from momdp_dsl.exchange.environments import make_env
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import clock
from momdp_dsl.model.compiled import CompiledSpec
from momdp_dsl.verification.agent_envs import LEARNING, Budgeted, OutOfTime, for_evaluation
from momdp_dsl.verification.answers import Scorer, handover_of
from momdp_dsl.verification.grading import Answer
from momdp_dsl.verification.user_code import Agent, seeded_globally

MOST_CHECKPOINTS = 10_000
OFFERED = ("seed", "steps", "discount", "utility", "eval_env")  # to an agent that names them


class Task(NamedTuple):
    source: Source  # where policies are scored
    new_env: Callable[[], gymnasium.Env]
    utility: str | None
    seed: int
    steps: int | None
    time_limit: float | None = None


class Checkpoint(NamedTuple):
    answer: Answer
    steps: int
    episodes: int
    seconds: float  # the agent's own, without scoring


class Training(NamedTuple):
    checkpoints: list[Checkpoint]  # at least one, by ascending steps
    stopped: str | None


def run_agent(agent: Agent, compiled: CompiledSpec, utility_name: str | None, seed: int, steps: int | None) -> Answer:
    """Its last answer. Raises AgentFailure."""
    task = Task(compiled, partial(make_env, compiled.spec), utility_name, seed, steps)
    return train(agent.function, task).checkpoints[-1].answer


def train(function: Callable[..., Any], task: Task) -> Training:
    """Raises AgentFailure."""
    utility = None if task.utility is None else compile_utility(task.source.program, task.utility)
    scorer, time_limit = Scorer(task.source, utility), task.time_limit or math.inf
    by_steps: dict[int, Checkpoint] = {}
    seconds, stopped = 0.0, None
    with seeded_globally(task.seed), Budgeted(task.new_env(), task.steps, task.seed) as env:
        handovers = map(handover_of, _yielded_or_returned(function, env, _keywords(function, task, utility)))
        for taken in count():
            progress.report(LEARNING)
            began = clock()
            env.deadline = began + time_limit - seconds
            try:
                with blaming("the agent"):
                    handover = next(handovers, None)
            except OutOfTime:
                stopped = f"reached the time limit of {time_limit:g} s"
                break
            seconds += clock() - began
            env.hold_to_budget()  # in case the agent caught the failure
            if handover is None:
                break
            if taken == MOST_CHECKPOINTS:
                raise AgentFailure(f"it yielded more than {MOST_CHECKPOINTS:,} times; yield less often")
            with seeded_globally(task.seed):  # so that the policies' own draws leave the learner's as they were
                scorer.take(handover)
            by_steps[env.steps_taken] = Checkpoint(scorer.answer(), env.steps_taken, env.episodes_begun, seconds)
    if stopped and not by_steps:
        raise AgentFailure(f"it {stopped} before it gave a policy; give it more time, or yield policies on the way")
    nothing = Checkpoint(scorer.answer(), env.steps_taken, env.episodes_begun, seconds)
    return Training(list(by_steps.values()) or [nothing], stopped)


def _keywords(function: Callable[..., Any], task: Task, utility: Utility | None) -> dict[str, Any]:
    wanted = wanted_keywords(function, *OFFERED)
    known = {
        "seed": task.seed,
        "steps": task.steps,
        "discount": task.source.program.discount,
        "utility": None if utility is None else partial(_utility_of, utility),
        "eval_env": for_evaluation(task.new_env(), task.seed) if "eval_env" in wanted else None,
    }
    return {name: known[meaning] for name, meaning in wanted.items() if known[meaning] is not None}


def _yielded_or_returned(function: Callable[..., Any], env: Budgeted, keywords: dict[str, Any]) -> Iterator[Any]:
    given = function(env, **keywords)
    if not inspect.isgenerator(given) or given.__name__ == "<genexpr>":  # the latter is just a lazy collection
        yield given
    elif (last := (yield from given)) is not None:
        yield last


def _utility_of(utility: Utility, returns: ArrayLike) -> Floats:
    """For one return or an array of them, in the signs of the environment's rewards."""
    rows = np.asarray(returns, float)
    return utility(rows.reshape(-1, rows.shape[-1])).reshape(rows.shape[:-1])[()]
