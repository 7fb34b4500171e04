"""Scoring what a learner hands over. A deadline or Ctrl-C may cost precision, but never the policies."""

import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.compiler.copies import Copies
from momdp_dsl.compiler.utility import Utility
from momdp_dsl.evaluation.chains import chain_of_controllers
from momdp_dsl.evaluation.evaluator import exact_returns, sampled_returns
from momdp_dsl.evaluation.expected import Unending, expected_returns
from momdp_dsl.evaluation.outside import OutsideEnv
from momdp_dsl.evaluation.sampling import EpisodeLimits, Source, limits_for, play
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.kernels.jit import clock
from momdp_dsl.kernels.rows import find_rows
from momdp_dsl.planning.budget import INTERRUPTED
from momdp_dsl.policies.controller import ControllerPolicy, Controllers
from momdp_dsl.policies.policy import BatchPolicy, Situations
from momdp_dsl.results.distribution import Distribution

Found = TypeVar("Found")

_LEAST_SECONDS = 0.7  # for each method, however late it is
_EXACT_SHARE = 0.6  # of the time that is left
_HURRIED_BATCH = 32  # episodes side by side, so that the clock is read often enough
_OUTCOMES_AT_ONCE = 1_000_000  # in the chain of several policies
_WATCHED_POLICIES, _WATCHED_EPISODES, _WATCHED_STEPS = 3, 100, 300


class _Overdue(Exception):
    pass


class FrontScores(NamedTuple):
    values: Floats  # not finite for a policy that has none
    errors: Floats | None  # standard errors, unless every value is exact
    is_scored: Bools


class _Watched(ControllerPolicy):
    """Counts its steps, unless a compiled loop takes them."""

    steps = unplanned = 0

    def step(self, memory: Ints, seen: Situations) -> tuple[Ints, Ints]:
        actions, nodes = super().step(memory, seen)
        self.steps += len(nodes)
        self.unplanned += int(np.count_nonzero(self.controllers.has_no_action(nodes)))
        return actions, nodes


class Scoring:
    """It tries for exact values first, and samples episodes where those take too long."""

    def __init__(self, source: Source, deadline: float, is_interrupted: bool = False) -> None:
        self._source, self._deadline, self._cause = source, deadline, "the time limit"
        if is_interrupted:
            self._hurry()
        self.has_sampled = False
        self._played: dict[int, _Watched] = {}
        self.stopped: str | None = None  # what cut scoring short

    def returns(self, policy: BatchPolicy, utility: Utility) -> Distribution:
        """Raises Unending."""
        exact = self._exactly(lambda: exact_returns(self._source, policy, utility))
        return exact or self._by_sampling(lambda: sampled_returns(self._source, policy, self._limits(policy)))

    def front(self, controllers: Controllers, estimates: Floats) -> FrontScores:
        """If time runs out, those scored are the best by each estimate, and others from all over the front."""
        count = len(estimates)
        values, errors, is_scored = np.full(estimates.shape, np.nan), np.zeros(estimates.shape), np.zeros(count, bool)

        def solve() -> None:
            first, model = 0, self._source.model_if_small
            while model is not None and first < count:
                chain = chain_of_controllers(model, controllers, controllers.roots[first:], _OUTCOMES_AT_ONCE)
                part = slice(first, first + len(chain.starts))
                values[part], is_scored[part], first = expected_returns(chain).values, True, part.stop

        def sample() -> None:
            extremes = estimates.argmax(axis=0) if count else np.zeros(0, np.int64)
            order = np.append(extremes, np.random.default_rng(0).permutation(count))
            for place, index in enumerate(order.tolist()):
                if is_scored[index]:
                    continue
                if place >= len(extremes) and clock() > self._deadline:
                    self.stopped = f"{self._cause} left {np.count_nonzero(~is_scored):,} of the policies unscored"
                    return
                limits = self._limits(policy := _Watched(controllers, index))
                # Every policy meets the same seed, so that luck does less to decide which dominates.
                with progress.stage(f"scoring policy {is_scored.sum() + 1} of {count}"), suppress(Unending):
                    found = sampled_returns(self._source, policy, limits._replace(steps=limits.steps // count))
                    values[index], errors[index] = found.mean_of(found.returns)
                is_scored[index], self._played[index] = True, policy

        self._exactly(solve)
        if self._source.model_if_small is None or not is_scored.all():
            self._by_sampling(sample)
        return FrontScores(values, errors if self.has_sampled else None, is_scored)

    def unplanned_share(self, controllers: Controllers, indices: Ints) -> float:
        """After `front`: the greatest share of its steps that one of a few of these takes where it has no action."""
        source = self._source
        if (model := source.model_if_small) is not None:
            nodes = controllers.fallback[:1, find_rows(controllers.known, model.observations)]
            if not controllers.has_no_action(nodes).any():
                return 0.0
        few = np.unique(indices[np.linspace(0, len(indices) - 1, _WATCHED_POLICIES).astype(int)]).tolist()
        if isinstance(source, OutsideEnv):
            watched = [self._played[index] for index in few]
        else:
            watched = [_Watched(controllers, index) for index in few]
            episodes = Copies(source.program, _WATCHED_EPISODES, 0)
            for policy in watched:
                deque(islice(play(episodes, policy, source.program.discount), _WATCHED_STEPS), maxlen=0)
        return max(policy.unplanned / max(policy.steps, 1) for policy in watched)

    def _exactly(self, job: Callable[[], Found]) -> Found | None:
        now = clock()
        deadline = now + max(_EXACT_SHARE * (self._deadline - now), _LEAST_SECONDS)

        def check_the_time() -> None:
            if clock() > deadline:
                raise _Overdue

        try:
            with progress.checking(check_the_time):
                return job()
        except _Overdue:
            self.stopped = f"{self._cause} cut exact scoring short"
        except KeyboardInterrupt:
            self._hurry()
            self.stopped = f"{INTERRUPTED} cut exact scoring short"
        return None

    def _by_sampling(self, job: Callable[[], Found]) -> Found:
        self._deadline, self.has_sampled = max(self._deadline, clock() + _LEAST_SECONDS), True
        try:
            return job()
        except KeyboardInterrupt:
            self._hurry()
            self.stopped = f"{INTERRUPTED} cut scoring short"
            return job()

    def _hurry(self) -> None:
        self._deadline, self._cause = clock() + _LEAST_SECONDS, INTERRUPTED

    def _limits(self, policy: BatchPolicy) -> EpisodeLimits:
        limits = limits_for(self._source, policy)
        if self._deadline == math.inf:
            return limits
        return limits._replace(fewest=min(limits.fewest, _HURRIED_BATCH), deadline=self._deadline)
