"""Small models and their true answers, in exact fractions. Nothing here comes from the package.

Vectors are maximised. A policy's size in an objective is the expected sum of its absolute rewards there.
"""

from dataclasses import dataclass, replace
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

END = None
START = "start"
# Fractions grow with a chain's depth. The elimination never subtracts, so on longer chains many digits do as well.
MOST_NODES_IN_FRACTIONS, DIGITS = 30, 80
MOST_NODES = 2_000


class NoEnding(Exception):
    pass


class UnlimitedGain(Exception):
    pass


class TooLarge(Exception):
    pass


class Outcome(NamedTuple):
    probability: Fraction
    target: int | None
    reward: tuple[Fraction, ...]


class Worth(NamedTuple):
    value: np.ndarray
    size: np.ndarray


class Step(NamedTuple):
    """A node of a chain is worth `reward + sum(weight * worth[node])`, and its weights sum to `1 - stop`."""

    stop: Fraction
    weights: dict
    reward: np.ndarray


def fractions(numbers):
    return np.array([Fraction(number) for number in numbers], object)


@dataclass(frozen=True)
class Mdp:
    rows: list[dict[int, list[Outcome]]]  # per state, the outcomes of each action that it offers
    starts: dict[int, Fraction]
    discount: Fraction
    signs: tuple[int, ...]  # -1 for an objective that the spec minimises

    @cached_property
    def steps(self):
        """By state and action. A step's reward has the means, and then the means of the absolute rewards."""
        return [{action: self._step(outcomes) for action, outcomes in row.items()} for row in self.rows]

    def _step(self, outcomes):
        weights = {}
        for probability, target, _ in outcomes:
            if target is not END:
                weights[target] = weights.get(target, 0) + self.discount * probability
        reward = sum(probability * fractions([*reward, *map(abs, reward)]) for probability, _, reward in outcomes)
        return Step(Fraction(1) - sum(weights.values()), weights, reward)

    @cached_property
    def ending(self):
        """For each state that a policy which ends can reach: such policies' actions, first one that nears the end."""
        alive = set(range(len(self.rows)))
        while True:
            safe = {s: [a for a, step in self.steps[s].items() if alive >= step.weights.keys()] for s in alive}
            nearing = {}
            for _, state in product(alive, alive):
                if len(nearing) == len(alive):
                    break
                for action in safe[state]:
                    step = self.steps[state][action]
                    if step.stop or any(target in nearing for target in step.weights):
                        nearing.setdefault(state, action)
            if len(nearing) == len(alive):
                break
            alive = set(nearing)
        if not alive >= self.starts.keys():
            raise NoEnding
        reached = _postorder(self.starts, lambda s: [t for a in safe[s] for t in self.steps[s][a].weights])
        return {state: [nearing[state], *safe[state]] for state in reached}

    def with_rewards(self, change):
        rows = [
            {action: [each._replace(reward=change(each.reward)) for each in row[action]] for action in row}
            for row in self.rows
        ]
        return replace(self, rows=rows)


def _postorder(roots, successors):
    order, seen, path = [], set(), [(None, iter(roots))]
    while path:
        for node in path[-1][1]:
            if node not in seen:
                seen.add(node)
                path.append((node, iter(successors(node))))
                break
        else:
            order.append(path.pop()[0])
    return order[:-1]


def chain_values(steps, roots):
    """The worth of each node that the roots reach, by Gaussian elimination. Raises NoEnding."""
    order = _postorder(roots, lambda node: steps[node].weights)
    place, reduced = {node: place for place, node in enumerate(order)}, {}
    for node in order:
        stop, weights, reward = steps[node].stop, dict(steps[node].weights), steps[node].reward
        while known := [other for other in weights if other in reduced]:
            other = min(known, key=place.get)
            weight, step = weights.pop(other), reduced[other]
            stop, reward = stop + weight * step.stop, reward + weight * step.reward
            for further, share in step.weights.items():
                weights[further] = weights.get(further, 0) + weight * share
        weights.pop(node, None)
        leaving = stop + sum(weights.values())
        if not leaving:
            raise NoEnding
        reduced[node] = Step(stop / leaving, {to: weight / leaving for to, weight in weights.items()}, reward / leaving)
    values = {}
    for node in reversed(order):
        values[node] = _backup(reduced[node], values)
    return values


def _backup(step, values):
    return sum((weight * values[node] for node, weight in step.weights.items()), step.reward)


