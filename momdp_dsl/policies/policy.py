"""The one interface of every policy."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import overload

import numpy as np
from numpy.typing import ArrayLike


class Policy(ABC):
    """Call `reset` when an episode begins, then `act` once per step."""

    @abstractmethod
    def reset(self) -> None: ...

    @abstractmethod
    def act(self, observation: ArrayLike, reward: ArrayLike | None = None, mask: ArrayLike | None = None) -> int:
        """The next action. `reward` is the environment's last one, and `mask` its `info["action_mask"]`."""


def first_offered(mask: ArrayLike | None, wanted: int | None) -> int:
    """The wanted action if there is one and it is offered; else the first offered, as the environment would run."""
    if mask is None:
        return wanted or 0
    offered = np.asarray(mask)
    return wanted if wanted is not None and offered[wanted] else int(offered.argmax())


class Policies(Sequence[Policy]):
    """A front's policies, each built when it is asked for."""

    def __init__(self, build: Callable[[int], Policy], keys: ArrayLike) -> None:
        self._build, self._keys = build, np.asarray(keys, np.int64)

    def __len__(self) -> int:
        return len(self._keys)

    @overload
    def __getitem__(self, index: int) -> Policy: ...

    @overload
    def __getitem__(self, index: slice) -> "Policies": ...

    def __getitem__(self, index: int | slice) -> "Policy | Policies":
        if isinstance(index, slice):
            return self.take(np.arange(len(self))[index])
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no policy {index}: there are {len(self)}, counted from 0")
        return self._build(int(self._keys[index]))

    def take(self, indices: ArrayLike) -> "Policies":
        return Policies(self._build, self._keys.take(np.asarray(indices, np.int64)))

    def __repr__(self) -> str:
        return f"<{len(self)} policies>"
