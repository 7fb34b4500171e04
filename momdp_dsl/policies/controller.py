"""Finite controllers: each node names an action and, for each next state, a node."""

from dataclasses import dataclass

from momdp_dsl.kernels.arrays import Ints

NO_NODE = -1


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
