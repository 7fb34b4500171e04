"""Inexact policy iteration: sweeps switch choices, and each policy is evaluated only as far as the next sweep needs.

The policy always ends. A switch that closes an endless cycle is shown to `on_cycles`, and then taken back.
"""

import math
from collections.abc import Callable, Iterator
from copy import copy
from typing import NamedTuple

import numpy as np

from momdp_dsl import progress
from momdp_dsl.kernels.arrays import Ints
from momdp_dsl.planning.arithmetic import Numbers
from momdp_dsl.planning.bellman import LONG_ROW, Advantages, Bellman, Tolerance
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.chains import Chain, Experience, closed_classes, components_under
from momdp_dsl.planning.components import Components

# Sweeps go on by themselves for this many edges, which is about what setting up a chain costs.
CHEAP_EDGES, FEWEST_CHEAP_SWEEPS = 600_000, 8
MOST_SWEPT_EDGES = 100_000_000
# Up to this many edges, values are polished to rounding, so that ties are seen as such.
MOST_EDGES_TO_POLISH = 100_000
# While the policy changes, an evaluation cuts its residual to this share.
COARSE_REDUCTION, FIRST_REDUCTION = 0.03, 1e-4
# A residual under this many roundings of the largest value may be noise, and so may the switches that it causes.
NOISE_UNITS, MOST_NOISY_ROUNDS, MOST_STALLED_ROUNDS = 1000, 30, 2
REFINEMENTS, MOST_REFINEMENTS, REFINEMENT_GAIN = 3, 50, 10**6


class Cycles(NamedTuple):
    """Closed classes of a policy."""

    policy: Ints
    states: Ints
    home: Ints  # for each of those states, the one that stands for its class


class Estimate(NamedTuple):
    """Values, with the advantages of a sum of which they are the rounding. So those may be far finer."""

    values: Numbers
    advantages: Advantages


