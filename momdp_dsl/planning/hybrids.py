"""Stationary policies between two vertices: one vertex's choices in the first states, and the other's in the rest.

Neighbouring vertices are both best for one weighting, and so is any such hybrid. It lies near the edge between them,
and needs no memory. With a horizon, states are numbered by step, so a hybrid changes course at some step.
"""

from contextlib import suppress

import numpy as np

from momdp_dsl.planning.budget import Budget, OverBudget
from momdp_dsl.planning.ending import Problem
from momdp_dsl.planning.goal import spread_of
from momdp_dsl.planning.nodes import at_root
from momdp_dsl.planning.scalar import Stationary, evaluated


def with_hybrids(problem: Problem, vertices: list[Stationary], count: int, budget: Budget) -> list[Stationary]:
    """Up to `count` policies in all, in the widest holes of a front in the plane. Elsewhere, the vertices alone."""
    may_never_end = problem.on_cycle.any() and not problem.graph.may_stop[:-1].all()
    if problem.graph.reward.shape[1] != 2 or may_never_end:
        return vertices
    policies, unit = sorted(vertices, key=lambda vertex: vertex.values[-1, 0]), spread_of(*at_root(vertices))
    is_open = [True] * (len(policies) - 1)
    with suppress(OverBudget):
        while len(policies) < count and any(is_open):
            budget.spend()
            # A point in a hole is covered by whichever neighbour it passes by less.
            holes = (np.abs(np.diff(at_root(policies)[0], axis=0)) / unit).min(axis=1)
            hole = int(np.where(is_open, holes, -1.0).argmax())
            before, after = (each.policy for each in policies[hole : hole + 2])
            differing = np.flatnonzero(before != after)
            middle = differing[len(differing) // 2] if len(differing) > 1 else None
            if hybrid := middle and evaluated(problem, np.append(before[:middle], after[middle:]), budget):
                policies.insert(hole + 1, hybrid)
                is_open.insert(hole, True)
            else:
                is_open[hole] = False
    return policies
