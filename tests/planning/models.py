"""Models of hundreds or thousands of states. Each is a list with every state's choices, and starts in state 0."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy import sparse

import momdp_dsl as md
from momdp_dsl.planning.graph import Graph


class Choice(NamedTuple):
    reward: tuple[float, ...]
    stop: float
    onward: dict[int, float]


def choice(reward, stop=0.0, targets=(), odds=None):
    """Unless it stops, it goes to one of the targets."""
    odds, onward = [1] * len(targets) if odds is None else odds, defaultdict(float)
    total = sum(odds)
    for target, share in zip(targets, odds, strict=True):
        onward[int(target)] += float((1 - stop) * share / total)
    return Choice(tuple(map(float, reward)), stop, dict(onward))


def tangle(states, stop, *, actions=2, successors=3, seed=0):
    """Random edges and rewards of both signs. Under every policy all states reach one another."""
    rng = np.random.default_rng(seed)
    return [
        [
            choice(rng.normal(size=2), stop, [(state + 1) % states, *rng.integers(states, size=successors - 1)])
            for _ in range(actions)
        ]
        for state in range(states)
    ]


def grid(side, stop, *, actions=2):
    """A walk on a torus, which each action tilts a little."""
    rng = np.random.default_rng(0)

    def around(x, y):
        return [(x + i) % side * side + (y + j) % side for i, j in ((0, 1), (1, 0), (0, -1), (-1, 0))]

    return [
        [choice(rng.normal(size=2), stop, around(x, y), rng.uniform(1, 2, 4)) for _ in range(actions)]
        for x in range(side)
        for y in range(side)
    ]


def corridor(states, *odds_of_advancing):
    """Each step goes back or on, with an action for each of the odds. It ends in the last state."""
    rng = np.random.default_rng(0)
    return [
        [choice(-rng.random(2), 0.0, [max(state - 1, 0), state + 1], [1, odds]) for odds in odds_of_advancing]
        for state in range(states - 1)
    ] + [[choice((states, 0), 1.0)]]


def with_one_exit(model, chance):
    """The model's choices, which never stop, have that chance of it in state 0."""
    first = [choice(reward, chance, list(onward), list(onward.values())) for reward, _, onward in model[0]]
    return [first, *model[1:]]


def graph_of(model):
    states = [*model, [choice(np.zeros(len(model[0][0].reward)), 0.0, [0])]]
    choices = [one for state in states for one in state]
    edges = [edge for one in choices for edge in sorted(one.onward.items())]
    return Graph(
        np.cumsum([0, *map(len, states)]),
        np.array([action for state in states for action in range(len(state))], np.int32),
        np.array([one.reward for one in choices]),
        np.array([one.stop for one in choices]),
        np.cumsum([0, *(len(one.onward) for one in choices)]),
        np.array([target for target, _ in edges], np.int32),
        np.array([weight for _, weight in edges]),
    )


def spec_of(model):
    end, actions = len(model), max(map(len, model))
    moves = [sparse.dok_matrix((end + 1, end + 1)) for _ in range(actions)]
    rewards = np.zeros((end + 1, actions, len(model[0][0].reward)))
    for state, choices in enumerate(model):
        for action, (reward, stop, onward) in enumerate(choices):
            rewards[state, action] = reward
            for target, chance in {**onward, end: stop}.items():
                moves[action][state, target] = chance
    return md.from_arrays([matrix.tocsr() for matrix in moves], rewards, terminal=[end])
