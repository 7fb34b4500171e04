"""pymdptoolbox's arrays, with one more axis for the objectives, as a Listing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array, issparse

from momdp_dsl.base.text import nearest
from momdp_dsl.exchange.listing import Listing
from momdp_dsl.exchange.specs import (
    absorbing_states,
    checked_discount,
    checked_horizon,
    objective_name,
    refusal,
    summing_to_one,
)
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.language.operators import NOISE

_P_SHAPES = "give an array of shape (A, S, S), or A sparse matrices of shape (S, S)"
_R_SHAPES = (
    "with K objectives, give an array of shape (S, K), (S, A, K) or (A, S, S, K), "
    "or for each action a list of K sparse matrices of shape (S, S)"
)


def listing_from_arrays(
    transitions: Any,
    rewards: Any,
    *,
    start: Any,
    terminal: Any,
    offered: Any,
    discount: float,
    horizon: int | None,
    states: Iterable[Any] | None,
    actions: Iterable[Any] | None,
    objectives: Iterable[str] | None,
    minimize: Iterable[str] | str,
) -> Listing:
    shape, (state, action, next_state), probability = _outcomes(transitions)
    reward = _rewards(rewards, shape, state, action, next_state, are_named=objectives is not None)
    state_names = _names(states, shape[0], "states", "s")
    objective_names = _names(objectives, reward.shape[1], "objectives", "r")
    minimized = {_place(name, objective_names, "minimize") for name in _several(minimize)}
    listing = Listing(
        objectives=[objective_name(name) for name in objective_names],
        senses=["minimize" if place in minimized else "maximize" for place in range(len(objective_names))],
        discount=checked_discount(discount, "from_arrays"),
        horizon=checked_horizon(horizon, "from_arrays"),
        states=state_names,
        actions=_names(actions, shape[1], "actions", "a"),
        start=_start(start, state_names),
        state=state,
        action=action,
        next_state=next_state,
        probability=probability,
        reward=reward,
    )
    if offered is not None:
        listing = listing.with_outcomes(_shaped(offered, "offered", shape)[state, action] != 0)
    ending = absorbing_states(listing) | listing.terminal if terminal is None else _terminal(terminal, state_names)
    listing = listing.with_outcomes(~ending[listing.state])
    for stuck in np.flatnonzero(listing.terminal & ~ending)[:1]:
        raise refusal(f"state {stuck} offers no action", "give it a row of P that sums to 1, or add it to `terminal`")
    _check_outcomes(listing)
    return listing


def _floats(given: Any, what: str, fix: str) -> Floats:
    try:
        array = np.asarray(given.toarray() if issparse(given) else given)
        return array.astype(float, casting="unsafe" if array.dtype == object else "same_kind")
    except (TypeError, ValueError):
        raise refusal(f"{what} is not an array of real numbers", fix) from None


def _shaped(given: Any, what: str, shape: tuple[int, ...]) -> Floats:
    array = _floats(given, what, fix := f"give an array of shape {shape}")
    if array.shape != shape:
        raise refusal(f"{what} has shape {array.shape}", fix)
    return array


def _is_list(given: Any) -> bool:
    if isinstance(given, np.ndarray):
        return given.ndim > 0
    return isinstance(given, Sequence) and not isinstance(given, str)


def _several(given: Any) -> list[Any]:
    return list(given) if _is_list(given) or isinstance(given, set | frozenset) else [given]


def _matrix(given: Any, what: str, size: int | None, fix: str) -> csr_array:
    matrix = given if issparse(given) else _floats(given, what, fix)
    if matrix.ndim != 2 or matrix.shape != (size or matrix.shape[0],) * 2 or not matrix.shape[0]:
        raise refusal(f"{what} has shape {matrix.shape}", fix)
    return csr_array(matrix, dtype=float, copy=True)


def _outcomes(transitions: Any) -> tuple[tuple[int, int], Ints, Floats]:
    """The numbers of states and actions; each outcome's state, action and next state; and its probability."""
    if issparse(transitions) and transitions.ndim == 3:
        whole = coo_array(transitions)
        transitions = [
            coo_array((whole.data[own], (whole.coords[1][own], whole.coords[2][own])), shape=whole.shape[1:])
            for own in (whole.coords[0] == action for action in range(whole.shape[0]))
        ]
    if not _is_list(transitions) or not len(transitions):
        raise refusal("P is not a list of matrices, one for each action", _P_SHAPES)
    size, places, chances = None, [], []
    for action, given in enumerate(transitions):
        matrix = _matrix(given, f"P[{action}]", size, _P_SHAPES)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        size, entries = matrix.shape[0], matrix.tocoo()
        places.append(np.array([entries.row, np.full(entries.nnz, action), entries.col], np.int64))
        chances.append(entries.data)
    joined = np.hstack(places)
    order = np.argsort(joined[0], kind="stable")
    return (size or 0, len(places)), joined[:, order], np.concatenate(chances)[order]


