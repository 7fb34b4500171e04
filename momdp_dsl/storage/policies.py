"""Policies as named arrays, and back. Kernels do not check their indices, so every index is checked here."""

import operator
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.compiler.utility import Utility
from momdp_dsl.envs.translated import TranslatedPolicy
from momdp_dsl.learners.baselines.gradient import ActorPolicy
from momdp_dsl.learners.baselines.perceptron import Layers
from momdp_dsl.learners.baselines.welfare import Vectors, WelfarePolicy
from momdp_dsl.learners.cdqn.policy import NetworkPolicy
from momdp_dsl.learners.features import Encoder
from momdp_dsl.policies.accruing import AccruingPolicy
from momdp_dsl.policies.controller import NO_NODE, ControllerPolicy, Controllers, stationary_policy
from momdp_dsl.policies.lookup import Lookup, LookupPolicy
from momdp_dsl.policies.policy import Policies, Policy
from momdp_dsl.storage.archive import require

Stored = dict[str, Any]

_LARGEST_WEIGHT = 1e30  # an actor works in single precision


class Setting(NamedTuple):
    """What the rest of the file says that its policies must fit."""

    objectives: int
    observation_sizes: np.ndarray | None  # None without a spec, as is `actions`
    actions: int | None
    utility: Callable[[], Utility]


def stored(policies: Sequence[Policy]) -> Stored:
    if not policies:
        return {"kind": "none"}
    first = policies[0]
    each: Any = policies
    if isinstance(first, TranslatedPolicy):
        terms = {"space": _stored_space(first.observation_space), "first_action": first.first_action}
        return {"kind": "translated", **terms, "policies": stored([policy.policy for policy in each])}
    if isinstance(first, LookupPolicy):
        return {"kind": "lookup", "discount": first.discount, "actions": first.actions} | _arrays_of(first.lookup)
    if isinstance(first, NetworkPolicy):
        return {"kind": "network", "arrays": first.arrays()}
    if isinstance(first, WelfarePolicy):
        return {"kind": "welfare", "discount": first.discount, "actions": first.actions} | _arrays_of(first.vectors)
    if isinstance(first, ActorPolicy):
        return {"kind": "actor", "discount": first.discount} | first.encoder._asdict() | first.layers._asdict()
    if not isinstance(first, ControllerPolicy):
        raise MomdpError(f"a result file cannot hold a {type(first).__name__}; a name ending in .csv saves the points")
    if first.controllers is each[-1].controllers:
        roots = first.controllers.roots[[policy.index for policy in each]]
        return {"kind": "controller"} | _arrays_of(first.controllers) | {"roots": roots}
    # Only a convex front's policies do not share their nodes, and they have no memory.
    actions = np.array([policy.controllers.action[policy.controllers.fallback] for policy in each], np.int32)
    return {"kind": "stationary", "observations": first.controllers.observations, "actions": actions}


def restored(parts: Stored, setting: Setting) -> Policies:
    require(parts["kind"] in _READERS, "its policies are of no known kind")
    return _READERS[parts["kind"]](parts, setting)


def _arrays_of(record: Any) -> Stored:
    return {item.name: getattr(record, item.name) for item in fields(record)}


def _stored_space(space: Any) -> Any:
    """Only the layout: how many numbers each part of an observation has, and in which order the parts come."""
    if isinstance(space, spaces.Dict):
        return {"keys": list(space), "parts": [_stored_space(part) for part in space.values()]}
    return [_stored_space(part) for part in space] if isinstance(space, spaces.Tuple) else int(np.prod(space.shape))


def _restored_space(layout: Any) -> spaces.Space:
    if isinstance(layout, dict):
        return spaces.Dict(list(zip(layout["keys"], map(_restored_space, layout["parts"]), strict=True)))
    if isinstance(layout, list):
        return spaces.Tuple(map(_restored_space, layout))
    return spaces.Space((operator.index(layout),), np.float64)


def _indices(parts: Stored, name: str, stop: int | None, shape: tuple[int | None, ...], low: int = 0) -> Any:
    """An array of whole numbers in [low, stop). None stands for any length, or for no upper end."""
    array = parts[name]
    fits = isinstance(array, np.ndarray) and array.dtype == np.int64 and array.ndim == len(shape)
    require(fits and all(size in (None, has) for size, has in zip(shape, array.shape, strict=True)), f"bad `{name}`")
    require((array >= low).all() and (stop is None or (array < stop).all()), f"`{name}` is out of range")
    return array


def _starts(parts: Stored, name: str, runs: int | None, items: int, shortest: int) -> Any:
    starts = _indices(parts, name, items + 1, (None if runs is None else runs + 1,))
    require(starts[0] == 0 and starts[-1] == items and (np.diff(starts) >= shortest).all(), f"`{name}` is out of order")
    return starts


def _observations(rows: Any, setting: Setting) -> Any:
    require(isinstance(rows, np.ndarray) and rows.dtype == np.int64 and rows.ndim == 2, "bad observations")
    if (sizes := setting.observation_sizes) is not None:
        require(rows.shape[1] == len(sizes) and ((rows >= 0) & (rows < sizes)).all(), "a state is not the spec's")
    return rows


