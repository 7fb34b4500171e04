"""What a policy needs to store itself as named arrays, and to come back from a file that anyone may have written.

Kernels do not check their indices, so a reader checks every one.
"""

import sys
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.policies.policy import Policies, Policy

Stored = dict[str, Any]


class StorablePolicy(Policy):
    """`storage/policies.py` lists the subclasses that a file may name."""

    kind: ClassVar[str]  # its name in files

    @classmethod
    @abstractmethod
    def stored(cls, policies: Sequence[Self]) -> Stored:
        """All the policies of one result."""

    @classmethod
    @abstractmethod
    def restored(cls, parts: "Parts") -> Policies: ...


@dataclass(frozen=True)
class Parts:
    """What `stored` gave, and what the rest of the file says that the policies must fit."""

    content: Stored
    objectives: int
    observation_sizes: np.ndarray | None  # None without a spec, as is `actions`
    actions: int | None
    utility: Callable[[], Any]
    restore: Callable[["Parts"], Policies]  # for a policy that holds others

    def whole(self, name: str) -> Any:
        require(type(self.content[name]) is int, f"bad `{name}`")
        return self.content[name]

    def reals(self, name: str, dimensions: int, largest: float = sys.float_info.max) -> Any:
        array = self._array(name, np.float64, (None,) * dimensions)
        require((np.abs(array) <= largest).all(), f"bad `{name}`")
        return array

    def indices(self, name: str, stop: int | None, shape: tuple[int | None, ...], low: int = 0) -> Any:
        """Whole numbers in [low, stop). None stands for any length, or for no upper end."""
        array = self._array(name, np.int64, shape)
        require((array >= low).all() and (stop is None or (array < stop).all()), f"`{name}` is out of range")
        return array

    def starts(self, name: str, runs: int | None, items: int, shortest: int) -> Any:
        starts = self.indices(name, items + 1, (None if runs is None else runs + 1,))
        is_ordered = starts[0] == 0 and starts[-1] == items and (np.diff(starts) >= shortest).all()
        require(is_ordered, f"`{name}` is out of order")
        return starts

    def observations(self, rows: Any = None) -> Any:
        """By default, the array of that name."""
        rows = self._array("observations", np.int64, (None, None)) if rows is None else rows
        if (sizes := self.observation_sizes) is not None:
            fits = rows.shape[1] == len(sizes) and ((rows >= 0) & (rows < sizes)).all()
            require(fits, "a state is not the spec's")
        return rows

    def _array(self, name: str, dtype: type, shape: tuple[int | None, ...]) -> Any:
        array = self.content[name]
        require(isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == len(shape), f"bad `{name}`")
        require(all(size in (None, has) for size, has in zip(shape, array.shape, strict=True)), f"bad `{name}`")
        return array


def require(holds: object, what: str) -> None:
    """For use while a file is read, which is then reported as damaged."""
    if not holds:
        raise ValueError(what)


def stored_policies(policies: Sequence[Any]) -> Stored:
    if not policies:
        return {"kind": "none"}
    if not hasattr(first := policies[0], "kind"):
        raise MomdpError(f"a result file cannot hold a {type(first).__name__}", "save its points, to a name.csv")
    return {"kind": first.kind} | first.stored(policies)


def arrays_of(record: Any) -> Stored:
    return {item.name: getattr(record, item.name) for item in fields(record)}
