"""Values and optima that share no code with the package. A policy is an action for each state."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

EXACT = 1e-9


def _moves(choices, states):
    starts = np.cumsum([0, *(len(one.onward) for one in choices)])
    targets = [target for one in choices for target in one.onward]
    weights = [weight for one in choices for weight in one.onward.values()]
    return sparse.csr_matrix((weights, targets, starts), shape=(len(choices), states)).tocsc()


def _chain(model, policy):
    taken = [choices[action] for choices, action in zip(model, policy, strict=True)]
    reward = np.array([one.reward for one in taken])
    return _moves(taken, len(model)), np.array([one.stop for one in taken]), np.hstack([reward, abs(reward)])


def worth(model, policy):
    """Values and sizes, states x objectives, by LU. For episodes of up to about a million steps."""
    moves, _, reward = _chain(model, policy)
    return np.hsplit(splu(sparse.identity(len(model), format="csc") - moves).solve(reward), 2)


def slow_worth(model, policy):
    """As `worth`, by taking out one state after another. It never subtracts, so episodes may be of any length."""
    moves, stop, reward = _chain(model, policy)
    moves, leave = moves.toarray(), np.zeros(len(model))
    for last in reversed(range(len(model))):
        leave[last] = stop[last] + moves[last, :last].sum()
        entering = np.flatnonzero(moves[:last, last])
        share = moves[entering, last] / leave[last]
        moves[entering, :last] += np.outer(share, moves[last, :last])
        stop[entering] += share * stop[last]
        reward[entering] += np.outer(share, reward[last])
    for state in range(len(model)):
        reward[state] = (reward[state] + moves[state, :state] @ reward[:state]) / leave[state]
    return np.hsplit(reward, 2)


def optimum(model, weights):
    """Each state's, by policy iteration. Every policy must end."""
    choices = [one for state in model for one in state]
    moves, reward = _moves(choices, len(model)), np.array([one.reward for one in choices]) @ weights
    first, policy = np.cumsum([0, *map(len, model)]), np.zeros(len(model), int)
    while True:
        values, sizes = (part @ weights for part in worth(model, policy))
        scores = reward + moves @ values
        improvable = np.flatnonzero(np.maximum.reduceat(scores, first[:-1]) > values + 1e-13 * sizes)
        if len(improvable) == 0:
            return values
        policy[improvable] = [scores[first[state] : first[state + 1]].argmax() for state in improvable]
