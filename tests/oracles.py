"""Slow, plain answers for the tables of random_specs. Vectors are maximised."""

import itertools
from fractions import Fraction
from functools import cache

import numpy as np
from scipy.optimize import linprog

from tests.random_specs import END


def pareto(points):
    kept = []
    for point in sorted(set(map(tuple, points)), reverse=True):
        if not any(all(a >= b for a, b in zip(other, point, strict=True)) for other in kept):
            kept.append(point)
    return kept


def mean_and_successors(table, outcomes):
    mean = [sum(p * sign * reward[i] for p, _, reward in outcomes) for i, sign in enumerate(table.signs)]
    successors = {}
    for p, to, _ in outcomes:
        if to is not END:
            successors[to] = successors.get(to, 0) + p
    return mean, successors


class TooMany(Exception):
    pass


def brute_force_front(table, most=20_000):
    """The value of every policy that remembers the states visited, in fractions, filtered only at the very end."""

    def combine(mean, weights, step):
        sets = [values(state, step) for state in weights]
        if np.prod([float(len(each)) for each in sets]) > most:
            raise TooMany
        return {
            tuple(
                m + sum(w * pick[i] for w, pick in zip(weights.values(), picks, strict=True))
                for i, m in enumerate(mean)
            )
            for picks in itertools.product(*sets)
        }

    @cache
    def values(state, step):
        if step == table.horizon:
            return {(Fraction(0),) * len(table.signs)}
        found = set()
        for outcomes in table.rows[state].values():
            mean, successors = mean_and_successors(table, outcomes)
            found |= combine(mean, {to: table.discount * p for to, p in successors.items()}, step + 1)
        return found

    starts = {state: p for p, state in table.starts if state is not END}
    return np.array(pareto(combine([0] * len(table.signs), starts, 0)), float)


def weighted_optimum(table, weights):
    """A linear program over how often each action is taken."""
    steps = range(table.horizon or 1)
    places = {key: place for place, key in enumerate(itertools.product(range(len(table.rows)), steps))}
    columns, gains = [], []
    for (state, step), place in places.items():
        for outcomes in table.rows[state].values():
            mean, successors = mean_and_successors(table, outcomes)
            column = np.zeros(len(places))
            column[place] = 1
            for to, p in successors.items():
                if (key := (to, step + 1 if table.horizon else 0)) in places:
                    column[places[key]] -= float(table.discount * p)
            columns.append(column)
            gains.append(np.array(mean, float) @ weights)
    starts = np.zeros(len(places))
    for p, state in table.starts:
        if state is not END:
            starts[places[state, 0]] = p
    solution = linprog(-np.array(gains), A_eq=np.array(columns).T, b_eq=starts)
    assert solution.success
    return -solution.fun


def random_controller_values(table, random, count, memory=3):
    """The values of random policies with a few memory states, leaving out those that may never end."""
    states, found = len(table.rows), []
    for _ in range(count):
        moves, rewards = np.zeros((states * memory,) * 2), np.zeros((states * memory, len(table.signs)))
        for node in range(states * memory):
            row = table.rows[node // memory]
            mean, successors = mean_and_successors(table, row[random.choice(list(row))])
            rewards[node] = mean
            for to, p in successors.items():
                moves[node, to * memory + random.integers(memory)] = table.discount * p
        visits, total = np.zeros(states * memory), np.zeros(len(table.signs))
        for p, state in table.starts:
            if state is not END:
                visits[state * memory] = p
        if table.horizon:
            for _ in range(table.horizon):
                total, visits = total + visits @ rewards, visits @ moves
            found.append(total)
            continue
        for _ in range(20):  # each round doubles the steps summed
            rewards, moves = rewards + moves @ rewards, moves @ moves
        if (visits @ moves).sum() < 1e-14:
            found.append(visits @ rewards)
    return np.array(found).reshape(-1, len(table.signs))


def uncovered(points, targets, slack):
    """The targets that no point comes within `slack` of."""
    return [target for target in targets if not (points + slack >= target).all(axis=1).any()]


def same_points(found, wanted, within=1e-9):
    found, wanted = np.asarray(found, float), np.asarray(wanted, float)
    if found.shape != wanted.shape:
        return False
    close = (np.abs(found[:, None] - wanted[None]) <= within).all(axis=2)
    return close.any(axis=0).all() and close.any(axis=1).all()
