"""The Pareto front of expected returns, by White's (1982) dynamic programming: exact, or to a proven bound.

Lower sets start from real policies. If backups without thinning leave them unchanged, they are exact: any policy that
counts is the limit of policies that follow it for n steps and then a starting one, and the sets cover all of those.
What ties and rounding lose on the way is counted in `planning/exactness.py`.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from momdp_dsl.model.model import Model
from momdp_dsl.planning.bounded import BoundedPlan, bounded_front, front_of_extremes
from momdp_dsl.planning.budget import BY_ROUNDING, INTERRUPTED, Budget, OverBudget
from momdp_dsl.planning.ending import Problem
from momdp_dsl.planning.exactness import ExactSets, has_one_point
from momdp_dsl.planning.goal import Goal, spread_of
from momdp_dsl.planning.labels import label_setting
from momdp_dsl.planning.scalar import Extremes
from momdp_dsl.policies.controller import ControllerPolicy, controllers_of_plan
from momdp_dsl.policies.policy import Policies
from momdp_dsl.solvers.fronts import DEFAULT_SHARE, FrontOptions, SolvedFront, posed

# The attempt at the exact front gives up past these. Sets on a cycle that grow this large mostly grow for ever.
MAX_POINTS, MAX_POINTS_ON_CYCLES = 200_000, 5_000
MAX_WORK, MAX_WORK_ON_CYCLES, WORK_PER_EDGE = 4_000_000_000, 200_000_000, 20_000
# A user who names a bound gets the exact front only where that is this much cheaper still.
SHARE_WITH_EPSILON = 20


def solve(model: Model, options: FrontOptions) -> SolvedFront:
    goal, budget = options.goal(model.program.objectives, f"{DEFAULT_SHARE:%}"), options.budget()
    problem, extremes = posed(model, budget)
    try:
        found = _front(problem, extremes, options, goal, budget)
    except KeyboardInterrupt:
        found = front_of_extremes(problem, extremes, INTERRUPTED)
    plan = found.plan
    policies = Policies(
        partial(ControllerPolicy, controllers_of_plan(plan, model.observations)), range(len(plan.points))
    )
    return SolvedFront(plan.points, plan.sizes, policies, found.epsilon, found.stopped)


def _front(problem: Problem, extremes: Extremes, options: FrontOptions, goal: Goal, budget: Budget) -> BoundedPlan:
    objectives = len(goal.amounts)
    if extremes.stopped or objectives == 1 or has_one_point(extremes):
        return front_of_extremes(problem, extremes, extremes.stopped or BY_ROUNDING)
    with suppress(OverBudget):
        attempt = _budget_for_exact(problem, options, goal, budget)
        if plan := label_setting(problem, extremes, attempt):
            return BoundedPlan(plan, np.zeros(objectives))
        plan, epsilon = ExactSets(problem, extremes).solve(attempt, "trying for the exact front")
        if not epsilon.any() or (goal.amounts.any() and (epsilon <= goal.bound(plan.points, plan.sizes)).all()):
            return BoundedPlan(plan, epsilon)
        if not goal.amounts.any() and (epsilon <= DEFAULT_SHARE * spread_of(plan.points, plan.sizes)).all():
            return BoundedPlan(plan, epsilon, BY_ROUNDING)
    if not np.isfinite(extremes.ideal).all():
        return front_of_extremes(problem, extremes, BY_ROUNDING)
    return bounded_front(problem, extremes, goal, budget)


def _budget_for_exact(problem: Problem, options: FrontOptions, goal: Goal, budget: Budget) -> Budget:
    """Part of the time is kept back, so that a failed attempt can still end with a useful bound."""
    if not goal.amounts.any():
        return replace(budget, deadline=budget.deadline - 0.2 * options.time_limit)
    points, work = (MAX_POINTS_ON_CYCLES, MAX_WORK_ON_CYCLES) if problem.on_cycle.any() else (MAX_POINTS, MAX_WORK)
    work += WORK_PER_EDGE * len(problem.graph.target)
    share = 1 if options.epsilon is None else SHARE_WITH_EPSILON
    return Budget(budget.memory, budget.deadline - 0.5 * options.time_limit, work // share, points // share)
