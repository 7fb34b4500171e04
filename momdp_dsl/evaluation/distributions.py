"""The exact distribution of a policy's returns, by carrying probability forward over (situation, accrued reward)."""

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.utility import Utility
from momdp_dsl.evaluation.chains import Chain, choices_of, first_places
from momdp_dsl.evaluation.expected import absolute, expected_return, overrun
from momdp_dsl.kernels.arrays import Floats, Ints, gather_runs, owners
from momdp_dsl.kernels.rows import float_keys, number_rows
from momdp_dsl.model.analysis import has_cycle
from momdp_dsl.model.model import END, Model
from momdp_dsl.policies.accruing import accrue
from momdp_dsl.policies.policy import BatchPolicy
from momdp_dsl.policies.resolution import accrued_keys, droppable, dropped_bits
from momdp_dsl.results.distribution import Distribution

# Past these the distribution is not enumerated: pairs in one step, and in all steps.
MAX_PAIRS, MAX_TOTAL_PAIRS = 2_000_000, 20_000_000
# A policy that weighs each action gets to weigh this many, if the pairs of one step were to last to the end.
MAX_WEIGHED = 8_000_000
# What a step on a cycle costs apart from its pairs, counted in pairs.
PAIRS_PER_STEP = 500
# On a cycle, episodes may end once the discount is this small, or be left out once their probability is...
NEGLIGIBLE = 1e-15
# ...but only when all that this loses is at most this share of the policy's size.
MOST_LOST = 1e-10
# At discount 1, a policy without a chain is given up after so many steps without an ending, or twice the states.
PATIENCE = 2_000


class TooManyReturns(Exception):
    pass


class _Tail:
    """Says when the episodes that still run on a cycle no longer matter. However rare they are, they may earn much."""

    def __init__(self, model: Model, utility: Utility | None) -> None:
        self._discount, self._utility = model.program.discount, utility
        self._collected, self._utility_size = np.zeros(len(model.program.objectives)), 0.0
        self._size, self._first_negligible = None, 0.0
        if isinstance(model, Chain):
            self._size = expected_return(absolute(model)).values
        rewards = np.abs(model.reward_rows, order="F")
        self._largest = rewards.max(axis=0, initial=0.0)
        self._least = rewards.min(axis=0, where=rewards > 0, initial=np.inf)

    def note_gains(self, gains: Floats, mass: Floats) -> None:
        self._collected += mass @ np.abs(gains)

    def note_returns(self, returns: Floats, mass: Floats) -> None:
        self._utility_size += self._size_in_utility(returns, mass)

    def can_be_cut(self, step: int, mass: Floats) -> bool:
        """Whether the running episodes may end here, with what they have accrued."""
        return self._discount**step < NEGLIGIBLE and self._is_small(self._to_come(step, mass.sum()))

    def can_be_dropped(self, step: int, accrued: Floats, mass: Floats) -> bool:
        if (running := mass.sum()) >= NEGLIGIBLE:
            return False
        self._first_negligible = self._first_negligible or running
        if self._size is None and self._discount == 1 and running > self._first_negligible / 2:
            return False  # it remains to be seen that the rare episodes end at all
        return (
            self._is_small(self._to_come(step, running) + mass @ np.abs(accrued))
            and self._size_in_utility(accrued, mass) <= NEGLIGIBLE * self._utility_size
        )

    def _to_come(self, step: int, running: float) -> Floats:
        """The absolute rewards ahead. With no discount and no chain, episodes count as half over."""
        if self._discount < 1:
            most = running * self._discount**step / (1 - self._discount) * self._largest
            return most if self._size is None else np.minimum(most, self._size - self._collected)
        if self._size is None or running == 0:
            return running * step * self._largest
        return self._size - self._collected

    def _is_small(self, lost: Floats) -> bool:
        # Where nothing has been collected yet, no bound on what may come is a share of the size.
        floor = 0.0 if self._size is not None else np.where(self._collected > 0, 0.0, NEGLIGIBLE * self._least)
        return bool((lost <= np.maximum(MOST_LOST * self._collected, floor)).all())

    def _size_in_utility(self, returns: Floats, mass: Floats) -> float:
        return 0.0 if self._utility is None else float(np.nansum(mass * np.abs(self._utility.where_defined(returns))))


