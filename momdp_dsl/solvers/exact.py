"""The Pareto front of expected returns, by White's (1982) dynamic programming: exact, or to a proven bound.

Lower sets start from real policies. If backups without thinning leave them unchanged, they are exact: any policy that
counts is the limit of policies that follow it for n steps and then a starting one, and the sets cover all of those.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from momdp_dsl.model.model import Model
from momdp_dsl.planning.bounded import BoundedPlan, bounded_front
from momdp_dsl.planning.budget import INTERRUPTED, Budget, OverBudget
from momdp_dsl.planning.ending import Problem
from momdp_dsl.planning.goal import Goal
from momdp_dsl.planning.iteration import LowerSets
from momdp_dsl.planning.labels import label_setting, suits_label_setting
from momdp_dsl.planning.nodes import Plan
from momdp_dsl.planning.scalar import Stationary, tolerance_of
from momdp_dsl.policies.controller import ControllerPolicy, controllers_of_plan
from momdp_dsl.policies.policy import Policies
from momdp_dsl.solvers.fronts import FrontOptions, SolvedFront, posed

DEFAULT_BOUND = "0.1%"
# The attempt at the exact front gives up past these. Sets on a cycle that grow this large mostly grow for ever.
MAX_POINTS, MAX_POINTS_ON_CYCLES = 200_000, 5_000
MAX_WORK, MAX_WORK_ON_CYCLES, WORK_PER_EDGE = 4_000_000_000, 200_000_000, 20_000
# A user who names a bound gets the exact front only where that is this much cheaper still.
SHARE_WITH_EPSILON = 20


def solve(model: Model, options: FrontOptions) -> SolvedFront:
    goal, budget = options.goal(model.program.objectives, DEFAULT_BOUND), options.budget()
    problem, extremes = posed(model)
    try:
        plan = _exact_plan(problem, extremes, _budget_for_exact(problem, options, goal, budget))
        found = BoundedPlan(plan, np.zeros(len(extremes)))
    except OverBudget:
        found = bounded_front(problem, extremes, goal, budget)
    except KeyboardInterrupt:
        found = replace(bounded_front(problem, extremes, goal, replace(budget, work=-1)), stopped=INTERRUPTED)
    policies = Policies(
        partial(ControllerPolicy, controllers_of_plan(found.plan, model.observations)), range(len(found.plan.points))
    )
    return SolvedFront(found.plan.points, policies, found.epsilon, found.stopped)


def _exact_plan(problem: Problem, extremes: list[Stationary], budget: Budget) -> Plan:
    if suits_label_setting(problem):
        return label_setting(problem, extremes, budget)
    lower = LowerSets(problem, extremes, tolerance_of(problem, extremes))
    return lower.run_exactly(budget, "trying for the exact front")


def _budget_for_exact(problem: Problem, options: FrontOptions, goal: Goal, budget: Budget) -> Budget:
    """Part of the time is kept back, so that a failed attempt can still end with a useful bound."""
    if not goal.amounts.any():
        return replace(budget, deadline=budget.deadline - 0.2 * options.time_limit)
    points, work = (MAX_POINTS_ON_CYCLES, MAX_WORK_ON_CYCLES) if problem.on_cycle.any() else (MAX_POINTS, MAX_WORK)
    work += WORK_PER_EDGE * len(problem.graph.target)
    share = 1 if options.epsilon is None else SHARE_WITH_EPSILON
    return Budget(budget.memory, budget.deadline - 0.5 * options.time_limit, work // share, points // share)
