"""What a controller does where it has no link: it goes on as the stationary policy of its own trade-off."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.planning.goal import spread_of
from momdp_dsl.planning.scalar import Stationary

FIRST_OFFERED = -1  # in place of an action
_TIE = 1e-9  # of the ranges


class Fallbacks(NamedTuple):
    """Stationary policies as nodes without links: each has one node for each action that it takes."""

    node: Ints  # policies x states
    action: Ints  # per node
    trade_off: Ints  # per node: its policy


class Descent(NamedTuple):
    """Nodes that are newer than their children."""

    state: Ints
    values: Floats
    link_start: Ints
    children: np.ndarray


def fallbacks_of(actions: np.ndarray) -> Fallbacks:
    """Policy k takes `actions[k, s]` in state s. One more state stands for all others, and gets FIRST_OFFERED."""
    rows, columns = np.arange(len(actions))[:, None], np.pad(actions - FIRST_OFFERED, ((0, 0), (0, 1)))
    is_taken = np.zeros((len(actions), columns.max(initial=0) + 1), np.bool_)
    is_taken[rows, columns] = True
    trade_off, column = np.nonzero(is_taken)
    return Fallbacks((is_taken.cumsum().reshape(is_taken.shape) - 1)[rows, columns], column + FIRST_OFFERED, trade_off)


def nearest_trade_offs(nodes: Descent, wanted: Ints, policies: Sequence[Stationary]) -> Ints:
    """For each wanted node, the policy whose value in the node's state is nearest to the node's own."""
    unit = spread_of(*(np.array([getattr(each, part)[-1] for each in policies]) for part in ("values", "sizes")))
    values = np.stack([policy.values for policy in policies], axis=1)
    values /= unit
    trade_off = np.zeros(len(nodes.state), np.int64)
    _choose(nodes._replace(values=nodes.values / unit), wanted, values, trade_off)
    return trade_off[wanted]


@kernel
def _choose(nodes: Descent, wanted: Ints, values: Floats, trade_off: Ints) -> None:
    """Where policies tie, as they do once nothing is left to trade, a node keeps the trade-off of a parent."""
    for node in wanted[::-1]:
        inherited, least = trade_off[node], np.inf
        for policy in range(values.shape[1]):
            distance = -_TIE if policy == inherited else 0.0
            for objective in range(values.shape[2]):
                distance += abs(values[nodes.state[node], policy, objective] - nodes.values[node, objective])
            if distance < least:
                trade_off[node], least = policy, distance
        for link in range(nodes.link_start[node], nodes.link_start[node + 1]):
            trade_off[nodes.children[link]] = trade_off[node]
