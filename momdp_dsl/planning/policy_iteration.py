"""Inexact policy iteration: sweeps switch choices, and each policy is evaluated only as far as the next sweep needs.

The policy always ends. A switch that closes an endless cycle is shown to `on_cycles`, and then taken back.
"""

import math
from collections.abc import Callable, Iterator
from copy import copy
from typing import NamedTuple

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.kernels.arrays import Ints
from momdp_dsl.planning.arithmetic import Number, Numbers
from momdp_dsl.planning.bellman import LONG_ROW, Advantages, Bellman, Tolerance
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.chains import Chain, Experience, closed_classes, components_under, surely_ends
from momdp_dsl.planning.components import Components

# Sweeps go on by themselves for this many edges, which is about what setting up a chain costs.
CHEAP_EDGES, FEWEST_CHEAP_SWEEPS = 600_000, 8
MOST_SWEPT_EDGES, SETUP_PER_STATE = 200_000_000, 50
NEARLY_ALL, MANY_STATES = 0.9, 1000
# Up to this many edges, values are polished to rounding, so that ties are seen as such.
MOST_EDGES_TO_POLISH = 100_000
# While the policy changes, an evaluation cuts its residual to this share.
COARSE_REDUCTION, FIRST_REDUCTION = 0.03, 1e-4
MOST_SETBACKS = 3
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
    resolution: Numbers  # per state: the residual that was aimed at


class _Watch:
    """Follows the residuals: it tightens rough evaluations that mislead, and sees when only rounding is left."""

    def __init__(self) -> None:
        self.reduction = COARSE_REDUCTION
        self._least = self._least_of_this_policy = math.inf
        self._setbacks = self._noisy_rounds = self._stalled_rounds = 0

    def goes_on(self, residual: Number, noise: Number, has_switched: bool, has_cycled: bool) -> bool:
        # Rounding can make a fair cycle look as if it gained, round after round.
        self._noisy_rounds += residual < noise or (has_cycled and 2 * residual >= self._least)
        self._setbacks = 0 if residual < self._least else self._setbacks + 1
        self._least = min(self._least, residual)
        if self._setbacks >= MOST_SETBACKS:
            self.reduction *= COARSE_REDUCTION
        is_stalled = not has_switched and 2 * residual >= self._least_of_this_policy
        self._stalled_rounds = self._stalled_rounds + 1 if is_stalled else 0
        self._least_of_this_policy = math.inf if has_switched else min(self._least_of_this_policy, residual)
        return self._stalled_rounds < MOST_STALLED_ROUNDS and self._noisy_rounds < MOST_NOISY_ROUNDS