class PolicyIteration:
    def __init__(self, bellman: Bellman, policy: Ints, on_cycles: Callable[[Cycles], None] | None = None) -> None:
        self.bellman, self.policy, self.on_cycles = bellman, policy, on_cycles
        self.experience = Experience()
        self._components: Components | None = None
        self._chain: Chain | None = None

    def fork(self, on_cycles: Callable[[Cycles], None] | None = None) -> "PolicyIteration":
        """One that starts from the same policy and chain, and leaves this one as it is."""
        other = copy(self)
        other.on_cycles, other._chain = on_cycles, self._chain and self._chain.fork()
        other.experience = other._chain.experience if other._chain else copy(self.experience)
        return other

    @property
    def chain(self) -> Chain:
        if self._chain is None:
            bellman = self.bellman
            # On long rows the search for components costs as much as the solve, and seldom finds any.
            is_dense = bellman.edges > LONG_ROW * len(bellman.owner) and not bellman.arithmetic.eliminates
            components = self._components or (
                bellman.components if is_dense else components_under(bellman.moves, self.policy)
            )
            self._chain = Chain(bellman, self.policy, components, self.experience)
        return self._chain

    def first_values(self, reward: Numbers, budget: Budget) -> Numbers:
        """Where a policy may never end, sweeps must start from a policy's values. From above, cycles look free."""
        bellman = self.bellman
        values = bellman.arithmetic.zeros(bellman.states)
        if bellman.may_stall:
            tolerance = settling_tolerance(bellman, 1.0)
            if _cheap_sweeps(bellman) < FEWEST_CHEAP_SWEEPS or bellman.under(self.policy).sweep(
                reward[self.policy], values, np.arange(len(values)), tolerance, _cheap_sweeps(bellman), budget
            ):
                self.chain.solve(reward, values, tolerance.amount, FIRST_REDUCTION, budget)
        return values

    def settle(self, reward: Numbers, values: Numbers, tolerance: Tolerance, budget: Budget) -> None:
        """Improve the policy and `values` until a sweep leaves them within the tolerance, or rounding ends the gains."""
        bellman, unit = self.bellman, self.bellman.arithmetic.unit
        has_choices, sweeps = len(reward) > len(values), _cheap_sweeps(bellman)
        least, noisy_rounds, stalled_rounds = math.inf, 0, 0
        if not (has_choices or bellman.is_acyclic) and sweeps < FEWEST_CHEAP_SWEEPS:
            self._evaluate(reward, values, tolerance, float(tolerance.share), budget)
        while True:
            policy = self.policy.copy()
            residual = bellman.sweep(reward, values, policy, tolerance, sweeps, budget)
            has_switched, has_cycled = self._adopt(policy) if has_choices else (False, False)
            if bellman.is_acyclic or not residual < math.inf or (residual == 0 and not has_cycled):
                return
            budget.spend()
            stalled_rounds = 0 if has_switched or 2 * residual < least else stalled_rounds + 1
            least = math.inf if has_switched else min(least, residual)
            noisy_rounds += residual < NOISE_UNITS * unit * abs(values).max()
            if stalled_rounds == MOST_STALLED_ROUNDS or noisy_rounds == MOST_NOISY_ROUNDS:
                return
            progress.report(f"policy iteration, residual {float(residual):.2g}")
            reduction = COARSE_REDUCTION if has_switched and not has_cycled else float(tolerance.share)
            work = self._evaluate(reward, values, tolerance, reduction, budget)
            # While the policy changes, sweeps get about as much work as evaluations.
            affordable = max(min(work // 2, MOST_SWEPT_EDGES) // bellman.edges, min(sweeps, FEWEST_CHEAP_SWEEPS), 1)
            sweeps = affordable if has_switched else 1

    def estimates(self, reward: Numbers, values: Numbers, tolerance: Tolerance, budget: Budget) -> Iterator[Estimate]:
        """Ever finer. After the first, each solves for the correction, with the advantages as the rewards."""
        bellman, arithmetic = self.bellman, self.bellman.arithmetic
        self.settle(reward, values, tolerance, budget)
        advantages = bellman.advantages(reward, values, budget)
        yield Estimate(values, advantages)
        amount, rounds_left = tolerance.amount + tolerance.share * abs(values), REFINEMENTS
        for _ in range(MOST_REFINEMENTS):
            shaped, before = advantages.value - advantages.error, self.policy  # rounding alone must cause no switch
            shaped[before] = advantages.value[before]
            step, amount = arithmetic.zeros(len(values)), amount / REFINEMENT_GAIN
            self.settle(shaped, step, Tolerance(amount + arithmetic.tiny, 0 * tolerance.share), budget)
            finer = bellman.advantages(advantages.value, step, budget)
            values = values + step
            yield Estimate(values, Advantages(finer.value, finer.error + advantages.error))
            # On a slow chain a gain shows only in a refinement, and moves the values so far that it takes another.
            has_moved = self.policy is not before and (abs(step) > abs(values) / REFINEMENT_GAIN).any()
            rounds_left = REFINEMENTS if has_moved else rounds_left - 1
            if rounds_left == 0 or not abs(values).max() < math.inf:
                return
            advantages = bellman.advantages(reward, values, budget)

    def _evaluate(self, reward: Numbers, values: Numbers, tolerance: Tolerance, reduction: float, budget: Budget) -> int:
        allowed = tolerance.amount + (tolerance.share + 8 * self.bellman.arithmetic.unit) * abs(values)
        return self.chain.solve(reward, values, allowed, reduction, budget)

    def _adopt(self, policy: Ints) -> tuple[bool, bool]:
        """Says whether any switch stays, and whether any closed a cycle and was taken back."""
        moves, components, has_cycled = self.bellman.moves, None, False
        while (policy != self.policy).any():
            if self.bellman.may_stall:
                components = components_under(moves, policy)
                closed = closed_classes(moves, policy, components)
                if len(closed):
                    states = np.flatnonzero(np.isin(components.of_node, closed))
                    if self.on_cycles:
                        home = components.members[components.start[components.of_node[states]]]
                        self.on_cycles(Cycles(policy.copy(), states, home))
                    policy[states], has_cycled = self.policy[states], True
                    continue
            self.policy, self._components, self._chain = policy, components, None
            return True, has_cycled
        return False, has_cycled


def settling_tolerance(bellman: Bellman, accuracy: float, slack: float = 0.0) -> Tolerance:
    """How little a sweep should move the values, for a proof to that share of them or to within `slack`."""
    arithmetic, per_step = bellman.arithmetic, bellman.usual_stop / 4
    share = 0.0 if is_polished(bellman) else accuracy * per_step
    return Tolerance(np.full(bellman.states, arithmetic.of(slack * per_step) + arithmetic.tiny), arithmetic.of(share))


def _cheap_sweeps(bellman: Bellman) -> int:
    return 1 if bellman.is_acyclic or bellman.arithmetic.eliminates else 1 + CHEAP_EDGES // (bellman.edges + 100)


def is_polished(bellman: Bellman) -> bool:
    return bellman.edges <= MOST_EDGES_TO_POLISH or bellman.arithmetic.eliminates
