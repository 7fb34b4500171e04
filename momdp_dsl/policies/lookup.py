"""An ESR policy that is a table: an action for each state, step and accrued reward that it can meet."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints, SmallInts, owners
from momdp_dsl.kernels.rows import MISSING, RowTable, add_rows, find_rows, new_table
from momdp_dsl.policies.accruing import AccruingPolicy
from momdp_dsl.policies.policy import Policies
from momdp_dsl.policies.resolution import MOST_DROPPED, rounded
from momdp_dsl.policies.stored import Parts, StorablePolicy, Stored, arrays_of


@dataclass(frozen=True, eq=False)
class Lookup:
    situations: Ints  # rows of an observation followed by the step
    entry_start: Ints  # situations + 1
    entry_accrued: SmallInts  # per entry: a row of `accrued`
    entry_action: SmallInts
    accrued: Floats

    @cached_property
    def indexes(self) -> tuple[RowTable, RowTable, int]:
        """Of the situations, and of the entries, whose keys drop as many bits as still tells them all apart."""
        situations = new_table(self.situations.shape[1], len(self.situations))
        add_rows(situations, self.situations)
        for dropped in (MOST_DROPPED, MOST_DROPPED // 2, 0):
            keys = np.column_stack([owners(self.entry_start), _keys(self.accrued, dropped)[self.entry_accrued]])
            add_rows(entries := new_table(keys.shape[1], len(keys)), keys)
            if entries.size[0] == len(keys):
                break
        return situations, entries, dropped


def _keys(accrued: Floats, dropped: int) -> Ints:
    return rounded((accrued + 0.0).view(np.int64), np.array(dropped))


class LookupPolicy(AccruingPolicy, StorablePolicy):
    """For an accrued reward that is not in the table, the nearest one counts. Rounding alone can cause that."""

    kind = "lookup"

    def __init__(self, lookup: Lookup, *, discount: float, actions: int) -> None:
        entries, objectives = lookup.situations.shape[1] - 1, lookup.accrued.shape[1]
        super().__init__(discount=discount, entries=entries, actions=actions, objectives=objectives)
        self.lookup, self.planned_steps = lookup, int(lookup.situations[:, -1].max(initial=0)) + 1

    def choose(self, observations: np.ndarray, steps: Ints, accrued: Floats, masks: Bools) -> Ints:
        lookup = self.lookup
        situations, entries, dropped = lookup.indexes
        situation = find_rows(situations, np.column_stack([observations, steps]))
        entry = find_rows(entries, np.column_stack([situation, _keys(accrued, dropped)]))
        for row in np.flatnonzero((entry == MISSING) & (situation != MISSING)):
            first, last = lookup.entry_start[situation[row] : situation[row] + 2]
            known = lookup.accrued[lookup.entry_accrued[first:last]]
            # A huge entry must not make its objective count for nothing among the small ones.
            least = np.abs(known).min(axis=0, where=known != 0, initial=np.inf)
            unit = np.maximum(least, np.abs(accrued[row]))
            entry[row] = first + (np.abs(known - accrued[row]) / unit).sum(axis=1).argmin()
        usable = entry != MISSING
        action = np.zeros(len(entry), np.int64)
        action[usable] = lookup.entry_action[entry[usable]]
        return np.where(usable & masks[np.arange(len(action)), action], action, masks.argmax(axis=1))

    @classmethod
    def stored(cls, policies: Sequence[Self]) -> Stored:
        (policy,) = policies
        return {"discount": policy.discount, "actions": policy.actions} | arrays_of(policy.lookup)

    @classmethod
    def restored(cls, parts: Parts) -> Policies:
        situations, accrued = parts.indices("situations", None, (None, None)), parts.reals("accrued", 2)
        parts.observations(situations[:, :-1])
        entry_accrued, actions = parts.indices("entry_accrued", len(accrued), (None,)), parts.whole("actions")
        entry_start = parts.starts("entry_start", len(situations), len(entry_accrued), 1)
        entry_action = parts.indices("entry_action", actions, entry_accrued.shape)
        lookup = Lookup(situations, entry_start, entry_accrued, entry_action, accrued)
        return cls(lookup, discount=float(parts.content["discount"]), actions=actions).alone_in(parts)
