"""A model as a file: a table, NumPy's archive, or Storm's explicit format.

Each writer returns a note on what its format could not carry, if anything.
"""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice, pairwise
from typing import Any, BinaryIO

import numpy as np
from scipy.sparse import csr_array

from momdp_dsl.base import spreadsheets
from momdp_dsl.base.tables import write_cells
from momdp_dsl.base.text import printable
from momdp_dsl.exchange.cells import name_cells, number_cells
from momdp_dsl.exchange.goals import reference_text, utilities_text
from momdp_dsl.exchange.listing import END_NAME, Listing, listing_of, unfolded_listing
from momdp_dsl.kernels.arrays import owners
from momdp_dsl.language.printing import show_data
from momdp_dsl.model.model import Model

_LINES_PER_WRITE = 2**14
_LONGEST_CELL = 32_767  # characters, in Excel


def write_csv(model: Model, file: BinaryIO) -> str | None:
    listing, spec = listing_of(model), model.program.spec
    goals = {spreadsheets.REFERENCE: reference_text(spec), spreadsheets.UTILITIES: utilities_text(spec)}
    note = None
    if len(goals[spreadsheets.UTILITIES]) > _LONGEST_CELL:
        note = "the utilities are left out: with their constants, they are too long for a cell; a .npz holds them"
        del goals[spreadsheets.UTILITIES]
    table = _csv_columns(listing, goals)
    write_cells(file, chain([table], zip(*table.values(), strict=True)))
    return note


def _csv_columns(listing: Listing, goals: dict[str, str]) -> dict[str, np.ndarray]:
    """A row per outcome. A terminal state and an action that nothing offers have none, so each gets one of its own."""
    states, actions = (np.array(name_cells(names), object) for names in (listing.states, listing.actions))
    terminal = np.flatnonzero(listing.terminal)
    unoffered = np.flatnonzero(np.bincount(listing.action, minlength=len(actions)) == 0)
    # Terminal states stand at their places among the others, so that reading the table numbers the states alike.
    outcome_rows = np.arange(len(listing.state)) + np.searchsorted(terminal, listing.state)
    terminal_rows = np.arange(len(terminal)) + np.searchsorted(listing.state, terminal)
    action_rows = np.append(outcome_rows, len(outcome_rows) + len(terminal) + np.arange(len(unoffered)))
    action = np.append(listing.action, unoffered)
    starts = np.flatnonzero(listing.start)
    start_rows = np.searchsorted(listing.state, starts) + np.searchsorted(terminal, starts)

    def column(rows: np.ndarray | int, cells: object) -> np.ndarray:
        whole = np.full(len(action_rows) + len(terminal), "", object)
        whole[rows] = cells
        return whole

    return {
        spreadsheets.STATE: column(np.append(outcome_rows, terminal_rows), states[np.append(listing.state, terminal)]),
        spreadsheets.ACTION: column(action_rows, actions[action]),
        spreadsheets.NEXT_STATE: column(outcome_rows, states[listing.next_state]),
        spreadsheets.PROBABILITY: column(outcome_rows, number_cells(listing.probability)),
        **{
            f"{sense} {name}": column(outcome_rows, number_cells(reward))
            for sense, name, reward in zip(listing.senses, listing.objectives, listing.reward.T, strict=True)
        },
        spreadsheets.START: column(start_rows, number_cells(listing.start[starts])),
        spreadsheets.TERMINAL: column(terminal_rows, "yes"),
        spreadsheets.ACTION_INDEX: column(action_rows, action),
        spreadsheets.DISCOUNT: column(0, show_data(listing.discount)),
        spreadsheets.HORIZON: column(0, listing.horizon or ""),
        **{heading: column(0, text) for heading, text in goals.items() if text},
    }


def write_npz(model: Model, file: BinaryIO) -> None:
    listing, spec = listing_of(model), model.program.spec
    # None could only be stored by pickling.
    arrays: dict[str, Any] = vars(listing) | {"horizon": listing.horizon or 0, "terminal": listing.terminal}
    arrays |= {"reference": np.array(spec.meaning.reference or (), float), "utilities": utilities_text(spec)}
    np.savez_compressed(file, **arrays)


def write_drn(model: Model, file: BinaryIO) -> str | None:
    lines = _drn_lines(unfolded_listing(model))
    while chunk := "".join(islice(lines, _LINES_PER_WRITE)):
        file.write(chunk.encode())
    spec = model.program.spec
    lost = [what for what, has in (("the utilities", spec.utilities), ("the reference point", spec.reference)) if has]
    return f"Storm's format has no place for {' or '.join(lost)}; a .csv or a .npz has" if lost else None


def _drn_lines(listing: Listing) -> Iterator[str]:
    """Storm's `multi()` has no discount, so every step ends the episode with probability 1 - discount instead.

    That leaves each policy's expected return as it is. Several starts are drawn by one more state, without discount.
    """
    end, choice_start = int(np.count_nonzero(~listing.terminal)), listing.choice_start
    first, choices = choice_start[:-1], len(choice_start) - 1
    chances = np.append(listing.probability * listing.discount, np.full(choices, 1 - listing.discount))
    places = np.append(owners(choice_start), np.arange(choices)), np.append(listing.next_state, np.full(choices, end))
    matrix = csr_array((chances, places), shape=(choices, end + 1))
    matrix.eliminate_zeros()
    starts = np.flatnonzero(listing.start).tolist()
    initial = starts[0] if len(starts) == 1 else end + 1
    extra, init = 2 if initial > end else 1, {initial: " init"}

    for sense, name in zip(listing.senses, listing.objectives, strict=True):
        yield f"// {sense} {name}\n"
    if listing.discount < 1:
        yield f"// discount {listing.discount}, as a chance of ending after each step\n"
    yield f"@type: MDP\n@parameters\n\n@reward_models\n{' '.join(listing.objectives)}\n"
    yield f"@nr_states\n{end + extra}\n@nr_choices\n{choices + extra}\n@model\n"

    labels = [re.sub(r"\s", "_", printable(name).replace(", ", ",")) or "_" for name in listing.actions]
    action, rewards = listing.action[first].tolist(), number_cells(listing.expected_reward).tolist()
    targets, texts, bounds = matrix.indices.tolist(), number_cells(matrix.data).tolist(), matrix.indptr.tolist()
    for state, (low, high) in enumerate(pairwise(np.searchsorted(listing.state[first], np.arange(end + 1)).tolist())):
        yield f"state {state}{init.get(state, '')}\n//[{printable(listing.states[state])}]\n"
        for choice in range(low, high):
            yield f"\taction {labels[action[choice]]} [{', '.join(rewards[choice])}]\n"
            yield from (f"\t\t{targets[at]} : {texts[at]}\n" for at in range(bounds[choice], bounds[choice + 1]))

    nothing = f"[{', '.join('0' * len(listing.objectives))}]"
    yield f"state {end} {END_NAME}{init.get(end, '')}\n\taction stay {nothing}\n\t\t{end} : 1\n"
    if initial > end:
        yield f"state {initial} init\n\taction start {nothing}\n"
        yield from (f"\t\t{state} : {show_data(float(listing.start[state]))}\n" for state in starts)


WRITERS: dict[str, Callable[[Model, BinaryIO], str | None]] = {".csv": write_csv, ".npz": write_npz, ".drn": write_drn}
