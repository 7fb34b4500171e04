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
from momdp_dsl.planning.bellman import Advantages, Bellman, Tolerance
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.chains import Chain, Experience, closed_classes, components_under
from momdp_dsl.planning.components import Components

# Sweeps go on by themselves for this many edges, which is about what setting up a chain costs.
CHEAP_EDGES = 600_000
# Up to this many edges, values are polished to rounding, so that ties are seen as such.
MOST_EDGES_TO_POLISH = 100_000
FIRST_ACCURACY = 1e-3
# While the policy changes, an evaluation cuts its residual to this share.
COARSE_REDUCTION = 0.03
# A residual under this many roundings of the largest value may be noise, and so may the switches that it causes.
NOISE_UNITS, MOST_NOISY_ROUNDS, MOST_STALLED_ROUNDS = 1000, 30, 2
REFINEMENTS, REFINEMENT_GAIN = 4, 10**6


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
        self._experience = Experience()
        self._components: Components | None = None
        self._chain: Chain | None = None

    def fork(self, on_cycles: Callable[[Cycles], None] | None) -> "PolicyIteration":
        other = copy(self)
        other.on_cycles = on_cycles
        return other

    @property
    def chain(self) -> Chain:
        if self._chain is None:
            components = self._components or components_under(self.bellman.moves, self.policy)
            self._chain = Chain(self.bellman, self.policy, components, self._experience)
        return self._chain

    def first_values(self, reward: Numbers, budget: Budget) -> Numbers:
        """Where a policy may never end, sweeps must start from a policy's values: from above, cycles would look free."""
        bellman = self.bellman
        values = bellman.arithmetic.zeros(bellman.states)
        if bellman.may_stall:
            alone = PolicyIteration(bellman.under(self.policy), np.arange(bellman.states))
            alone.settle(reward[self.policy], values, settling_tolerance(bellman, FIRST_ACCURACY), budget)
        return values

    def settle(self, reward: Numbers, values: Numbers, tolerance: Tolerance, budget: Budget) -> None:
        """Improve the policy and `values` until a sweep leaves them within the tolerance, or rounding stops the gains."""
        bellman, arithmetic = self.bellman, self.bellman.arithmetic
        is_cheap = not (bellman.is_acyclic or arithmetic.eliminates)
        sweeps = 1 + CHEAP_EDGES // (bellman.edges + 100) * is_cheap
        least, noisy_rounds, stalled_rounds = math.inf, 0, 0
        while True:
            policy = self.policy.copy()
            residual = bellman.sweep(reward, values, policy, tolerance, sweeps, budget)
            has_switched, has_cycled = self._adopt(policy) if len(reward) > len(policy) else (False, False)
            if bellman.is_acyclic or not residual < math.inf or (residual == 0 and not has_cycled):
                return
            budget.spend()
            stalled_rounds = 0 if has_switched or 2 * residual < least else stalled_rounds + 1
            least = math.inf if has_switched else min(least, residual)
            sizes = abs(values)
            noisy_rounds += residual < NOISE_UNITS * arithmetic.unit * sizes.max()
            if stalled_rounds == MOST_STALLED_ROUNDS or noisy_rounds == MOST_NOISY_ROUNDS:
                return
            progress.report(f"policy iteration, residual {float(residual):.2g}")
            allowed = tolerance.amount + (tolerance.share + 8 * arithmetic.unit) * sizes
            reduction = COARSE_REDUCTION if has_switched and not has_cycled else float(tolerance.share)
            self.chain.solve(reward, values, allowed, reduction, budget)
            sweeps = min(sweeps, 1 + 8 * has_switched)

    def estimates(self, reward: Numbers, values: Numbers, tolerance: Tolerance, budget: Budget) -> Iterator[Estimate]:
        """Ever finer. After the first, each solves for the correction, with the advantages as the rewards."""
        bellman = self.bellman
        self.settle(reward, values, tolerance, budget)
        advantages = bellman.advantages(reward, values, budget)
        yield Estimate(values, advantages)
        amount = tolerance.amount + tolerance.share * abs(values)
        for refinement in range(REFINEMENTS):
            advantages = bellman.advantages(reward, values, budget) if refinement else advantages
            shaped = advantages.value - advantages.error  # so that rounding alone causes no switch
            shaped[self.policy] = advantages.value[self.policy]
            step, amount = bellman.arithmetic.zeros(len(values)), amount / REFINEMENT_GAIN
            self.settle(shaped, step, Tolerance(amount + bellman.arithmetic.tiny, 0 * tolerance.share), budget)
            finer = bellman.advantages(advantages.value, step, budget)
            values = values + step
            yield Estimate(values, Advantages(finer.value, finer.error + advantages.error))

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


def is_polished(bellman: Bellman) -> bool:
    return bellman.edges <= MOST_EDGES_TO_POLISH or bellman.arithmetic.eliminates
