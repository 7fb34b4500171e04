"""pymdptoolbox's arrays, with one more axis for the objectives, as a Spec."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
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
    spec_of,
    summing_to_one,
)
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.language.operators import NOISE
from momdp_dsl.language.spec import Spec

_P_SHAPES = "give an array of shape (A, S, S), or A sparse matrices of shape (S, S)"
_R_SHAPES = (
    "with K objectives, give an array of shape (S, K), (S, A, K) or (A, S, S, K), "
    "or for each action a list of K sparse matrices of shape (S, S); with one named objective, leave K out"
)
_SINGLE_ROUNDING = 2.0**-24


def from_arrays(
    P: Any,
    R: Any,
    *,
    start: Any = 0,
    terminal: Any = None,
    offered: Any = None,
    discount: float = 1.0,
    horizon: int | None = None,
    states: Iterable[Any] | None = None,
    actions: Iterable[Any] | None = None,
    objectives: Iterable[str] | None = None,
    minimize: Iterable[str] | str = (),
) -> Spec:
    """A table-form spec from pymdptoolbox's arrays, where `R` has a last axis of K objectives.

    `P` is (A, S, S) or a list of A sparse matrices. `R` is (S, K), (S, A, K), (A, S, S, K), or for each action a list
    of K sparse matrices. If `objectives` has one name, that axis may be left out.

    `start` is a state or a distribution. `terminal` is a list of states or a mask; by default, the states that only
    stay and earn nothing. An action is offered where its row of `P` is not all zero, and the (S, A) mask `offered`
    allows it. `minimize` lists objectives, by name or index.
    """
    shape, (state, action, next_state), probability = _outcomes(P)
    objectives = None if objectives is None else _items(objectives)
    reward = _rewards(R, shape, state, action, next_state, named=len(objectives or ()))
    state_names = _names(states, shape[0], "states", "s")
    objective_names = _names(objectives, reward.shape[1], "objectives", "r")
    minimized = {_place(name, objective_names, "minimize") for name in _items(minimize)}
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
    return spec_of(listing, "<arrays>")


def _floats(given: Any, what: str, fix: str) -> Floats:
    try:
        if isinstance(given, np.ndarray) and given.dtype == object:  # it may hold an array for each action
            given = given.tolist()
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


def _items(given: Any) -> list[Any]:
    return list(given) if np.iterable(given) and not isinstance(given, str) else [given]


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


def _rewards(given: Any, shape: tuple[int, int], state: Ints, action: Ints, next_state: Ints, named: int) -> Floats:
    """Per outcome. `named` is the number of objectives that the caller has named."""
    states, actions = shape
    if _is_list(given) and any(map(issparse, given)):
        given = [[matrix] for matrix in given]
    if _is_list(given) and any(_is_list(each) and len(each) and issparse(each[0]) for each in given):
        if len(given) != actions or any(not _is_list(each) or len(each) != len(given[0]) for each in given):
            raise refusal(f"R does not have the same number of matrices for each of {actions} actions", _R_SHAPES)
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
    if array.shape in indices and not named:
        fix = 'name the objectives, even if there is only one: `objectives=["reward"]`'
        raise refusal(f"R has shape {array.shape}, which may or may not end in an axis of objectives", fix)
    if array.shape in indices and named == 1:
        array = array[..., None]
    if array.shape[:-1] not in indices or not array.size:
        raise refusal(f"R has shape {array.shape}, but P has {states} states and {actions} actions", _R_SHAPES)
    return array[indices[array.shape[:-1]]]


def _names(given: Iterable[Any] | None, count: int, what: str, prefix: str) -> list[str]:
    if given is None:
        return [f"{prefix}{index}" for index in range(count)]
    names = [unicodedata.normalize("NFC", re.sub("[\r\n]+", " ", str(name))) for name in _items(given)]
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
    return _rescaled(chances, np.array([0, len(states)]), lambda _: "the probabilities in `start`")


def _rescaled(chances: Floats, starts: Ints, subject: Callable[[int], str]) -> Floats:
    """A row that was normalised in float32 may miss 1 by a rounding for each entry, whatever type it has now."""
    is_single = chances == chances.clip(0, 1).astype(np.float32)
    return summing_to_one(chances, np.where(is_single & (chances > 0), _SINGLE_ROUNDING, 0.0), starts, subject)


def _terminal(terminal: Any, states: list[str]) -> Bools:
    items = _items(terminal)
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
    chances[:] = _rescaled(chances, starts, lambda choice: f"the probabilities in {row(starts[choice])}")
    for at in np.flatnonzero(~np.isfinite(listing.reward).all(axis=1))[:1]:
        cause = f"the reward of action {listing.action[at]} in state {listing.state[at]} is {listing.reward[at]}"
        raise refusal(cause, "give finite rewards; to forbid an action, use `offered`")
