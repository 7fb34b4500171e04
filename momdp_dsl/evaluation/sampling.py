"""The returns of policies in simulated episodes, for models that are too large to enumerate."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.base.errors import LimitError
from momdp_dsl.compiler.copies import RESTART, WAIT, Copies
from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.simulator import FAILED, RUNNING, Simulator, failure, new_simulator, reset, step
from momdp_dsl.evaluation.distributions import PATIENCE, Unending
from momdp_dsl.evaluation.sizes import controller_sizes
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.kernels.rows import RowTable, find_row
from momdp_dsl.model.build import build_model
from momdp_dsl.model.model import Model
from momdp_dsl.policies.accruing import AccruingPolicy, accrue
from momdp_dsl.policies.controller import NO_NODE, ControllerPolicy, Controllers, LinkTables, follow

# An episode is cut once its discount has fallen this low. At discount 1 it counts as unending after MAX_LENGTH steps.
NEGLIGIBLE_DISCOUNT = 1e-6
MAX_LENGTH = 1_000_000
# In a model of up to so many states, a controller's chain says whether such an episode would have ended.
MAX_STATES_TO_EXPLAIN = 2_000_000
STEPS_PER_SLICE = 100_000
BATCH_CELLS = 1 << 23
# Each mean takes between these numbers of episodes; within that, all policies together take about this many steps.
FEWEST_EPISODES, MOST_EPISODES, TOTAL_STEPS = 50, 20_000, 5_000_000
# Far from any seed that a user gives a learner, so that scoring does not replay the episodes it learned from.
SCORING_SEED = 2**61


class Runner(NamedTuple):
    tables: LinkTables
    known: RowTable
    discount: float
    max_length: int


def mean_returns(program: Program, controllers: Controllers, roots: Ints) -> tuple[Floats, Floats]:
    """Per root, the mean return and its standard error, maximised. NaN where an episode did not end at discount 1."""
    means, errors = np.zeros((2, len(roots), len(program.objectives)))
    for place, root in enumerate(roots.tolist()):
        progress.report("scoring by simulation", place / len(roots))
        steps = TOTAL_STEPS // len(roots)
        returns = _sample(program, controllers, root, FEWEST_EPISODES, MOST_EPISODES, steps, SCORING_SEED)
        means[place] = returns.mean(axis=0)
        errors[place] = returns.std(axis=0) / math.sqrt(max(len(returns) - 1, 1))
    return means, errors


def sample_returns(
    program: Program, policy: AccruingPolicy | ControllerPolicy, episodes: int | None = None, seed: int = SCORING_SEED
) -> Floats:
    """One row per episode, maximised; by default, as many as a few seconds allow. Raises as `overrun` says."""
    if isinstance(policy, ControllerPolicy):
        root = int(policy.controllers.roots[policy.index])
        fewest, most = episodes or FEWEST_EPISODES, episodes or MOST_EPISODES
        returns = _sample(program, policy.controllers, root, fewest, most, TOTAL_STEPS, seed)
        if np.isnan(returns[-1, 0]):
            raise overrun(program, policy)
        return returns
    episodes = episodes or min(MOST_EPISODES, max(TOTAL_STEPS // 10 // longest_episode(program), 2_000))
    copies = Copies(program, min(episodes, max(BATCH_CELLS // (len(program.actions) + 256), 1)), seed)
    batches = range(0, episodes, len(copies.ended))
    return np.concatenate([_run_batch(copies, policy, first / episodes) for first in batches])[:episodes]


def overrun(program: Program, policy: ControllerPolicy, model: Model | None = None) -> Unending | LimitError:
    """What an episode that reached MAX_LENGTH means: a limit if the policy is proved to end, and otherwise Unending."""
    with suppress(LimitError):
        model = model or build_model(program, max_states=MAX_STATES_TO_EXPLAIN)
    if model is None or np.isnan(controller_sizes(model, policy.controllers, [policy.index])).any():
        return Unending()
    return LimitError(
        f"the policy is sure to end in {program.name}, but its episodes are too long to follow: "
        f"one was still running after {MAX_LENGTH:,} steps",
        "md.evaluate without a utility gives its expected return; for more, try --set horizon=N",
    )


def longest_episode(program: Program) -> int:
    if program.horizon is not None:
        return program.horizon
    return MAX_LENGTH if program.discount == 1 else math.ceil(math.log(NEGLIGIBLE_DISCOUNT, program.discount))


def _run_batch(copies: Copies, policy: AccruingPolicy, done: float) -> Floats:
    program, count = copies.program, len(copies.ended)
    copies.move(np.full(count, RESTART))
    returns, waited = np.zeros_like(copies.rewards), 0
    for taken in range(longest_episode(program)):
        progress.report("simulating", done)
        live, moves = np.flatnonzero(~copies.ended), np.full(count, WAIT)
        moves[live] = policy.choose(
            copies.observations[live], np.full(len(live), taken), returns[live], copies.masks[live]
        )
        copies.move(moves)
        returns = accrue(returns, program.discount**taken * copies.rewards)
        if copies.ended.all():
            return returns
        waited = 0 if copies.ended[live].any() else waited + 1
        patience = max(PATIENCE, policy.planned_steps, TOTAL_STEPS / (len(live) + 100))  # few copies cost little
        if program.discount == 1 and program.horizon is None and waited > patience:
            raise Unending
    if program.discount == 1:
        raise Unending
    return returns


def _sample(
    program: Program, controllers: Controllers, root: int, fewest: int, most: int, steps: int, seed: int
) -> Floats:
    runner = Runner(controllers.tables, controllers.known, float(program.discount), longest_episode(program))
    simulator = new_simulator(program, seed)
    returns = np.zeros((most, len(program.objectives)))
    counts = np.zeros(2, np.int64)
    while counts[0] < most and (counts[0] < fewest or counts[1] < steps):
        if _run_episodes(simulator, runner, root, returns, counts, min(steps, STEPS_PER_SLICE)) == FAILED:
            raise failure(program, simulator)
        if math.isnan(returns[counts[0] - 1, 0]):
            break
        if fewest == most:
            progress.report("simulating", counts[0] / most)
    return returns[: counts[0]]


@kernel
def _run_episodes(simulator: Simulator, runner: Runner, root: int, returns: Floats, counts: Ints, steps: int) -> int:
    """Run whole episodes for about `steps` steps. `counts` holds the episodes and the steps so far."""
    pause_at = counts[1] + max(steps, 1)
    while counts[0] < len(returns) and counts[1] < pause_at:
        node, weight, length = root, 1.0, 0
        event = reset(simulator)
        while event == RUNNING and length < runner.max_length:
            node = follow(runner.tables, node, find_row(runner.known, simulator.observation))
            event = step(simulator, 0 if node == NO_NODE else runner.tables.action[node])
            for objective in range(returns.shape[1]):
                returns[counts[0], objective] += weight * simulator.reward[objective]
            weight *= runner.discount
            length += 1
        if event == FAILED:
            return FAILED
        if event == RUNNING and runner.discount == 1:
            for objective in range(returns.shape[1]):
                returns[counts[0], objective] = math.nan
        counts[0] += 1
        counts[1] += length
    return RUNNING