def worth_of(mdp, act, memory=None):
    """`act(memory, state)` gives a policy's next memory and its action. Raises NoEnding or TooLarge."""
    steps = {}

    def after(memory, step):
        return step._replace(weights={(*act(memory, state), state): weight for state, weight in step.weights.items()})

    def successors(node):
        if len(steps) > MOST_NODES:
            raise TooLarge
        if node != START:
            steps[node] = after(node[0], mdp.steps[node[2]][node[1]])
        return steps[node].weights

    steps[START] = after(memory, Step(Fraction(0), mdp.starts, fractions([0] * 2 * len(mdp.signs))))
    with localcontext(prec=DIGITS):
        if len(_postorder([START], successors)) > MOST_NODES_IN_FRACTIONS:
            steps = {node: _in_decimals(step) for node, step in steps.items()}
        return Worth(*np.split(fractions(chain_values(steps, [START])[START]), 2))


def _in_decimals(step):
    def decimal(fraction):
        return Decimal(fraction.numerator) / fraction.denominator

    weights = {node: decimal(weight) for node, weight in step.weights.items()}
    return Step(decimal(step.stop), weights, np.array([decimal(amount) for amount in step.reward]))


def stationary_worth(mdp, actions):
    return worth_of(mdp, lambda _, state: (None, actions[state]))


def controller_worth(mdp, policy):
    """Of a result's policy, read from its arrays alone. A state's number must be its observation."""
    arrays = policy.controllers
    row_of = {state: row for row, (state,) in enumerate(arrays.observations.tolist())}

    def act(node, state):
        fallback = arrays.fallback[arrays.trade_off[node] if node >= 0 else 0]
        following = int(fallback[-1])
        if state in row_of:
            links = slice(*arrays.link_start[node : node + 2]) if node >= 0 else slice(0)
            linked = dict(zip(arrays.link_state[links].tolist(), arrays.link_node[links].tolist(), strict=True))
            following = linked.get(row_of[state], int(fallback[row_of[state]]))
        action = int(arrays.action[following]) if following >= 0 else None
        return following, action if action in mdp.rows[state] else min(mdp.rows[state])

    return worth_of(mdp, act, int(arrays.roots[policy.index]))


def best_actions(mdp, weights):
    """Policy iteration among the policies that end. Raises NoEnding or UnlimitedGain.

    It switches only on a strict gain, so a switch that closes an endless cycle proves that the cycle gains.
    """
    scored = {
        state: {
            action: (step := mdp.steps[state][action])._replace(reward=weights @ step.reward[: len(weights)])
            for action in actions
        }
        for state, actions in mdp.ending.items()
    }
    policy = {state: actions[0] for state, actions in mdp.ending.items()}
    while True:
        try:
            values = chain_values({state: scored[state][action] for state, action in policy.items()}, policy)
        except NoEnding:
            raise UnlimitedGain from None
        before = dict(policy)
        for state, steps in scored.items():
            best = values[state]
            for action, step in steps.items():
                if (score := _backup(step, values)) > best:
                    best, policy[state] = score, action
        if policy == before:
            return policy


def best_point(mdp, weights):
    return stationary_worth(mdp, best_actions(mdp, weights)).value


def stationary_points(mdp):
    """The value of every stationary policy that ends."""
    points = []
    for actions in product(*(set(actions) for actions in mdp.ending.values())):
        try:
            points.append(stationary_worth(mdp, dict(zip(mdp.ending, actions, strict=True))).value)
        except NoEnding:
            continue
    return points


def pareto_front(mdp):
    """Over all policies that remember the states visited, where every outcome leads to a later state."""
    count, fronts = len(mdp.signs), {}

    def sums(reward, weights):
        points = [reward[:count]]
        for state, weight in weights.items():
            points = _undominated([point + weight * rest for point in points for rest in fronts[state]])
        return points

    for state in reversed(range(len(mdp.rows))):
        steps = mdp.steps[state].values()
        fronts[state] = _undominated([point for step in steps for point in sums(step.reward, step.weights)])
    return sums(fractions([0] * count), mdp.starts)


def _undominated(points):
    kept = []
    for point in sorted(set(map(tuple, points)), reverse=True):
        if not any(all(ours >= theirs for ours, theirs in zip(other, point, strict=True)) for other in kept):
            kept.append(point)
    return list(map(fractions, kept))