def return_distribution(model: Model, policy: BatchPolicy, utility: Utility | None = None) -> Distribution:
    """In maximised signs, with the rare returns that matter to the mean or to `utility`.

    `model` is the policy's own chain, unless it sees the reward accrued. Raises TooManyReturns, or Unending.
    """
    discount, objectives = model.program.discount, len(model.program.objectives)
    state, mass = model.start_target.astype(np.int64), model.start_probability
    accrued, memory = np.zeros((len(state), objectives)), np.full(len(state), policy.first_memory)
    tail, dropped = _Tail(model, utility) if has_cycle(model) else None, dropped_bits(model.reward_rows)
    is_known = discount < 1 or isinstance(model, Chain)
    patience = MAX_TOTAL_PAIRS if is_known else max(PATIENCE, 2 * len(model.observations))
    returns, masses = [], []
    step = last_ending = total = weighed = 0
    while True:
        ends = state == END
        if tail and tail.can_be_cut(step, mass[~ends]):
            ends[:] = True
        if ends.any():
            returns.append(accrued[ends])
            masses.append(mass[ends])
            last_ending = step
            if tail:
                tail.note_returns(returns[-1], masses[-1])
        state, accrued, memory, mass = state[~ends], accrued[~ends], memory[~ends], mass[~ends]
        if ends.all() or (tail and tail.can_be_dropped(step, accrued, mass)):
            return merged(np.concatenate(returns), np.concatenate(masses), dropped)
        if step - last_ending > patience:
            raise overrun(model.program)
        if step.bit_count() <= 1:  # the length is not known ahead, so each doubling gets a small part of the drift
            pooled = dropped.clip(max=droppable(16 * step))
        first, mass = _pool(np.column_stack([state, memory, accrued_keys(accrued, pooled)]), mass)
        state, accrued, memory = state[first], accrued[first], memory[first]
        progress.report(f"evaluating step {step:,}")

        choice = state
        if policy.weighs_each_action:
            offered = int((model.choice_start[state + 1] - model.choice_start[state]).sum())
            if weighed + offered * _steps_ahead(model.program, step) > MAX_WEIGHED:
                raise TooManyReturns
            weighed += offered
        if not isinstance(model, Chain):
            choice, memory = choices_of(model, policy, memory, state, accrued, step)
        branches = int((model.outcome_start[choice + 1] - model.outcome_start[choice]).sum())
        total += len(state) + (PAIRS_PER_STEP if tail else 0)
        if len(state) > MAX_PAIRS or branches > 4 * MAX_PAIRS or total > MAX_TOTAL_PAIRS:
            raise TooManyReturns
        starts, outcomes = gather_runs(model.outcome_start, choice)
        source = owners(starts)
        gains = discount**step * model.rewards_of(outcomes)
        accrued = accrue(accrued[source], gains)
        state, memory = model.target[outcomes].astype(np.int64), memory[source]
        mass = mass[source] * model.probability[outcomes]
        if tail:
            tail.note_gains(gains, mass)
        step += 1


def _steps_ahead(program: Program, step: int) -> int:
    """A guess, where there is no horizon."""
    return 1 + step if program.horizon is None else program.horizon - step


def merged(returns: Floats, probabilities: Floats, dropped: Ints | None = None) -> Distribution:
    """With equal returns pooled. `dropped` says which bits do not count; by default, the last ten."""
    keys = float_keys(returns) if dropped is None else accrued_keys(returns, dropped)
    first, probabilities = _pool(keys, probabilities)
    return Distribution(returns[first], probabilities)


def _pool(keys: Ints, mass: Floats) -> tuple[Ints, Floats]:
    """The first row with each key, and the key's whole mass."""
    numbers = number_rows(keys)[1]
    return first_places(numbers), np.bincount(numbers, mass).astype(float)
