"""A model as pymdptoolbox's arrays, or as a networkx graph."""

from collections.abc import Mapping
from typing import Any

import networkx
import numpy as np
from scipy.sparse import csr_matrix

from momdp_dsl.base import limits
from momdp_dsl.exchange.listing import Listing, listing_of
from momdp_dsl.kernels.arrays import gather_runs, owners
from momdp_dsl.model.compiled import CompiledSpec, SpecLike, as_spec
from momdp_dsl.model.model import Model


class ConvertibleModel(Model):
    def to_arrays(self, *, sparse: bool = False) -> dict[str, Any]:
        """The arguments of `from_arrays`, by name: `P` is (A, S, S), and `R` the expected rewards, (S, A, K)."""
        listing = listing_of(self)
        states, actions = len(listing.states), len(listing.actions)
        numbers = states * actions * (len(listing.objectives) + (1 if sparse else states))
        if numbers * 8 > limits.MEMORY.value * 10**6:
            form = "sparse arrays" if sparse else "dense arrays (`sparse=True` needs less)"
            raise limits.MEMORY.error(f"{states:,} states and {actions:,} actions in {form}")

        # pymdptoolbox wants a distribution in every row. An action that is not offered copies the state's first offered
        # one, as in the environment, and a terminal state stays where it is.
        first = listing.choice_start[:-1]
        choice = np.full((states, actions), len(first))
        choice[listing.state[first], listing.action[first]] = np.arange(len(first))
        offered = choice < len(first)
        choice = np.where(offered, choice, choice.min(axis=1, keepdims=True))
        transitions = _transitions(listing, choice)
        return {
            "P": transitions if sparse else np.array([matrix.toarray() for matrix in transitions]),
            "R": np.vstack([listing.expected_reward, np.zeros(len(listing.objectives))])[choice],
            "start": listing.start,
            "terminal": listing.terminal,
            "offered": offered,
            "discount": listing.discount,
            "horizon": listing.horizon,
            "states": listing.states,
            "actions": listing.actions,
            "objectives": listing.objectives,
            "minimize": [
                name for name, sense in zip(listing.objectives, listing.senses, strict=True) if sense == "minimize"
            ],
        }

    def to_networkx(self) -> networkx.MultiDiGraph:
        """A node for each state, and an edge for each outcome with its `action`, `probability` and `reward`."""
        listing = listing_of(self)
        names = listing.states
        graph = networkx.MultiDiGraph(
            objectives=listing.objectives, senses=listing.senses, discount=listing.discount, horizon=listing.horizon
        )
        for name, start, terminal in zip(names, listing.start.tolist(), listing.terminal.tolist(), strict=True):
            graph.add_node(name, start=start, terminal=terminal)
        columns = listing.state, listing.action, listing.next_state, listing.probability, listing.reward
        for state, action, target, chance, reward in zip(*(column.tolist() for column in columns), strict=True):
            graph.add_edge(
                names[state], names[target], action=listing.actions[action], probability=chance, reward=tuple(reward)
            )
        return graph


def build_model(spec: SpecLike, *, constants: Mapping[str, Any] | None = None) -> ConvertibleModel:
    """Every reachable state with its outcomes. See its `to_arrays()` and `to_networkx()`."""
    return ConvertibleModel(**vars(CompiledSpec(as_spec(spec, constants)).model))


def _transitions(listing: Listing, choice: np.ndarray) -> list[csr_matrix]:
    terminal, choice_start = listing.terminal, listing.choice_start
    going, staying = np.flatnonzero(~terminal), np.flatnonzero(terminal)
    matrices = []
    for chosen in choice[going].T:
        starts, outcomes = gather_runs(choice_start, chosen)
        places = np.append(going[owners(starts)], staying), np.append(listing.next_state[outcomes], staying)
        chances = np.append(listing.probability[outcomes], np.ones(len(staying)))
        matrices.append(csr_matrix((chances, places), shape=(len(terminal), len(terminal))))
    return matrices