class PolicyIteration:
    def __init__(
        self,
        bellman: Bellman,
        policy: Ints,
        on_cycles: Callable[[Cycles], None] | None = None,
        experience: Experience | None = None,
    ) -> None:
        self.bellman, self.policy, self.on_cycles = bellman, policy, on_cycles
        self.experience = copy(experience) or Experience()
        self.limit: Number = math.inf  # values past this are of no use
        self._components: Components | None = None
        self._chain: Chain | None = None

    def fork(self, on_cycles: Callable[[Cycles], None] | None = None) -> "PolicyIteration":
        """One that starts from the same policy and chain, and leaves this one as it is."""
        other = copy(self)
        other.on_cycles, other._chain = on_cycles, self._chain and self._chain.fork()
        other.experience = other._chain.experience if other._chain else copy(self.experience)
        return other

    def prepare(self) -> Chain:
        """The policy's chain, which is set up when it is first needed."""
        if self._chain is None:
            bellman = self.bellman
            components = self._components or (
                bellman.components if self._is_one_piece else components_under(bellman.moves, self.policy)
            )
            if components is not bellman.components and not bellman.arithmetic.eliminates:
                self.experience.is_connected = components.sizes.max() > max(NEARLY_ALL * bellman.states, MANY_STATES)
            self._chain = Chain(bellman, self.policy, components, self.experience)
        return self._chain

    @property
    def _is_one_piece(self) -> bool:
        """Whether to spare the search for components, which costs as much as a solve and would find little."""
        bellman = self.bellman
        is_dense = bellman.edges > max(LONG_ROW * len(bellman.owner), CHEAP_EDGES)
        return (self.experience.is_connected or is_dense) and not (
            bellman.arithmetic.eliminates or self.experience.lingers
        )

    def first_values(self, reward: Numbers, budget: Budget) -> Numbers:
        """Where a policy may never end, sweeps must start from a policy's values. From above, cycles look free."""
        bellman = self.bellman
        values = bellman.arithmetic.zeros(bellman.states)
        if bellman.may_stall:
            tolerance = settling_tolerance(bellman, 1.0)
            if _cheap_sweeps(bellman) < FEWEST_CHEAP_SWEEPS or bellman.under(self.policy).sweep(
                reward[self.policy], values, np.arange(len(values)), tolerance, _cheap_sweeps(bellman), budget
            ):
                self.prepare().solve(reward, values, tolerance.amount, FIRST_REDUCTION, budget)
        return values

    def settle(self, reward: Numbers, values: Numbers, tolerance: Tolerance, budget: Budget) -> None:
        """Improve the policy and `values` until a sweep leaves them within the tolerance, or rounding ends gains."""
        bellman, watch = self.bellman, _Watch()
        has_choices, sweeps = len(reward) > len(values), _cheap_sweeps(bellman)
        if not (has_choices or bellman.is_acyclic) and sweeps < FEWEST_CHEAP_SWEEPS and not values.any():
            self._evaluate(reward, values, tolerance, float(tolerance.share), budget)
        while True:
            policy = self.policy.copy()
            residual = bellman.sweep(reward, values, policy, tolerance, sweeps, budget)
            has_switched, has_cycled = self._adopt(policy, values) if has_choices else (False, False)
            if bellman.is_acyclic or not residual < self.limit or (residual == 0 and not has_cycled):
                return
            largest = abs(values).max()
            noise = NOISE_UNITS * bellman.arithmetic.unit * largest
            if largest > self.limit or not watch.goes_on(residual, noise, has_switched, has_cycled):
                return
            progress.report(f"policy iteration, residual {float(residual):.2g}")
            # On a chain that lingers, a switch on rough values can lose nearly all.
            is_rough = has_switched and not (has_cycled or self.experience.lingers)
            reduction = watch.reduction if is_rough else float(tolerance.share)
            work = self._evaluate(reward, values, tolerance, reduction, budget)
            # While the policy changes, sweeps get about as much work as evaluations.
            affordable = min(work // 2 + SETUP_PER_STATE * len(values), MOST_SWEPT_EDGES) // bellman.edges
            is_swept = has_switched and not bellman.arithmetic.digits
            sweeps = max(affordable, min(sweeps, FEWEST_CHEAP_SWEEPS)) if is_swept else 1

    def estimates(self, reward: Numbers, values: Numbers, tolerance: Tolerance, budget: Budget) -> Iterator[Estimate]:
        """Ever finer. After the first, each solves for the correction, with the advantages as the rewards."""
        bellman, arithmetic = self.bellman, self.bellman.arithmetic
        self.settle(reward, values, tolerance, budget)
        advantages = bellman.advantages(reward, values, budget)
        coarsest = tolerance.amount + (tolerance.share + arithmetic.unit) * abs(values)
        yield Estimate(values, advantages, coarsest)
        level = 0
        for _ in range(MOST_REFINEMENTS):
            shaped, before = advantages.value - advantages.error, self.policy  # rounding alone must cause no switch
            shaped[before], level = advantages.value[before], level + 1
            step, resolution = arithmetic.zeros(len(values)), coarsest / REFINEMENT_GAIN**level + arithmetic.tiny
            finer = Tolerance(resolution, 4 * tolerance.share)
            if not bellman.is_acyclic and len(reward) > len(values):
                # The rounding of the values would pass for an advantage, until the policy's own is corrected.
                self._evaluate(shaped, step, finer, float(finer.share), budget)
            self.settle(shaped, step, finer, budget)
            left = bellman.advantages(advantages.value, step, budget)
            values = values + step
            yield Estimate(values, Advantages(left.value, left.error + advantages.error), resolution)
            # On a slow chain a gain shows only in a refinement, and may move the values so far that it takes another.
            if self.policy is not before and (abs(step) > abs(values) / REFINEMENT_GAIN).any():
                level = min(level, REFINEMENTS - 1)
            if level == REFINEMENTS or not abs(values).max() < math.inf:
                return
            advantages = bellman.advantages(reward, values, budget)

    def _evaluate(
        self, reward: Numbers, values: Numbers, tolerance: Tolerance, reduction: float, budget: Budget
    ) -> int:
        """Finer than the tolerance, as a sweep's moves add up the residuals along a path."""
        budget.spend()
        sizes = abs(values)
        allowed = (tolerance.amount + tolerance.share * sizes) / 4 + 8 * self.bellman.arithmetic.unit * sizes
        return self.prepare().solve(reward, values, allowed, reduction, budget)

    def _adopt(self, policy: Ints, values: Numbers) -> tuple[bool, bool]:
        """Says whether any switch stays, and whether any closed a cycle and was taken back."""
        moves, has_cycled = self.bellman.moves, False
        while (policy != self.policy).any():
            components = None
            if self.bellman.may_stall and not (self._is_one_piece and surely_ends(moves, policy, values)):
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
    arithmetic, per_step = bellman.arithmetic, bellman.usual_stop / 2
    share = 0.0 if is_polished(bellman) else accuracy * per_step
    return Tolerance(np.full(bellman.states, arithmetic.of(slack * per_step) + arithmetic.tiny), arithmetic.of(share))


def _cheap_sweeps(bellman: Bellman) -> int:
    return 1 if bellman.is_acyclic or bellman.arithmetic.eliminates else 1 + CHEAP_EDGES // (bellman.edges + 100)


def is_polished(bellman: Bellman) -> bool:
    return bellman.edges <= MOST_EDGES_TO_POLISH or bellman.arithmetic.eliminates
