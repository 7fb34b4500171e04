"""An ESR policy that is a table: an action for each state, step and accrued reward that it can meet."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from momdp_dsl.kernels.arrays import Bools, Floats, Ints, SmallInts, owners
from momdp_dsl.kernels.rows import MISSING, RowTable, add_rows, find_rows, float_keys, new_table
from momdp_dsl.policies.accruing import AccruingPolicy


@dataclass(frozen=True, eq=False)
class Lookup:
    situations: Ints  # rows of an observation followed by the step
    entry_start: Ints  # situations + 1
    entry_accrued: SmallInts  # per entry: a row of `accrued`
    entry_action: SmallInts
    accrued: Floats

    @cached_property
    def indexes(self) -> tuple[RowTable, RowTable]:
        """Of the situations, and of the entries."""
        keys = np.column_stack([owners(self.entry_start), float_keys(self.accrued)[self.entry_accrued]])
        tables = new_table(self.situations.shape[1], len(self.situations)), new_table(keys.shape[1], len(keys))
        add_rows(tables[0], self.situations)
        add_rows(tables[1], keys)
        return tables


class LookupPolicy(AccruingPolicy):
    """For an accrued reward that is not in the table, the nearest one counts. Rounding alone can cause that."""

    def __init__(self, lookup: Lookup, *, discount: float, actions: int) -> None:
        entries, objectives = lookup.situations.shape[1] - 1, lookup.accrued.shape[1]
        super().__init__(discount=discount, entries=entries, actions=actions, objectives=objectives)
        self.lookup = lookup

    def choose(self, observations: np.ndarray, steps: Ints, accrued: Floats, masks: Bools) -> Ints:
        lookup = self.lookup
        situations, entries = lookup.indexes
        situation = find_rows(situations, np.column_stack([observations, steps]))
        entry = find_rows(entries, np.column_stack([situation, float_keys(accrued)]))
        for row in np.flatnonzero((entry == MISSING) & (situation != MISSING)):
            first, last = lookup.entry_start[situation[row] : situation[row] + 2]
            known = lookup.accrued[lookup.entry_accrued[first:last]]
            unit = np.maximum(np.abs(known).max(axis=0), np.abs(accrued[row])) + 1e-300
            entry[row] = first + (np.abs(known - accrued[row]) / unit).sum(axis=1).argmin()
        usable = entry != MISSING
        action = np.zeros(len(entry), np.int64)
        action[usable] = lookup.entry_action[entry[usable]]
        return np.where(usable & masks[np.arange(len(action)), action], action, masks.argmax(axis=1))
