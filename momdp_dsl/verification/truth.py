"""The ground truth of one spec, each part computed when it is first needed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from momdp_dsl.algorithms import ALGORITHMS, options_for
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.text import vector
from momdp_dsl.compiler.utility import Utility, compile_utility
from momdp_dsl.kernels.arrays import Bools, Floats
from momdp_dsl.model.compiled import CompiledSpec
from momdp_dsl.planning.budget import INTERRUPTED
from momdp_dsl.planning.goal import rounding_of
from momdp_dsl.results.distribution import Distribution
from momdp_dsl.results.records import FrontResult, Result, UtilityResult
from momdp_dsl.solvers import esr, exact
from momdp_dsl.solvers.fronts import posed
from momdp_dsl.verification.report import Points

SOLVERS = ("exact", "esr")


@dataclass(frozen=True, eq=False)
class Optimum:
    """Achievable points, maximised, such that none that is achievable lies more than `epsilon` above them all."""

    points: Floats
    epsilon: Floats
    signs: Floats
    rounding: Floats  # per point and objective
    stopped: str | None = None

    @property
    def is_exact(self) -> bool:
        return not self.epsilon.any()

    @property
    def doubt(self) -> str:
        """Why a bounded front leaves a question open, and what may close it."""
        fix = f"it stopped early: {self.stopped}" if self.stopped else "try a smaller --epsilon, or --epsilon 0"
        return f"the ground truth is a bounded front, known to within {vector(self.epsilon)}; {fix}"

    def shown(self, points: Floats) -> Points:
        return sorted((points * self.signs + 0.0).tolist())


class Truth:
    def __init__(self, compiled: CompiledSpec, options: Mapping[str, Any]) -> None:
        self.compiled = compiled
        self._options: dict[str, Any] = {algo: options_for(algo, taken_by(algo, options)) for algo in SOLVERS}
        self._solved = cache(self._solve)

    @cached_property
    def front(self) -> Optimum:
        solved = exact.solve(self.compiled.model, self._options["exact"])
        stop_if_interrupted(solved.stopped)
        signs = self.compiled.program.signs
        return Optimum(solved.points, solved.epsilon, signs, rounding_of(solved.sizes), solved.stopped)

    @cached_property
    def ranges(self) -> Floats:
        return self._ranges_of(self.front.points, self.front.rounding)

    def ranges_around(self, solved: Result) -> Floats:
        """As `ranges` or `utility_range`, where a solver has found the best already."""
        if isinstance(solved, FrontResult):
            return self._ranges_of(solved.front * self.compiled.program.signs, rounding_of(solved.front))
        assert isinstance(solved, UtilityResult)
        assert solved.distribution is not None
        utility = compile_utility(self.compiled.program, solved.utility_name)
        return self._utility_range(utility, solved.distribution.in_signs(utility.signs))

    def _ranges_of(self, front: Floats, rounding: Floats) -> Floats:
        """Per objective, its range on the front. Where that is zero, its range over all policies, but no more than its
        own size: one ruinous action would make any answer pass.
        """
        ranges = np.ptp(front, axis=0)
        for objective in np.flatnonzero(is_flat(front, rounding)).tolist():
            noise, value = rounding[:, objective].max(), abs(front[0, objective])
            own = value if value > noise else self._least_reward(objective)
            spread = self._range_over_policies(front, objective)
            ranges[objective] = min(own, spread) if spread > noise else own
        return ranges

    def best(self, name: str) -> Optimum:
        """The best expected utility, as a front of one point with one coordinate."""
        utility, (returns, probabilities), optimum = self._solved(name)
        rounding = rounding_of(np.array([[probabilities @ np.abs(utility(returns))]]))
        return Optimum(np.array([[optimum]]), np.zeros(1), np.ones(1), rounding)

    def utility_range(self, name: str) -> Floats:
        return self._utility_range(*self._solved(name)[:2])

    def _solve(self, name: str) -> tuple[Utility, Distribution, float]:
        utility = compile_utility(self.compiled.program, name)
        solved = esr.solve(self.compiled.model, utility, self._options["esr"])
        return utility, solved.distribution, solved.optimum

    def _utility_range(self, utility: Utility, best: Distribution) -> Floats:
        """How far the best policy's episodes lie from a utility of 0, or from the utility of no reward: the lesser.

        No other policy counts, so an action that the best one avoids cannot widen it.
        """
        utilities, idle = utility(best.returns), utility.where_defined(np.zeros_like(best.returns[:1]))
        size, gain = best.probabilities @ np.abs(utilities), best.probabilities @ np.abs(utilities - idle)
        gain = size if np.isnan(gain) else gain
        if gain <= rounding_of(size):  # the least effect of one reward stands in, which a new action can only lessen
            changes = np.abs(utility.where_defined(self.compiled.model.reward_rows) - idle)
            gain = changes[changes > rounding_of(size)].min(initial=1.0)
        return np.array([size if rounding_of(gain) < size < gain else gain])

    def _least_reward(self, objective: int) -> float:
        rewards = np.abs(self.compiled.model.reward_rows[:, objective])
        return float(rewards[rewards > 0].min()) if rewards.any() else 1.0

    def _range_over_policies(self, front: Floats, objective: int) -> float:
        model = self.compiled.model
        try:
            negated = replace(model, reward_rows=-model.reward_rows[:, [objective]])
            worst = posed(negated, self._options["exact"].budget())[1].solutions[0]
        except MomdpError:  # a policy can go round a costly cycle as often as it likes, so none is the worst
            return 0.0
        return float(front[:, objective].max() + worst.values[-1, 0])


def is_flat(points: Floats, rounding: Floats) -> Bools:
    """Per objective, whether the points differ by rounding at most."""
    return (points - rounding / 2).max(axis=0, initial=-np.inf) <= (points + rounding / 2).min(axis=0, initial=np.inf)


def taken_by(algo: str, options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in ALGORITHMS[algo].options.model_fields}


def stop_if_interrupted(stopped: str | None) -> None:
    """Algorithms answer Ctrl-C with their result so far, which must not be taken for a verdict."""
    if stopped and INTERRUPTED in stopped:
        raise KeyboardInterrupt