def _controller(parts: Stored, setting: Setting) -> Policies:
    observations = _observations(parts["observations"], setting)
    action = _indices(parts, "action", setting.actions, (None,), NO_NODE)
    link_state = _indices(parts, "link_state", len(observations), (None,))
    controllers = Controllers(
        observations=observations,
        fallback=_indices(parts, "fallback", len(action), (len(observations),), NO_NODE),
        action=action,
        link_start=_starts(parts, "link_start", len(action), len(link_state), 0),
        link_state=link_state,
        link_node=_indices(parts, "link_node", len(action), link_state.shape, NO_NODE),
        roots=_indices(parts, "roots", len(action), (None,)),
    )
    entered = np.append(controllers.link_node, controllers.fallback)
    require((action[entered[entered != NO_NODE]] >= 0).all(), "`action` is out of range")  # only a root has none
    return Policies(partial(ControllerPolicy, controllers), range(len(controllers.roots)))


def _stationary(parts: Stored, setting: Setting) -> Policies:
    observations = _observations(parts["observations"], setting)
    actions = _indices(parts, "actions", setting.actions, (None, len(observations)))
    return Policies(partial(stationary_policy, observations, actions), range(len(actions)))


def _lookup(parts: Stored, setting: Setting) -> Policies:
    situations, accrued = _indices(parts, "situations", None, (None, None)), _reals(parts, "accrued", 2)
    _observations(situations[:, :-1], setting)
    require(type(parts["actions"]) is int, "bad `actions`")
    entry_accrued = _indices(parts, "entry_accrued", len(accrued), (None,))
    lookup = Lookup(
        situations=situations,
        entry_start=_starts(parts, "entry_start", len(situations), len(entry_accrued), 1),
        entry_accrued=entry_accrued,
        entry_action=_indices(parts, "entry_action", parts["actions"], entry_accrued.shape),
        accrued=accrued,
    )
    return _one(LookupPolicy(lookup, discount=float(parts["discount"]), actions=parts["actions"]), setting)


def _reals(parts: Stored, name: str, dimensions: int, largest: float = sys.float_info.max) -> Any:
    array = parts[name]
    fits = isinstance(array, np.ndarray) and array.dtype == np.float64 and array.ndim == dimensions
    require(fits and (np.abs(array) <= largest).all(), f"bad `{name}`")
    return array


def _encoder(parts: Stored) -> Encoder:
    knots = _reals(parts, "knots", 1)
    starts = _starts(parts, "starts", None, len(knots), 1)
    require(all((np.diff(column) > 0).all() for column in np.split(knots, starts[1:-1])), "`knots` is out of order")
    return Encoder(knots, starts)


def _welfare(parts: Stored, setting: Setting) -> Policies:
    observations, values = _observations(parts["observations"], setting), _reals(parts, "values", 2)
    require(type(parts["actions"]) is int, "bad `actions`")
    choice_start = _starts(parts, "choice_start", len(observations), len(values), 1)
    vectors = Vectors(observations, choice_start, _indices(parts, "action", parts["actions"], (len(values),)), values)
    policy = WelfarePolicy(vectors, setting.utility(), discount=float(parts["discount"]), actions=parts["actions"])
    return _one(policy, setting)


def _actor(parts: Stored, setting: Setting) -> Policies:
    encoder, layers = _encoder(parts), Layers(*(_reals(parts, name, 2, _LARGEST_WEIGHT) for name in Layers._fields))
    require(layers.inputs.shape == (encoder.size, len(layers.outputs) - 1), "bad weights")
    return _one(ActorPolicy(encoder, layers, discount=float(parts["discount"]), objectives=setting.objectives), setting)


def _network(parts: Stored, setting: Setting) -> Policies:
    arrays = parts["arrays"]
    _encoder(arrays)
    require(all(np.isfinite(array).all() for name, array in arrays.items() if name != "bounds"), "a weight is infinite")
    require(all(array.ndim <= 2 for array in arrays.values()) and arrays["discount"].ndim == 0, "bad weights")
    return _one(NetworkPolicy.from_arrays(arrays, setting.utility()), setting)


def _translated(parts: Stored, setting: Setting) -> Policies:
    policies, first_action = restored(parts["policies"], setting), operator.index(parts["first_action"])
    require(setting.actions is None, "a spec's policies need no translation")
    space = _restored_space(parts["space"])
    return policies.wrapped(partial(TranslatedPolicy, observation_space=space, first_action=first_action))


def _one(policy: AccruingPolicy, setting: Setting) -> Policies:
    require(policy.objectives == setting.objectives and 0 < policy.discount <= 1, "the policy is not this result's")
    require(setting.actions in (None, policy.actions), "the policy's actions are not the spec's")
    nowhere = _observations(np.zeros((1, policy.entries), np.int64), setting)
    # Arrays whose shapes do not fit one another fail now, and not in the middle of an episode.
    policy.choose(nowhere, np.zeros(1, np.int64), np.zeros((1, policy.objectives)), np.ones((1, policy.actions), bool))
    return Policies.of_one(policy)


_READERS: dict[str, Callable[[Stored, Setting], Policies]] = {
    "none": lambda parts, setting: Policies([].__getitem__, []),
    "controller": _controller,
    "stationary": _stationary,
    "lookup": _lookup,
    "network": _network,
    "welfare": _welfare,
    "actor": _actor,
    "translated": _translated,
}
