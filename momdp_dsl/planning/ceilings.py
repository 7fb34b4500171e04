"""Ever tighter proved ceilings on the optimum of one weighted sum, each with the best policy found so far.

They climb a ladder: iterative solves, then their refinement, then elimination, then ever longer decimals. Whoever asks
stops as soon as the ceiling is near enough to a proved value.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.pareto.workspace import CANCELLATION
from momdp_dsl.planning.arithmetic import DOUBLES, Arithmetic, Numbers, ladder
from momdp_dsl.planning.bellman import Advantages
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.certificates import closed_forms, margin_by_components, solved_margin
from momdp_dsl.planning.chains import TooDense
from momdp_dsl.planning.cycles import Merged, UnlimitedGain, merged_cycles, refuse_gain
from momdp_dsl.planning.ending import Problem
from momdp_dsl.planning.policy_iteration import Cycles, Estimate, PolicyIteration, settling_tolerance
from momdp_dsl.planning.values import ACCURACY, Hint

# A choice is tied if its advantage is within this many times the rounding.
TIED = 64


class _Stalled(Exception):
    """The search for a certificate has closed a cycle."""


class Ceilings:
    """`ceiling` holds at every moment. `policy` ends, and `values` are what it is thought to be worth."""

    def __init__(self, problem: Problem, weights: Floats, policy: Ints, values: Floats | None) -> None:
        self.problem, self._weights = problem, weights
        self.reward = np.empty(len(problem.graph.reward))
        _weigh(problem.graph.reward, weights, self.reward)
        self.ceiling = np.full(len(policy), np.inf)
        self._iteration = PolicyIteration(problem.bellman, policy)
        self._is_cold, self.values = values is None, np.zeros(len(policy)) if values is None else values
        self._advantages: Advantages | None = None
        self._merged: tuple[Merged, Ceilings, Iterator[None]] | None = None

    @property
    def policy(self) -> Ints:
        return self._iteration.policy

    @property
    def hint(self) -> Hint:
        return Hint(self._weights, self.values, self._iteration.experience)

    def tightening(self, budget: Budget, slack: float = 0.0) -> Iterator[None]:
        """Yields whenever the ceiling may have fallen. A `slack` makes the first try rough. Raises UnlimitedGain."""
        self._refuse_gaining_loops(budget)
        with suppress(TooDense):
            for arithmetic in ladder(self.problem.bellman.edges):
                steps = self._in_one_arithmetic(arithmetic, budget, slack if arithmetic is DOUBLES else 0.0)
                while True:
                    with arithmetic.in_force(), np.errstate(all="ignore"):  # for this search alone, not for the asker
                        if next(steps, False) is False:
                            break
                    yield

    def ties(self, share: float) -> Bools:
        """The choices that lose no more than rounding, or that share of their state's value."""
        bellman, nothing_tied = self.problem.bellman, (np.full(len(self.reward), np.nan),) * 2
        value, error = (part.astype(float, copy=False) for part in self._advantages or nothing_tied)
        is_tied = value + TIED * error + share * abs(self.values)[bellman.owner] * bellman.moves.leave >= 0
        is_tied[self.policy] = True
        return is_tied & (bellman.moves.leave > 0)

    def guess(self, budget: Budget) -> None:
        """Lower the ceiling as far as it goes without solving anything."""
        bellman, zeros = self.problem.bellman, np.zeros(len(self.values))
        with np.errstate(all="ignore"):
            for margin in closed_forms(bellman, self.reward, zeros, self.reward):
                self._lower(zeros, margin)
            for margin in margin_by_components(bellman, self.reward):
                self._lower(zeros, margin)
            gain = np.add(*bellman.advantages(self.reward, self.values, budget))
            for margin in closed_forms(bellman, self.reward, self.values, gain):
                self._lower(self.values, margin)

    def _in_one_arithmetic(self, arithmetic: Arithmetic, budget: Budget, slack: float) -> Iterator[None]:
        bellman, reward = self.problem.bellman.in_arithmetic(arithmetic), arithmetic.of(self.reward)
        tolerance = settling_tolerance(bellman, ACCURACY, slack)
        self._iteration = iteration = PolicyIteration(bellman, self.policy, lambda cycles: self._refuse(cycles, budget))
        is_warm, self._is_cold = arithmetic is DOUBLES and not self._is_cold, False
        values = self.values if is_warm else iteration.first_values(reward, budget)
        self.values = values.astype(float, copy=False)

        def stall(cycles: Cycles) -> None:
            self._refuse(cycles, budget)
            raise _Stalled

        for number, estimate in enumerate(iteration.estimates(reward, values, tolerance, budget)):
            self.values, gain = estimate.values.astype(float, copy=False), np.add(*estimate.advantages)
            self._advantages = estimate.advantages
            for margin in closed_forms(bellman, reward, estimate.values, gain):
                self._lower(estimate.values, margin)
                yield
            try:
                if (
                    not bellman.is_acyclic
                    and (found := solved_margin(iteration, reward, estimate, gain, budget, stall)) is not None
                ):
                    self._lower(estimate.values, found)
            except _Stalled:
                self._merge(self._tied(estimate) if number else None, budget)
            self._lower_by_merging()
            yield

    def _lower(self, values: Numbers, margin: Numbers) -> None:
        values, margin = values.astype(float, copy=False), margin.astype(float, copy=False)
        ceiling = values + margin
        ceiling += 2.0**-51 * np.where(ceiling == 0, 0.0, abs(values) + abs(margin))
        np.fmin(self.ceiling, ceiling, out=self.ceiling, where=ceiling > -np.inf)

    def _tied(self, estimate: Estimate) -> Bools:
        value, error = estimate.advantages
        return abs(value) <= TIED * (error + abs(value[self.policy]).max())

    def _merge(self, is_tied: Bools | None, budget: Budget) -> None:
        """Cycles without rewards come first: they are known without any estimate."""
        for tied in (self.reward == 0, is_tied):
            if (
                self._merged is None
                and tied is not None
                and (found := merged_cycles(self.problem, self.reward, tied, budget))
            ):
                smaller = Ceilings(found.problem, np.ones(1), found.problem.ending_policy, None)
                self._merged = found, smaller, smaller.tightening(budget)

    def _lower_by_merging(self) -> None:
        if self._merged:
            merged, smaller, steps = self._merged
            with suppress(UnlimitedGain):  # only the problem itself can tell a gain from the rounding of potentials
                for _ in zip(range(3), steps, strict=False):
                    pass
            self._lower(merged.potential, smaller.ceiling[merged.state])

    def _refuse(self, cycles: Cycles, budget: Budget) -> None:
        refuse_gain(self.problem, self._weights, cycles, self.policy, budget)

    def _refuse_gaining_loops(self, budget: Budget) -> None:
        """Sweeps pass over a choice that never leaves its state."""
        bellman = self.problem.bellman
        for choice in np.flatnonzero((bellman.moves.leave == 0) & (self.reward > 0))[:1]:
            policy, states = self.policy.copy(), bellman.owner[[choice]]
            policy[states] = choice
            self._refuse(Cycles(policy, states, states), budget)
            self.reward[(bellman.moves.leave == 0) & (self.reward > 0)] = 0.0


@kernel
def _weigh(reward: Floats, weights: Floats, into: Floats) -> None:
    for choice in range(len(reward)):
        total = size = 0.0
        for objective in range(len(weights)):
            term = weights[objective] * reward[choice, objective]
            total, size = total + term, size + abs(term)
        into[choice] = total if abs(total) > CANCELLATION * size else 0.0
