"""The exact distribution of a policy's returns, by carrying probability forward over (situation, accrued reward)."""

from collections.abc import Callable

import numpy as np

from momdp_dsl import progress
from momdp_dsl.kernels.arrays import Floats, Ints, gather_runs, owners
from momdp_dsl.kernels.rows import find_rows, float_keys, number_rows
from momdp_dsl.model.analysis import has_cycle
from momdp_dsl.model.model import END, Model
from momdp_dsl.policies.accruing import AccruingPolicy, accrue
from momdp_dsl.policies.controller import NO_NODE, ControllerPolicy, follow_all
from momdp_dsl.results.distribution import Distribution

# Past these the distribution is not enumerated: pairs in one step, and in all steps.
MAX_PAIRS, MAX_TOTAL_PAIRS = 2_000_000, 20_000_000
# What a step costs apart from its pairs, counted in pairs.
PAIRS_PER_STEP = 500
# On a cycle, episodes end once the discount is this small, and are left out once their probability is.
NEGLIGIBLE = 1e-15
# At discount 1, so many steps without an ending, or twice the number of states, count as never ending.
PATIENCE = 2_000
MASK_CELLS_PER_CALL = 1 << 22

# Gives the wanted actions and the policy's next memory, from states, the step, accrued rewards and its memory.
Decide = Callable[[Ints, int, Floats, Ints], tuple[Ints, Ints]]


class TooManyReturns(Exception):
    pass


class Unending(Exception):
    pass


def return_distribution(model: Model, policy: AccruingPolicy | ControllerPolicy) -> Distribution:
    """In maximised signs. Raises TooManyReturns, or Unending."""
    decide, first_memory = (
        _of_controller(model, policy) if isinstance(policy, ControllerPolicy) else _of_accruing(model, policy)
    )
    discount, objectives = model.program.discount, len(model.program.objectives)
    state, mass = model.start_target.astype(np.int64), model.start_probability
    accrued, memory = np.zeros((len(state), objectives)), np.full(len(state), first_memory)
    action_keys = owners(model.choice_start) * len(model.program.actions) + model.action
    returns, masses, is_cyclic = [], [], has_cycle(model)
    step = last_ending = total = 0
    while True:
        ends = state == END
        if is_cyclic and discount**step < NEGLIGIBLE:
            ends[:] = True
        if ends.any():
            returns.append(accrued[ends])
            masses.append(mass[ends])
            last_ending = step
        if ends.all() or (is_cyclic and mass[~ends].sum() < NEGLIGIBLE):
            return merged(np.concatenate(returns), np.concatenate(masses))
        if discount == 1 and step - last_ending > max(PATIENCE, 2 * len(model.observations)):
            raise Unending
        state, accrued, memory, mass = state[~ends], accrued[~ends], memory[~ends], mass[~ends]
        first, mass = _pool(np.column_stack([state, memory, float_keys(accrued)]), mass)
        state, accrued, memory = state[first], accrued[first], memory[first]
        progress.report(f"evaluating step {step:,}")

        action, memory = decide(state, step, accrued, memory)
        key = state * len(model.program.actions) + action
        choice = action_keys.searchsorted(key).clip(max=len(action_keys) - 1)
        choice = np.where(action_keys[choice] == key, choice, model.choice_start[state])
        branches = int((model.outcome_start[choice + 1] - model.outcome_start[choice]).sum())
        total += len(state) + PAIRS_PER_STEP
        if len(state) > MAX_PAIRS or branches > 4 * MAX_PAIRS or total > MAX_TOTAL_PAIRS:
            raise TooManyReturns
        starts, outcomes = gather_runs(model.outcome_start, choice)
        source = owners(starts)
        accrued = accrue(accrued[source], discount**step * model.rewards_of(outcomes))
        state, memory = model.target[outcomes].astype(np.int64), memory[source]
        mass = mass[source] * model.probability[outcomes]
        step += 1


def merged(returns: Floats, probabilities: Floats) -> Distribution:
    first, probabilities = _pool(float_keys(returns), probabilities)
    return Distribution(returns[first], probabilities)


def _pool(keys: Ints, mass: Floats) -> tuple[Ints, Floats]:
    """The first row with each key, and the key's whole mass."""
    numbers = number_rows(keys)[1]
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1)), np.bincount(numbers, mass).astype(float)


def _of_accruing(model: Model, policy: AccruingPolicy) -> tuple[Decide, int]:
    actions = len(model.program.actions)

    def choose(state: Ints, step: int, accrued: Floats) -> Ints:
        starts, choices = gather_runs(model.choice_start, state)
        masks = np.zeros((len(state), actions), np.bool_)
        masks[owners(starts), model.action[choices]] = True
        return policy.choose(model.observations[state], np.full(len(state), step), accrued, masks)

    def decide(state: Ints, step: int, accrued: Floats, memory: Ints) -> tuple[Ints, Ints]:
        rows = max(1, min(MASK_CELLS_PER_CALL // actions, 1 << 15))
        batches = (slice(first, first + rows) for first in range(0, len(state), rows))
        return np.concatenate([choose(state[batch], step, accrued[batch]) for batch in batches]), memory

    return decide, 0


def _of_controller(model: Model, policy: ControllerPolicy) -> tuple[Decide, int]:
    controllers = policy.controllers
    known_state = find_rows(controllers.known, model.observations)

    def decide(state: Ints, step: int, accrued: Floats, node: Ints) -> tuple[Ints, Ints]:
        node = follow_all(controllers.tables, node, known_state[state])
        return np.where(node == NO_NODE, 0, controllers.action[node]), node

    return decide, int(controllers.roots[policy.index])