def _rewards(
    given: Any, shape: tuple[int, int], state: Ints, action: Ints, next_state: Ints, are_named: bool
) -> Floats:
    """Per outcome."""
    states, actions = shape
    if _is_list(given) and len(given) and _is_list(given[0]) and len(given[0]) and issparse(given[0][0]):
        if len(given) != actions or any(not _is_list(each) or len(each) != len(given[0]) for each in given):
            raise refusal(f"R is not {actions} lists of one length, one for each action", _R_SHAPES)
        reward = np.zeros((len(state), len(given[0])))
        for index, matrices in enumerate(given):
            own = np.flatnonzero(action == index)
            for objective, each in enumerate(matrices):
                matrix = _matrix(each, f"R[{index}][{objective}]", states, _R_SHAPES)
                if len(own):
                    reward[own, objective] = matrix[state[own], next_state[own]]
        return reward
    array = _floats(given, "R", _R_SHAPES)
    indices = {(states,): (state,), shape: (state, action), (actions, states, states): (action, state, next_state)}
    if array.shape[:-1] not in indices or not array.size:
        raise refusal(f"R has shape {array.shape}, but P has {states} states and {actions} actions", _R_SHAPES)
    if array.shape in indices and not are_named:
        fix = "name the objectives with `objectives=[...]`; for a single one, pass `R[..., None]`"
        raise refusal(f"R has shape {array.shape}, which may or may not end in an axis of objectives", fix)
    return array[indices[array.shape[:-1]]]


def _names(given: Iterable[Any] | None, count: int, what: str, prefix: str) -> list[str]:
    if given is None:
        return [f"{prefix}{index}" for index in range(count)]
    items = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    names = [unicodedata.normalize("NFC", re.sub("[\r\n]+", " ", str(name))) for name in items]
    if len(names) != count:
        raise refusal(f"the arrays have {count} {what}, but `{what}` names {len(names)}", "give one name for each")
    if len(set(names)) < count:
        raise refusal(f"`{what}` has `{Counter(names).most_common(1)[0][0]}` twice", "give each its own name")
    return names


def _place(given: Any, names: list[str], what: str) -> int:
    if isinstance(given, str) and given in names:
        return names.index(given)
    if isinstance(given, int | np.integer) and 0 <= given < len(names):
        return int(given)
    fix = f"give a name such as `{names[0]}`, or an index from 0 to {len(names) - 1}"
    raise refusal(f"`{what}` has the unknown `{given}`", nearest(given, names, fix) if isinstance(given, str) else fix)


def _start(start: Any, states: list[str]) -> Floats:
    if not _is_list(start):
        return (np.arange(len(states)) == _place(start, states, "start")).astype(float)
    chances = _shaped(start, "`start`, as a distribution,", (len(states),))
    for state in np.flatnonzero(~(chances >= 0))[:1]:
        raise refusal(f"start[{state}] is {chances[state]}", "give probabilities from 0 to 1")
    return summing_to_one(chances, np.array([0, len(states)]), lambda _: "the probabilities in `start`")


def _terminal(terminal: Any, states: list[str]) -> Bools:
    items = _several(terminal)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        return _shaped(items, "`terminal`, as a mask,", (len(states),)) != 0
    places = {name: place for place, name in enumerate(states)}
    chosen = [_place(places.get(item, item) if isinstance(item, str) else item, states, "terminal") for item in items]
    if len(set(chosen)) < len(chosen):
        raise refusal(
            "`terminal` names a state twice, so it may be meant as a mask", "write a mask with True and False"
        )
    return np.isin(np.arange(len(states)), chosen)


def _check_outcomes(listing: Listing) -> None:
    chances, starts = listing.probability, listing.choice_start

    def row(outcome: int) -> str:
        return f"P[{listing.action[outcome]}][{listing.state[outcome]}]"

    for at in np.flatnonzero(~(chances >= -NOISE))[:1]:
        raise refusal(f"{row(at)}[{listing.next_state[at]}] is {chances[at]}", "give probabilities from 0 to 1")
    chances[:] = summing_to_one(chances, starts, lambda choice: f"the probabilities in {row(starts[choice])}")
    for at in np.flatnonzero(~np.isfinite(listing.reward).all(axis=1))[:1]:
        cause = f"the reward of action {listing.action[at]} in state {listing.state[at]} is {listing.reward[at]}"
        raise refusal(cause, "give finite rewards; to forbid an action, use `offered`")
