"""What a user's agent hands over, in any of its shapes, and what that is worth."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.foreign import AgentFailure
from momdp_dsl.compiler.utility import Utility
from momdp_dsl.evaluation.evaluator import Mean, mean_worth, outside_worth, tickets_in
from momdp_dsl.evaluation.expected import Unending
from momdp_dsl.evaluation.outside import OutsideEnv
from momdp_dsl.evaluation.sampling import Source
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.results.records import Result
from momdp_dsl.verification.grading import Answer


class Handover(NamedTuple):
    parts: list[Any]  # policies and estimates
    is_single: bool  # a policy, a vector or a pair of the two, in no collection


def handover_of(given: Any) -> Handover:
    """This runs the user's code, if `given` is lazy."""
    given = _plain(given)
    is_pair = isinstance(given, tuple | list) and sorted(map(_is_policy, given)) == [False, True]
    return Handover(_parts(given), _is_policy(given) or _is_vector(given) or is_pair)


class Scorer:
    """Follows one run of an agent. Each policy is valued as it is handed over, since later steps may change it."""

    def __init__(self, source: Source, utility: Utility | None) -> None:
        self._source, self._utility = source, utility
        self._width = len(source.program.signs) if utility is None else 1
        self._worths: list[Mean | None] = []  # None for a policy that may never end
        self._estimates: list[Floats] = []

    def take(self, handover: Handover) -> None:
        """A single policy of a front joins those before it. Anything else replaces them."""
        if self._utility is not None or not handover.is_single:
            self._worths, self._estimates = [], []
        self._estimates += [_estimate(part, self._width) for part in handover.parts if not _is_policy(part)]
        policies = [part for part in handover.parts if _is_policy(part)]
        if self._utility is not None and len(policies) > 1:
            raise AgentFailure(f"it returned {len(policies)} policies for one utility; return the one that it chooses")
        for number, policy in enumerate(policies):
            progress.report("scoring the policies", number / len(policies))
            try:
                self._worths.append(self._worth(policy, len(policies)))
            except Unending:
                self._worths.append(None)

    def answer(self) -> Answer:
        estimates = self._rows(self._estimates)
        if self._estimates and not self._worths:
            return Answer(None, estimates)
        known = [worth for worth in self._worths if worth is not None]
        errors = None
        if any(worth.standard_error is not None for worth in known):
            errors = self._rows(
                0 * each.value if each.standard_error is None else each.standard_error for each in known
            )
        return Answer(self._rows(worth.value for worth in known), estimates, errors, len(self._worths) - len(known))

    def _worth(self, policy: Any, count: int) -> Mean:
        if isinstance(self._source, OutsideEnv):
            return outside_worth(self._source, policy, self._utility, count)
        try:
            drawn = tickets_in(self._source.program, policy)
        except MomdpError as misfit:
            raise AgentFailure(str(misfit)) from None
        return mean_worth(self._source, drawn, self._utility)

    def _rows(self, values: Iterable[Floats]) -> Floats:
        return np.array(list(values), float).reshape(-1, self._width)


def _is_policy(part: Any) -> bool:
    return callable(getattr(part, "act", part))


def _is_vector(part: Any) -> bool:
    return isinstance(part, tuple | list) and len(part) > 0 and all(isinstance(item, Real) for item in part)


def _plain(given: Any) -> Any:
    return given.tolist() if hasattr(given, "tolist") else given  # an array or a tensor


def _parts(given: Any) -> list[Any]:
    """The policies and the estimates, however they are paired or nested."""
    if isinstance(given, Result):
        return list(given.policies)
    given = _plain(given)
    if _is_policy(given) or isinstance(given, str | bytes) or not isinstance(given, Iterable):
        return [given]
    items = list(given.items() if isinstance(given, Mapping) else given)
    return [items] if _is_vector(items) else [part for item in items for part in _parts(item)]


def _estimate(part: Any, width: int) -> Floats:
    with suppress(TypeError, ValueError, OverflowError):
        row = np.array(part, float).ravel()
        if not isinstance(part, str) and len(row) == width and np.isfinite(row).all():
            return row
    value = "finite number" if width == 1 else f"vector of {width} finite numbers"
    raise AgentFailure(f"it returned {part!r:.80}, which is neither a policy nor a {value}")
