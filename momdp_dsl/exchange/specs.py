"""A Listing from outside as a table-form Spec, with the checks that tables and arrays share."""

import unicodedata
from collections.abc import Callable
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.text import printable
from momdp_dsl.exchange.listing import Listing
from momdp_dsl.kernels.arrays import Bools, Floats, Ints, owners
from momdp_dsl.language.diagnostics import NOWHERE
from momdp_dsl.language.headroom import headroom
from momdp_dsl.language.loading import loads
from momdp_dsl.language.operators import LARGEST_WHOLE, NOISE, SUM_TOLERANCE
from momdp_dsl.language.printing import dumps, show_data, show_label, show_outcomes, show_row
from momdp_dsl.language.slips import RESERVED
from momdp_dsl.language.spec import Objective, Outcome, Spec, Table
from momdp_dsl.language.syntax import Data, Literal

# A sum of probabilities may always miss 1 by the first, and never by more than the second.
LEAST_ROUNDING, MOST_ROUNDING = 1e-6, 0.01


def refusal(cause: str, fix: str) -> MomdpError:
    """Cells and names can hold line breaks, which must not start a new line of the message."""
    return MomdpError(printable(cause), printable(fix))


def checked_discount(discount: Any, place: str) -> float:
    if not (isinstance(discount, Real) and 0 < float(discount) <= 1):
        raise refusal(f"{place}: the discount is {discount!r}", "give a number above 0 and at most 1, such as 0.9")
    return float(discount)


def checked_horizon(horizon: Any, place: str) -> int | None:
    if horizon is None or (isinstance(horizon, str) and horizon.lower() == "none"):
        return None
    if not (isinstance(horizon, Real) and 1 <= float(horizon) < LARGEST_WHOLE and float(horizon).is_integer()):
        raise refusal(f"{place}: the horizon is {horizon!r}", "give a whole number of steps from 1 on, or `none`")
    return int(float(horizon))


def summing_to_one(chances: Floats, rounding: Floats, starts: Ints, subject: Callable[[int], str]) -> Floats:
    """Each run of probabilities, rescaled if the `rounding` of its members explains why it misses 1.

    `subject` describes the run at an index.
    """
    sums = np.add.reduceat(chances, starts[:-1])
    missed = np.abs(sums - 1)
    explained = np.add.reduceat(rounding, starts[:-1]).clip(LEAST_ROUNDING, MOST_ROUNDING)
    for run in np.flatnonzero(missed > explained + NOISE)[:1]:
        cause = f"{subject(int(run))} sum to {sums[run]:.12g}, not 1"
        raise refusal(cause, "make them sum to 1; a third is `1/3`, or needs three decimals")
    return chances / np.where(missed > SUM_TOLERANCE / 2, sums, 1)[owners(starts)]


def absorbing_states(listing: Listing) -> Bools:
    """Those that never leave and earn nothing, which is how a problem without terminal states spells an ending."""
    is_active = (listing.next_state != listing.state) | listing.reward.any(axis=1)
    has_activity = np.bincount(listing.state[is_active & (listing.probability != 0)], minlength=len(listing.states)) > 0
    return ~has_activity & ~listing.terminal


def objective_name(text: str) -> str:
    """The nearest name that the language takes."""
    name = unicodedata.normalize("NFC", text)
    if not name.isidentifier():
        name = "_".join("".join(char if f"_{char}".isidentifier() else " " for char in name).split())
        name = name if name.isidentifier() else f"reward_{name}".rstrip("_")
    return f"{name}_" if name in RESERVED else name


def spec_of(listing: Listing, name: str, comment: str = "", declarations: str = "") -> Spec:
    """It is printed and read back, so the spec meets every check of one that was typed."""
    with headroom():
        listing = listing.with_outcomes(listing.probability > 0)
        sections = (_head(listing), _rows(listing), f"{declarations}\n" if declarations else "")
        return loads((f"# {printable(comment)}\n" if comment else "") + "\n".join(filter(None, sections)), name=name)


def _head(listing: Listing) -> str:
    def literal(value: Data) -> Literal:
        return Literal.at(NOWHERE, value=value)

    states, starts = listing.states, np.flatnonzero(listing.start).tolist()
    chances = [None if len(starts) == 1 else literal(float(listing.start[state])) for state in starts]
    table = Table.at(
        NOWHERE,
        states=states,
        actions=listing.actions,
        start=[
            Outcome.at(NOWHERE, target=states[state], probability=chance, reward=None)
            for state, chance in zip(starts, chances, strict=True)
        ],
        terminal=[states[state] for state in np.flatnonzero(listing.terminal)],
        rows=(),
    )
    unchecked = Spec.model_construct(
        objectives=tuple(
            Objective.at(NOWHERE, name=objective, sense=sense)
            for objective, sense in zip(listing.objectives, listing.senses, strict=True)
        ),
        discount=None if listing.discount == 1 else literal(listing.discount),
        horizon=None if listing.horizon is None else literal(listing.horizon),
        table=table,
    )
    return dumps(unchecked)


def _rows(listing: Listing) -> str:
    """Straight from the arrays: nodes would take as long to build and print as the text takes to read."""
    states, actions = list(map(show_label, listing.states)), list(map(show_label, listing.actions))
    starts = listing.choice_start
    is_alone = (np.diff(starts) == 1)[owners(starts)]
    chances = _texts(np.where(is_alone, 0.0, listing.probability)[:, None], lambda row: show_data(row[0]))
    rewards = _texts(listing.reward, lambda row: show_data(tuple(row)))
    outcomes = list(zip(chances, (states[state] for state in listing.next_state.tolist()), rewards, strict=True))
    pairs = zip(listing.state[starts[:-1]].tolist(), listing.action[starts[:-1]].tolist(), strict=True)
    return "".join(
        show_row(states[state], actions[action], show_outcomes(outcomes[first:last])) + "\n"
        for (state, action), (first, last) in zip(pairs, pairwise(starts.tolist()), strict=True)
    )


def _texts(rows: Floats, show: Callable[[list[float]], str]) -> list[str | None]:
    """None for a row of zeros. Rows repeat, so each is shown once."""
    distinct, numbers = np.unique(rows, axis=0, return_inverse=True)
    texts = [show(row) if any(row) else None for row in distinct.tolist()]
    return [texts[number] for number in numbers.ravel().tolist()]
