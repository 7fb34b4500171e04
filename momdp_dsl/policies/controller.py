"""Finite controllers: each node names an action and, for each next state, a node."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from momdp_dsl.kernels.arrays import Bools, Ints
from momdp_dsl.kernels.jit import inner, kernel
from momdp_dsl.kernels.rows import MISSING, RowTable, add_rows, find_rows, new_table
from momdp_dsl.planning.fallbacks import FIRST_OFFERED, fallbacks_of
from momdp_dsl.planning.nodes import Plan
from momdp_dsl.policies.policy import BatchPolicy, Policies, Policy, Situations, as_row, first_offered
from momdp_dsl.policies.stored import Parts, StorablePolicy, Stored, arrays_of, require

NO_NODE = -1


class LinkTables(NamedTuple):
    """The arrays of a `Controllers` that kernels read."""

    fallback: Ints
    action: Ints
    trade_off: Ints
    link_start: Ints
    link_state: Ints
    link_node: Ints


@dataclass(frozen=True, eq=False)
class Controllers:
    """The policies of one front, which share their nodes.

    Policy k begins at node `roots[k]`, whose action is unused and whose links lead from the start states. On seeing a
    state, a policy follows its node's link for that state. Without such a link it moves to the state's `fallback`
    for its node's trade-off. In an unknown state that node's action is FIRST_OFFERED. NO_NODE acts so too, with no
    links and trade-off 0.
    """

    observations: Ints  # known states x entries
    fallback: Ints  # trade-offs x (the known states, then any other)
    action: Ints  # per node
    trade_off: Ints  # per node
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

    def has_no_action(self, nodes: Ints) -> Bools:
        return (nodes == NO_NODE) | (self.action[nodes] == FIRST_OFFERED)


class ControllerPolicy(StorablePolicy, BatchPolicy):
    """One of the policies of a `Controllers`. Its memory is a node."""

    kind = "controller"

    def __init__(self, controllers: Controllers, index: int) -> None:
        self.controllers, self.index, self.first_memory = controllers, index, int(controllers.roots[index])
        self.reset()

    def step(self, memory: Ints, seen: Situations) -> tuple[Ints, Ints]:
        nodes = follow_all(self.controllers.tables, memory, find_rows(self.controllers.known, seen.observations))
        return self.controllers.action[nodes].clip(0) * (nodes != NO_NODE), nodes

    def fits(self, entries: int, actions: int, objectives: int) -> bool:
        return self.controllers.observations.shape[1] == entries and self.controllers.action.max(initial=0) < actions

    def reset(self) -> None:
        self._node = self.first_memory

    def act(self, observation: ArrayLike, reward: ArrayLike | None = None, mask: ArrayLike | None = None) -> int:
        row = as_row(observation, self.controllers.observations.shape[1])
        state = self.controllers.state_numbers.get(tuple(row.tolist()), MISSING)
        self._node = int(follow(self.controllers.tables, self._node, state))
        return first_offered(mask, None if self._node == NO_NODE else max(int(self.controllers.action[self._node]), 0))

    @classmethod
    def stored(cls, policies: Sequence[Self]) -> Stored:
        ((controllers, roots, _),) = by_controllers(policies)
        return arrays_of(controllers) | {"roots": roots}

    @classmethod
    def restored(cls, parts: Parts) -> Policies:
        observations, action = parts.observations(), parts.indices("action", parts.actions, (None,), FIRST_OFFERED)
        if "trade_off" not in parts.content:  # version 1 has one fallback for all, and none for an unknown state
            shared = np.append(parts.indices("fallback", None, (None,), NO_NODE), NO_NODE)
            parts = replace(
                parts, content=parts.content | {"fallback": shared[None], "trade_off": np.zeros_like(action)}
            )
        link_state = parts.indices("link_state", len(observations), (None,))
        fallback = parts.indices("fallback", len(action), (None, len(observations) + 1), NO_NODE)
        require(len(fallback) > 0, "bad `fallback`")
        controllers = Controllers(
            observations=observations,
            fallback=fallback,
            action=action,
            trade_off=parts.indices("trade_off", len(fallback), action.shape),
            link_start=parts.starts("link_start", len(action), len(link_state), 0),
            link_state=link_state,
            link_node=parts.indices("link_node", len(action), link_state.shape, NO_NODE),
            roots=parts.indices("roots", len(action), (None,)),
        )
        return Policies(partial(cls, controllers), range(len(controllers.roots)))


class StationaryPolicy(ControllerPolicy):
    """It takes `actions[row, k]` on seeing `observations[k]`. Those of a convex front share no nodes."""

    kind = "stationary"

    def __init__(self, observations: Ints, actions: np.ndarray, row: int) -> None:
        super().__init__(stationary_controllers(observations, actions[[row]]), 0)

    @classmethod
    def stored(cls, policies: Sequence[Self]) -> Stored:
        actions = np.array([each.controllers.action[each.controllers.fallback[0, :-1]] for each in policies], np.int32)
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
    """The node after `node` on seeing a state. An unknown one is MISSING, and so has the last fallback."""
    if node == NO_NODE:
        return tables.fallback[0, state]
    low, high = tables.link_start[node], tables.link_start[node + 1]
    while low < high:
        middle = (low + high) >> 1
        if tables.link_state[middle] == state:
            return tables.link_node[middle]
        low, high = (middle + 1, high) if tables.link_state[middle] < state else (low, middle)
    return tables.fallback[tables.trade_off[node], state]


def follow_all(tables: LinkTables, nodes: Ints, states: Ints) -> Ints:
    following = nodes.astype(np.int64)
    _follow_each(tables, following, states)
    return following


@kernel
def _follow_each(tables: LinkTables, nodes: Ints, states: Ints) -> None:
    for place in range(len(nodes)):
        nodes[place] = follow(tables, nodes[place], states[place])


def stationary_controllers(observations: Ints, actions: np.ndarray) -> Controllers:
    """Policy k takes `actions[k, s]` on seeing `observations[s]`. Each is a trade-off, and needs no links."""
    fallback, action, trade_off = fallbacks_of(actions)
    link_start, no_links = np.zeros(len(action) + 1, np.int64), np.zeros(0, np.int64)
    return Controllers(
        observations, fallback, action, trade_off, link_start, no_links, no_links, fallback[:, -1].copy()
    )


def controllers_of_plan(plan: Plan, observations: Ints) -> Controllers:
    """`observations` has a row for each state of the plan's graph but the root."""
    fallback = plan.fallback[:, -1:].repeat(len(observations) + 1, axis=1)
    fallback[:, plan.fallback_state] = plan.fallback[:, :-1]
    links = plan.link_start, plan.link_state, plan.link_node
    return Controllers(observations, fallback, plan.action, plan.trade_off, *links, plan.roots)
