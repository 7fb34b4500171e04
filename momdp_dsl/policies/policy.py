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

    def __init__(self, build: Callable[[int], Policy], keys: Sequence[int]) -> None:
        self._build, self._keys = build, keys

    def __len__(self) -> int:
        return len(self._keys)

    @overload
    def __getitem__(self, index: int) -> Policy: ...

    @overload
    def __getitem__(self, index: slice) -> "Policies": ...

    def __getitem__(self, index: int | slice) -> "Policy | Policies":
        return Policies(self._build, self._keys[index]) if isinstance(index, slice) else self._build(self._keys[index])

    def __repr__(self) -> str:
        return f"<{len(self)} policies>"
