"""The returns of controllers in simulated episodes, for models that are too large to enumerate."""

import math
from typing import NamedTuple

import numpy as np

from momdp_dsl import progress
from momdp_dsl.compiler.program import Program
from momdp_dsl.envs.simulator import FAILED, RUNNING, Simulator, failure, new_simulator, reset, step
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.kernels.rows import RowTable, add_rows, find_row, new_table
from momdp_dsl.policies.controller import NO_NODE, Controllers, LinkTables, follow

# An episode is cut once its discount has fallen this low. At discount 1 it counts as unending after MAX_LENGTH steps.
NEGLIGIBLE_DISCOUNT = 1e-6
MAX_LENGTH = 1_000_000
STEPS_PER_SLICE = 100_000
# Each mean takes between these numbers of episodes; within that, all policies together take about this many steps.
FEWEST_EPISODES, MOST_EPISODES, TOTAL_STEPS = 50, 20_000, 5_000_000
# Far from any seed that a user gives a learner, so that scoring does not replay the episodes it learned from.
SCORING_SEED = 2**61


class Runner(NamedTuple):
    tables: LinkTables
    known: RowTable
    discount: float
    max_length: int
    cut_is_unending: bool


def mean_returns(program: Program, controllers: Controllers, roots: Ints | None = None) -> tuple[Floats, Floats]:
    """Per root, the mean return and its standard error, maximised. NaN where an episode did not end at discount 1.

    Every policy meets the same random numbers, so that differences between them are sharper than their errors.
    """
    roots = controllers.roots if roots is None else roots
    runner = _runner(program, controllers)
    means, errors = np.zeros((2, len(roots), len(program.objectives)))
    for place, root in enumerate(roots.tolist()):
        progress.report("scoring by simulation", place / len(roots))
        returns = _sample(
            program, runner, root, FEWEST_EPISODES, MOST_EPISODES, TOTAL_STEPS // len(roots), SCORING_SEED
        )
        means[place] = returns.mean(axis=0)
        errors[place] = returns.std(axis=0) / math.sqrt(max(len(returns) - 1, 1))
    return means, errors


def _runner(program: Program, controllers: Controllers) -> Runner:
    known = new_table(len(program.observation_sizes), len(controllers.observations))
    add_rows(known, controllers.observations)
    discount = float(program.discount)
    length = MAX_LENGTH if discount == 1 else math.ceil(math.log(NEGLIGIBLE_DISCOUNT) / math.log(discount))
    return Runner(controllers.tables, known, discount, program.horizon or length, discount == 1)


def _sample(program: Program, runner: Runner, root: int, fewest: int, most: int, steps: int, seed: int) -> Floats:
    simulator = new_simulator(program, seed)
    returns = np.zeros((most, len(program.objectives)))
    counts = np.zeros(2, np.int64)
    while counts[0] < most and (counts[0] < fewest or counts[1] < steps):
        if _run_episodes(simulator, runner, root, returns, counts, min(steps, STEPS_PER_SLICE)) == FAILED:
            raise failure(program, simulator)
        if math.isnan(returns[counts[0] - 1, 0]):
            break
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
        if event == RUNNING and runner.cut_is_unending:
            for objective in range(returns.shape[1]):
                returns[counts[0], objective] = math.nan
        counts[0] += 1
        counts[1] += length
    return RUNNING
