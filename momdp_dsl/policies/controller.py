"""Finite controllers: each node names an action and, for each next state, a node."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from momdp_dsl.kernels.arrays import Ints
from momdp_dsl.kernels.jit import inner, kernel
from momdp_dsl.kernels.rows import RowTable, add_rows, find_rows, new_table
from momdp_dsl.planning.nodes import Plan
from momdp_dsl.policies.policy import BatchPolicy, Policies, Policy, Situations, as_row, first_offered
from momdp_dsl.policies.stored import Parts, StorablePolicy, Stored, arrays_of, require

NO_NODE = -1


class LinkTables(NamedTuple):
    """The arrays of a `Controllers` that kernels read."""

    fallback: Ints
    action: Ints
    link_start: Ints
    link_state: Ints
    link_node: Ints


@dataclass(frozen=True, eq=False)
class Controllers:
    """The policies of one front, which share their nodes.

    Policy k begins at node `roots[k]`, whose action is unused and whose links lead from the start states. On seeing a
    state, a policy follows its node's link for that state. Without such a link it moves to the state's `fallback`
    node. In a state that is not in `observations`, or has NO_NODE there, it takes the first offered action and
    has no links for the next step.
    """

    observations: Ints  # known states x entries
    fallback: Ints  # per known state
    action: Ints  # per node
    link_start: Ints  # nodes + 1
    link_state: Ints  # per link: a row of `observations`; ascending within a node
    link_node: Ints  # per link
    roots: Ints  # per policy

    @cached_property
    def tables(self) -> LinkTables:
        return LinkTables(*(np.require(getattr(self, name), np.int64, ["C", "W"]) for name in LinkTables._fields))

    @cached_property
    def known(self) -> RowTable:
        table = new_table(self.observations.shape[1], len(self.observations))
        add_rows(table, self.observations)
        return table

    @cached_property
    def state_numbers(self) -> dict[tuple[int, ...], int]:
        return {tuple(row): number for number, row in enumerate(self.observations.tolist())}


class ControllerPolicy(StorablePolicy, BatchPolicy):
    """One of the policies of a `Controllers`. Its memory is a node."""

    kind = "controller"

    def __init__(self, controllers: Controllers, index: int) -> None:
        self.controllers, self.index, self.first_memory = controllers, index, int(controllers.roots[index])
        self.reset()

    def step(self, memory: Ints, seen: Situations) -> tuple[Ints, Ints]:
        nodes = follow_all(self.controllers.tables, memory, find_rows(self.controllers.known, seen.observations))
        return self.controllers.action[nodes] * (nodes != NO_NODE), nodes

    def fits(self, entries: int, actions: int, objectives: int) -> bool:
        return self.controllers.observations.shape[1] == entries and self.controllers.action.max() < actions

    def reset(self) -> None:
        self._node = self.first_memory

    def act(self, observation: ArrayLike, reward: ArrayLike | None = None, mask: ArrayLike | None = None) -> int:
        row = as_row(observation, self.controllers.observations.shape[1])
        state = self.controllers.state_numbers.get(tuple(row.tolist()), NO_NODE)
        self._node = int(follow(self.controllers.tables, self._node, state))
        return first_offered(mask, None if self._node == NO_NODE else int(self.controllers.action[self._node]))

    @classmethod
    def stored(cls, policies: Sequence[Self]) -> Stored:
        ((controllers, roots, _),) = by_controllers(policies)
        return arrays_of(controllers) | {"roots": roots}

    @classmethod
    def restored(cls, parts: Parts) -> Policies:
        observations, action = parts.observations(), parts.indices("action", parts.actions, (None,), NO_NODE)
        link_state = parts.indices("link_state", len(observations), (None,))
        controllers = Controllers(
            observations=observations,
            fallback=parts.indices("fallback", len(action), (len(observations),), NO_NODE),
            action=action,
            link_start=parts.starts("link_start", len(action), len(link_state), 0),
            link_state=link_state,
            link_node=parts.indices("link_node", len(action), link_state.shape, NO_NODE),
            roots=parts.indices("roots", len(action), (None,)),
        )
        entered = np.append(controllers.link_node, controllers.fallback)
        require((action[entered[entered != NO_NODE]] >= 0).all(), "`action` is out of range")  # only a root has none
        return Policies(partial(cls, controllers), range(len(controllers.roots)))


class StationaryPolicy(ControllerPolicy):
    """It takes `actions[row, k]` on seeing `observations[k]`. Those of a convex front share no nodes."""

    kind = "stationary"

    def __init__(self, observations: Ints, actions: np.ndarray, row: int) -> None:
        super().__init__(stationary_controllers(observations, actions[row]), 0)

    @classmethod
    def stored(cls, policies: Sequence[Self]) -> Stored:
        actions = np.array([each.controllers.action[each.controllers.fallback] for each in policies], np.int32)
        return {"observations": policies[0].controllers.observations, "actions": actions}

    @classmethod
    def restored(cls, parts: Parts) -> Policies:
        observations = parts.observations()
        actions = parts.indices("actions", parts.actions, (None, len(observations)))
        return Policies(partial(cls, observations, actions), range(len(actions)))


def by_controllers(policies: Iterable[Policy]) -> Iterator[tuple[Controllers, Ints, list[int]]]:
    """Each run of policies that share their nodes, with their roots and their places. Other kinds are left out."""
    members = ((place, each) for place, each in enumerate(policies) if isinstance(each, ControllerPolicy))
    for controllers, run in groupby(members, lambda member: member[1].controllers):
        places, roots = zip(*((place, each.first_memory) for place, each in run), strict=True)
        yield controllers, np.array(roots), list(places)


@inner
def follow(tables: LinkTables, node: int, state: int) -> int:
    """The node after `node` on seeing a known state. Either may be NO_NODE."""
    if state == NO_NODE:
        return NO_NODE
    if node != NO_NODE:
        low, high = tables.link_start[node], tables.link_start[node + 1]
        while low < high:
            middle = (low + high) >> 1
            if tables.link_state[middle] == state:
                return tables.link_node[middle]
            low, high = (middle + 1, high) if tables.link_state[middle] < state else (low, middle)
    return tables.fallback[state]


def follow_all(tables: LinkTables, nodes: Ints, states: Ints) -> Ints:
    following = nodes.astype(np.int64)
    _follow_each(tables, following, states)
    return following


@kernel
def _follow_each(tables: LinkTables, nodes: Ints, states: Ints) -> None:
    for place in range(len(nodes)):
        nodes[place] = follow(tables, nodes[place], states[place])


def stationary_controllers(observations: Ints, actions: Ints) -> Controllers:
    """The policy that takes `actions[k]` on seeing `observations[k]`: one node per action, reached by falling back."""
    distinct, fallback = np.unique(actions, return_inverse=True)
    no_links = np.zeros(0, np.int64)
    action = np.append(distinct, 0).astype(np.int64)
    link_start = np.zeros(len(action) + 1, np.int64)
    return Controllers(observations, fallback, action, link_start, no_links, no_links, np.array([len(distinct)]))


def memoryless_controllers(observations: Ints, actions: Ints) -> Controllers:
    """Policy k takes `actions[k, s]` on seeing `observations[s]`.

    Fallbacks are shared, so they cannot tell the policies apart. Instead a policy has a node for each action that it
    takes, and a root, and each of those has a link for every state.
    """
    action: list[int] = []
    link_node, roots = [], []
    for row in actions:
        distinct, nodes = np.unique(row, return_inverse=True)
        link_node.append(np.tile(len(action) + nodes, len(distinct) + 1))
        action += [*distinct.tolist(), 0]
        roots.append(len(action) - 1)
    states, nodes = np.arange(len(observations)), np.concatenate(link_node)
    link_start, link_state = np.arange(len(action) + 1) * len(states), np.tile(states, len(action))
    fallback = nodes[: len(states)].copy()  # after an unknown state, every policy goes on as the first
    return Controllers(observations, fallback, np.array(action), link_start, link_state, nodes, np.array(roots))


def controllers_of_plan(plan: Plan, observations: Ints) -> Controllers:
    """`observations` has a row for each state of the plan's graph but the root."""
    distinct, nodes = np.unique(plan.fallback_action, return_inverse=True)
    fallback = np.full(len(observations), NO_NODE)
    fallback[plan.fallback_state] = len(plan.action) + nodes
    link_start = np.append(plan.link_start, np.full(len(distinct), plan.link_start[-1]))
    action = np.append(plan.action, distinct)
    return Controllers(observations, fallback, action, link_start, plan.link_state, plan.link_node, plan.roots)
