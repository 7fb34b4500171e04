"""What a careful user would write without momdp. Each is handed a finished model, and returns no policies."""

import heapq
import sys
from functools import cache

import numba
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from momdp_dsl.kernels.arrays import owners
from momdp_dsl.model.model import END


def filtered(points):
    points = points[np.lexsort(points.round(10).T[::-1])[::-1]]
    if points.shape[1] == 2:
        highest = np.maximum.accumulate(points[:, 1])
        return points[np.append(True, points[1:, 1] > highest[:-1] + 1e-10)]
    points, kept = points[np.argsort(-points.sum(axis=1))], []
    while len(points):
        kept.append(points[0].copy())
        points = points[(points > points[0] + 1e-10).any(axis=1)]
    return np.array(kept)


def numpy_white(model):
    """White's backup on an acyclic model with one start: all pairs, sort, filter."""

    @cache
    def front(state):
        candidates = []
        for choice in range(model.choice_start[state], model.choice_start[state + 1]):
            outcomes = np.arange(model.outcome_start[choice], model.outcome_start[choice + 1])
            target, probability = model.target[outcomes], model.probability[outcomes]
            points = (probability @ model.rewards_of(outcomes))[None]
            for successor in np.unique(target[target != END]):
                later = model.program.discount * probability[target == successor].sum() * front(successor)
                points = filtered((points[:, None] + later[None]).reshape(-1, points.shape[1]))
            candidates.append(points)
        return filtered(np.vstack(candidates))

    return front(model.start_target[0])


def boa_star(model):
    """BOA* (Hernández et al. 2020) with Dijkstra's distances as its heuristic, on a deterministic model of costs."""
    goal = len(model.observations)
    target, cost = np.where(model.target == END, goal, model.target), -model.rewards_of(np.arange(len(model.target)))
    source = owners(model.choice_start)
    moves = target != source
    backwards = [csr_array((column[moves], (target[moves], source[moves])), (goal + 1,) * 2) for column in cost.T]
    ahead = np.column_stack([dijkstra(graph, indices=goal) for graph in backwards])
    return _search(model.choice_start, target, cost, ahead, int(model.start_target[0]))


@numba.njit
def _search(first_move, target, cost, ahead, start):
    goal = len(ahead) - 1
    least = np.full(len(ahead), np.inf)
    heap, found = [(ahead[start, 0], ahead[start, 1], start)], []
    while heap:
        f1, f2, state = heapq.heappop(heap)
        g1, g2 = f1 - ahead[state, 0], f2 - ahead[state, 1]
        if g2 >= least[state] or f2 >= least[goal]:
            continue
        least[state] = g2
        if state == goal:
            found.append((g1, g2))
            continue
        for move in range(first_move[state], first_move[state + 1]):
            to, next_g2 = np.int64(target[move]), g2 + cost[move, 1]
            if next_g2 < least[to] and next_g2 + ahead[to, 1] < least[goal]:
                heapq.heappush(heap, (g1 + cost[move, 0] + ahead[to, 0], next_g2 + ahead[to, 1], to))
    return found


def memoised_fishwood(horizon, p_fish, p_wood):
    sys.setrecursionlimit(10 * horizon + 1000)

    @cache
    def value(step, at_river, fish, wood):
        if step == horizon:
            return min(fish, wood // 2)
        p, more_fish, more_wood = (p_fish, fish + 1, wood) if at_river else (p_wood, fish, wood + 1)
        step += 1
        return max(
            p * value(step, True, more_fish, more_wood) + (1 - p) * value(step, True, fish, wood),
            p * value(step, False, more_fish, more_wood) + (1 - p) * value(step, False, fish, wood),
        )

    return value(0, False, 0, 0)
