"""The best stationary policy for one weighting of the objectives, with a proof.

A policy's *size* is the expected sum of its absolute rewards. Its values are proved to ACCURACY of that (values.py).
A search goes on until a proved ceiling on all policies (ceilings.py) is within GAP of the best one's weighted size.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from momdp_dsl.base.errors import LimitError
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import clock
from momdp_dsl.planning.budget import INTERRUPTED, Budget, Item, OverBudget, in_parallel
from momdp_dsl.planning.ceilings import Ceilings
from momdp_dsl.planning.chains import TooDense
from momdp_dsl.planning.cycles import UnlimitedGain as UnlimitedGain
from momdp_dsl.planning.ending import Problem
from momdp_dsl.planning.policy_iteration import PolicyIteration, is_polished, settling_tolerance
from momdp_dsl.planning.values import ACCURACY, Hint, proved_values

GAP = 3e-10
# Scores this close tie, as a share of the size, where values are polished to rounding.
TIE = 1e-12
# Smaller solves are mostly Python, which threads do not speed up.
EDGES_FOR_THREADS = 50_000
# However short the time limit, solving gets LEAST_SECONDS. After INSURE_AFTER or a tenth of its time, it proves a
# policy's value to fall back on. Once it is stopped, GRACE_SECONDS remain to prove what it has.
LEAST_SECONDS, INSURE_AFTER, GRACE_SECONDS = 0.3, 2.0, 1.0


class Stationary(NamedTuple):
    policy: Ints  # per state, a choice
    values: Floats  # states x objectives
    sizes: Floats


class Extremes(NamedTuple):
    """For each of some weightings, normally each objective alone: a best policy that no other dominates."""

    solutions: list[Stationary]  # at least one; fewer than the weightings, or not the best, if proofs fell short
    ideal: Floats  # states x weightings: no policy is worth more; infinite where nothing is proved
    stopped: str | None


class Search:
    """For the best policy under some weights. `best` and `ceiling` hold at every moment."""

    def __init__(self, problem: Problem, weights: Floats, start: Stationary | None = None) -> None:
        self._problem, self._weights, self.best = problem, weights, start
        policy, values = (problem.ending_policy, None) if start is None else (start.policy, start.values @ weights)
        self._ceilings = Ceilings(problem, weights, policy, values)
        self._tried: Ints | None = None
        self._tie = TIE if is_polished(problem.bellman) else ACCURACY / 4
        self.is_done = self._is_proved = self._was_changed = False

    @property
    def ceiling(self) -> Floats:
        return self._ceilings.ceiling

    @property
    def policy(self) -> Ints:
        """The latest one, which may not be proved yet."""
        return self._ceilings.policy

    def run(self, budget: Budget, enough: float = -math.inf, slack: float = 0.0) -> None:
        """Stops early once no policy can score above `enough`. With `slack`, it first tries roughly to show that.

        Raises OverBudget or UnlimitedGain.
        """
        for _ in self._ceilings.tightening(budget, slack):
            ceiling, estimate = self.ceiling[-1], self._ceilings.values[-1]
            if ceiling <= enough:
                break
            if estimate > enough - slack and ceiling < math.inf:
                if slack:
                    return self.run(budget)
                if not self._adopt_latest(budget) and ceiling - estimate <= GAP * abs(estimate):
                    break  # the best policy is known, and one of its values overflows
            if self.best and ceiling - self._score(self.best) <= GAP * self._size(self.best):
                break
        else:
            self._adopt_latest(budget)
        self.is_done = True

    def bound_at_once(self, budget: Budget) -> None:
        self._ceilings.guess(budget)

    def offer(self, policy: Ints, budget: Budget) -> bool:
        """Make it the best unless it proves worse. Says whether its values could be proved."""
        if self.best and (policy == self.best.policy).all():
            return True
        hint = None if self._tried is None else self._ceilings.hint
        found = evaluated(self._problem, policy, budget, hint)
        if found and (self.best is None or not self._falls_short(found, self._score(self.best))):
            self.best = found
        return found is not None

    def _adopt_latest(self, budget: Budget) -> bool:
        policy = self.policy
        if policy is not self._tried:
            self._tried, undominated = policy, self._with_ties_broken(budget)
            self._is_proved, self._was_changed = self.offer(undominated, budget), undominated is not policy
        # Ties that are only near can add up, over a long episode, to a real loss. Finer values may show that later.
        if self._was_changed and (not self.best or self._falls_short(self.best, self._ceilings.values[-1])):
            self._is_proved, self._was_changed = self.offer(policy, budget), False
        return self._is_proved

    def _with_ties_broken(self, budget: Budget) -> Ints:
        """In favour of the objectives that have no weight."""
        bellman, reward = self._problem.bellman, self._problem.graph.reward
        if self._weights.all() or np.count_nonzero(is_tied := self._ceilings.ties(self._tie)) == bellman.states:
            return self.policy
        tied = reward[is_tied]
        largest = abs(tied).max(axis=0)
        others = np.full(len(reward), -np.inf)
        others[is_tied] = tied @ ((self._weights == 0) / np.where(largest > 0, largest, 1.0))
        iteration = PolicyIteration(bellman, self.policy)
        with np.errstate(all="ignore"), suppress(TooDense):
            values = iteration.first_values(others, budget)
            iteration.settle(others, values, settling_tolerance(bellman, ACCURACY), budget)
        return iteration.policy

    def _falls_short(self, solution: Stationary, score: float) -> bool:
        return self._score(solution) < score - self._tie * self._size(solution)

    def _score(self, solution: Stationary) -> float:
        return float(solution.values[-1] @ self._weights)

    def _size(self, solution: Stationary) -> float:
        return float(solution.sizes[-1] @ self._weights)


def evaluated(problem: Problem, policy: Ints, budget: Budget, hint: Hint | None = None) -> Stationary | None:
    """None if some value cannot be proved."""
    values, sizes = proved_values(problem.bellman.under(policy), problem.graph.reward[policy], budget, hint=hint)
    return Stationary(policy, values, sizes) if sizes.max() < math.inf else None


def extremes(problem: Problem, budget: Budget, weightings: Floats | None = None) -> Extremes:
    """A spent budget and Ctrl-C both give what is proved so far. Raises UnlimitedGain, or LimitError if no value is."""
    weightings = np.eye(problem.graph.reward.shape[1]) if weightings is None else weightings
    searches, began = [Search(problem, weights) for weights in weightings], clock()
    budget = replace(budget, deadline=max(budget.deadline, began + LEAST_SECONDS))
    insurance: list[Stationary | None] = []
    insure_at = began + min(INSURE_AFTER, max((budget.deadline - began) / 10, LEAST_SECONDS))

    def insure(current: Budget) -> None:
        if not insurance and clock() > insure_at:
            insurance.append(None)
            if not any(search.best for search in searches):
                late = replace(current, deadline=budget.deadline + GRACE_SECONDS, checkpoint=None)
                insurance[0] = evaluated(problem, searches[0].policy, late)

    stopped = None
    try:
        run_all(problem, Search.run, searches, replace(budget, checkpoint=insure))
    except (OverBudget, KeyboardInterrupt) as stop:
        stopped = str(stop) or INTERRUPTED
        _wrap_up(searches, replace(budget, deadline=min(clock(), budget.deadline) + GRACE_SECONDS))
    solutions = [search.best for search in searches if search.best] or [found for found in insurance if found]
    if not solutions and not stopped and (found := evaluated(problem, problem.ending_policy, budget)):
        solutions = [found]
    if not solutions:
        raise nothing_proved("policy's value", stopped)
    return Extremes(solutions, np.column_stack([search.ceiling for search in searches]), stopped)


def run_all(problem: Problem, job: Callable[[Item, Budget], None], items: list[Item], budget: Budget) -> None:
    if problem.bellman.edges >= EDGES_FOR_THREADS:
        in_parallel(job, items, budget)
    else:
        for item in items:
            job(item, budget)


def highest(problem: Problem, reward: Floats, budget: Budget) -> float:
    """A ceiling on any policy's expected sum of `reward`, which has a number per choice. It may be a little loose."""
    ceilings = Ceilings(problem.with_rewards(reward[:, None].copy()), np.ones(1), problem.ending_policy, None)
    with suppress(UnlimitedGain):
        for _ in ceilings.tightening(budget):
            if ceilings.ceiling[-1] - ceilings.values[-1] <= 1e-6 * max(abs(ceilings.values[-1]), 1.0):
                break
    return float(ceilings.ceiling[-1])


def _wrap_up(searches: list[Search], grace: Budget) -> None:
    unfinished = [search for search in searches if not search.is_done]
    for search in unfinished:
        search.bound_at_once(grace)
    with suppress(OverBudget):
        for search in unfinished:
            grace.spend()
            search.offer(search.policy, grace)


def nothing_proved(what: str, stopped: str | None) -> BaseException:
    if stopped == INTERRUPTED:
        return KeyboardInterrupt()
    if stopped:
        return LimitError(f"{stopped} was reached before any {what} was proved", "raise that limit")
    return LimitError(
        f"no {what} could be proved: it is past 1e308, or episodes are too long for a model of this size",
        "try a discount below 1 or a horizon",
    )
