"""A sheet's rows as a Spec. Whatever has to be assumed is put in a note."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from momdp_dsl.base.spreadsheets import (
    ACTION,
    ACTION_INDEX,
    DISCOUNT,
    HORIZON,
    NEXT_STATE,
    PROBABILITY,
    REFERENCE,
    START,
    STATE,
    TERMINAL,
    TEXT_MARK,
    UTILITIES,
    misspelt_role,
    reward_heading,
    role_of,
)
from momdp_dsl.base.text import counted, nearest
from momdp_dsl.exchange import cells
from momdp_dsl.exchange.goals import reference_line
from momdp_dsl.exchange.listing import END_NAME, Listing
from momdp_dsl.exchange.sheet import Numbers, Sheet
from momdp_dsl.exchange.specs import (
    LEAST_ROUNDING,
    absorbing_states,
    checked_discount,
    checked_horizon,
    objective_name,
    refusal,
    spec_of,
    summing_to_one,
)
from momdp_dsl.kernels.arrays import Bools, Floats, Ints
from momdp_dsl.language.diagnostics import SpecError
from momdp_dsl.language.operators import NOISE
from momdp_dsl.language.spec import Spec

EMPTY = -1
_MOST_LISTED = 5
_FLAGS = dict.fromkeys(("yes", "y", "true", "x", "1"), True) | dict.fromkeys(("no", "n", "false", "0", ""), False)
_TITLE_SETTING = re.compile(r"[#\s]*([^\W\d][\w ]*?)[\s:=]+([\d.,].*|none)", re.IGNORECASE)
_CHECKS: dict[str, Callable[[Any, str], Any]] = {DISCOUNT: checked_discount, HORIZON: checked_horizon}


class TableReader:
    """Most rows are outcomes. One with only a state, or only an action, declares that name."""

    def __init__(self, sheet: Sheet, decimal: str | None) -> None:
        self.sheet = sheet
        self.notes: list[str] = []
        self.reward_columns = self._reward_columns()
        numeric = [sheet.roles[role] for role in (PROBABILITY, START, DISCOUNT) if role in sheet.roles]
        self.numbers = Numbers(sheet, [*numeric, *self.reward_columns], decimal)
        self.states, (self.state, self.next_state) = self._named(STATE, NEXT_STATE)
        self.actions, (self.action,) = self._named(ACTION)

    def spec(self, overrides: Mapping[str, Any], name: str, comment: str) -> Spec:
        """An exported table may have been edited so that its goals no longer fit. That must not cost the model."""
        listing = self._listing(overrides)
        references = [reference_line(text, listing.objectives) for text in self._texts(REFERENCE)]
        if len(references) > 1 or None in references:
            self.notes.append(f"the column `{REFERENCE}` is skipped: it needs one `name=number` for each objective")
            references = []
        reference = "".join(filter(None, references))
        if utilities := self._texts(UTILITIES):
            try:
                return spec_of(listing, name, comment, "\n".join([reference, *utilities]).strip())
            except SpecError as problem:
                self.notes.append(f"the column `{UTILITIES}` is skipped: {problem.diagnostic.cause}")
        return spec_of(listing, name, comment, reference)

    def _listing(self, overrides: Mapping[str, Any]) -> Listing:
        objectives, senses = self._objectives()
        rows = self._outcome_rows()
        chance = self._chances(PROBABILITY)
        reward = np.column_stack([self.numbers.of_column(column) for column in self.reward_columns])
        self._order_actions()
        self._mark_endings(rows)
        first_state = int(self.state[rows[0]]) if len(rows) else 0
        rows = rows[np.lexsort((self.action[rows], self.state[rows]))]
        self._note_empty_rewards(rows, reward)
        listing = Listing(
            objectives=objectives,
            senses=senses,
            **self._settings(overrides),
            states=self.states,
            actions=self.actions,
            start=self._start(first_state),
            state=self.state[rows],
            action=self.action[rows],
            next_state=self.next_state[rows],
            probability=chance[rows],
            reward=np.nan_to_num(reward[rows]),
        )
        listing.probability[:] = self._completed(listing, rows)
        return listing if TERMINAL in self.sheet.roles else self._with_inferred_endings(listing)

    # Columns

    def _reward_columns(self) -> list[int]:
        sheet, columns = self.sheet, []
        for column, (heading, role) in enumerate(zip(sheet.headings, sheet.column_roles, strict=True)):
            if role and role not in sheet.named and role != role_of(heading):
                self.notes.append(f"the column `{heading}` is read as `{role}`")
            if role:
                continue
            if meant := misspelt_role(heading, {PROBABILITY, TERMINAL, DISCOUNT, HORIZON} - set(sheet.roles)):
                fix = f"did you mean `{meant}`? If it is an objective, head it `maximize {heading}`"
                raise refusal(f"{sheet.name}, column `{heading}`: this heading looks misspelt", fix)
            if heading and (reward_heading(heading).is_certain or sheet.holds_numbers(column)):
                columns.append(column)
            elif heading:
                self.notes.append(f"the column `{heading}` holds no numbers, and is skipped")
            elif column > 0 and any(sheet.columns[column]):  # a first one without a heading numbers the rows
                row = next(row for row, cell in enumerate(sheet.columns[column]) if cell)
                cause = f"{sheet.name}, row {sheet.row_numbers[row]}, column {column + 1}: there is no heading above"
                raise refusal(f"{cause} `{sheet.columns[column][row]}`", "head it with an objective's name, or `note`")
        if not columns:
            raise refusal(f"{sheet.name} has no column of rewards", "add one with a heading such as `maximize gold`")
        return columns

    def _objectives(self) -> tuple[list[str], list[str]]:
        senses: dict[str, str] = {}
        for column in self.reward_columns:
            text = self.sheet.headings[column]
            heading = reward_heading(text)
            name = objective_name(heading.name)
            if name in senses:
                raise refusal(f"{self.sheet.name}, column `{text}`: a second objective `{name}`", "rename one of them")
            senses[name] = heading.sense
            if not heading.is_certain:
                other = "minimize" if heading.sense == "maximize" else "maximize"
                reading = f"the column `{text}` is read as `{heading.sense} {name}`"
                self.notes.append(f"{reading}; if that is wrong, head it `{other} {name}`")
            elif name != heading.name:
                self.notes.append(f"the objective `{heading.name}` is called `{name}`")
        return list(senses), list(senses.values())

    def _named(self, *roles: str) -> tuple[list[str], list[Ints]]:
        """The names in order of appearance, and each cell's place among them."""
        places: dict[str, int] = {}
        of_cell = {"": EMPTY}
        looks: dict[str, tuple[str, int]] = {}
        for role in roles:
            for row, cell in enumerate(self.sheet.cells_of(role)):
                if cell in of_cell:
                    continue
                name = cells.name_in(cell)
                if name not in places and not cell.startswith(TEXT_MARK):
                    if cells.CONTROL.search(name):
                        raise self.sheet.error(row, role, f"`{name}` holds a control character", "remove it")
                    other, other_row = looks.setdefault(cells.look_of(name), (name, row))
                    if other != name:
                        cause = f"`{name}` looks like `{other}` in row {self.sheet.row_numbers[other_row]}"
                        fix = f"spell them alike or, to keep them apart, write `{TEXT_MARK}{name}`"
                        raise self.sheet.error(row, role, cause, fix)
                of_cell[cell] = places.setdefault(name, len(places))
        return list(places), [np.array([of_cell[cell] for cell in self.sheet.cells_of(role)]) for role in roles]

    def _texts(self, role: str) -> list[str]:
        return [text for text in dict.fromkeys(self.sheet.cells_of(role)) if text]

    def _numbers(self, role: str) -> Floats:
        if role not in self.sheet.roles:
            return np.full(len(self.state), np.nan)
        return self.numbers.of_column(self.sheet.roles[role])

    def _chances(self, role: str) -> Floats:
        chances = self._numbers(role)
        self._forbid((chances < 0) | (chances > 1 + NOISE), role, "is not a probability", "write 0.25, 1/4 or 25%")
        return chances

    def _forbid(self, is_bad: Bools, role: str, cause: str, fix: str) -> None:
        for row in np.flatnonzero(is_bad)[:1]:
            cell = self.sheet.cells_of(role)[row]
            raise self.sheet.error(row, role, f"{f'`{cell}`' if cell else 'this cell'} {cause}", fix)

    def _per_name(self, role: str, values: Floats, owner: Ints, count: int) -> Floats:
        """A value that belongs to a state or an action may stand in one of its rows, or in several. NaN if in none."""
        is_given = ~np.isnan(values)
        self._forbid(is_given & (owner == EMPTY), role, "has no name beside it", "move it to a row that has")
        rows = np.flatnonzero(is_given)
        named, first = np.unique(owner[rows], return_index=True)
        found = np.full(count + 1, np.nan)  # EMPTY indexes the last place
        found[named] = values[rows[first]]
        cause = "differs from an earlier row's with the same name"
        self._forbid(is_given & (values != found[owner]), role, cause, "give it once, and leave the other cells empty")
        return found[:count]

    # Rows

    def _outcome_rows(self) -> Ints:
        numeric = [self.sheet.cells_of(PROBABILITY), *(self.sheet.columns[column] for column in self.reward_columns)]
        has_numbers = np.array([any(row) for row in zip(*numeric, strict=True)])
        has_state, has_action = self.state != EMPTY, self.action != EMPTY
        is_outcome = has_numbers | (self.next_state != EMPTY) | (has_state & has_action)
        for role, places in ((STATE, self.state), (ACTION, self.action), (NEXT_STATE, self.next_state)):
            fix = f"give every outcome its {role.replace('_', ' ')}; remove rows of totals or units, "
            fix += "and put settings above the header"
            self._forbid(is_outcome & (places == EMPTY), role, "is empty", fix)
        is_known = np.isin(self.state, [self.state[is_outcome], self.next_state[is_outcome]])
        fix = "remove the row or, if this is a terminal state, write `yes` in a column `terminal`"
        self._forbid(has_state & ~is_known & ~self._flags(TERMINAL), STATE, "is in no outcome", fix)
        if not self.actions or not self.states:
            raise refusal(f"{self.sheet.name} has no outcome", "add a row with a state, an action and a next state")
        return np.flatnonzero(is_outcome)

    def _order_actions(self) -> None:
        indices = self._per_name(ACTION_INDEX, self._numbers(ACTION_INDEX), self.action, len(self.actions))
        order = np.argsort(indices, kind="stable")
        self.actions = [self.actions[action] for action in order]
        self.action = np.append(np.argsort(order), EMPTY)[self.action]

    def _note_empty_rewards(self, rows: Ints, reward: Floats) -> None:
        for column, values in zip(self.reward_columns, reward[rows].T, strict=True):
            if len(empty := rows[np.isnan(values)]):
                self.notes.append(
                    f"the column `{self.sheet.headings[column]}` has {counted(len(empty), 'empty cell')}, read as 0: "
                    f"see {self._rows(empty)}"
                )

    def _rows(self, rows: Ints) -> str:
        numbers = [str(self.sheet.row_numbers[row]) for row in np.sort(rows)]
        return f"{'rows' if len(numbers) > 1 else 'row'} {_listed(numbers)}"

    def _completed(self, listing: Listing, rows: Ints) -> Floats:
        """An action's only outcome needs no probability."""
        starts = listing.choice_start
        has_siblings = np.zeros(len(self.state), np.bool_)
        has_siblings[rows] = np.isnan(listing.probability) & np.repeat(np.diff(starts) > 1, np.diff(starts))
        if has_siblings.any() and PROBABILITY not in self.sheet.roles:
            why = f", though an action has several outcomes ({self._rows(np.flatnonzero(has_siblings))})"
            raise self.sheet.lacking([PROBABILITY], why)
        fix = "give each outcome of the action its probability"
        self._forbid(has_siblings, PROBABILITY, "is empty, but the action has several rows in this state", fix)

        def subject(choice: int) -> str:
            own = rows[starts[choice] : starts[choice + 1]]
            pair = f"`{self.actions[self.action[own[0]]]}` in `{self.states[self.state[own[0]]]}`"
            return f"{self.sheet.place(own[0], PROBABILITY)}: the probabilities of {pair} ({self._rows(own)})"

        return self._rescaled(
            np.nan_to_num(listing.probability, nan=1), self._rounding(PROBABILITY)[rows], starts, subject
        )

    def _rounding(self, role: str) -> Floats:
        of_text = {text: cells.rounding(text) for text in self._texts(role)}
        return np.array([of_text.get(text, 0.0) for text in self.sheet.cells_of(role)])

    def _rescaled(self, chances: Floats, rounding: Floats, starts: Ints, subject: Callable[[int], str]) -> Floats:
        rescaled = summing_to_one(chances, rounding, starts, subject)
        sums = np.add.reduceat(chances, starts[:-1])
        if len(rounded := np.flatnonzero(np.abs(sums - 1) > LEAST_ROUNDING + NOISE)):
            others = f", as are {len(rounded) - 1:,} more" if len(rounded) > 1 else ""
            self.notes.append(f"{subject(rounded[0])} sum to {sums[rounded[0]]:.12g}, and are rescaled{others}")
        return rescaled

    # Starts and endings

    def _start(self, first_state: int) -> Floats:
        texts = [text.casefold() for text in self.sheet.cells_of(START)]
        if any(text.isalpha() and text in _FLAGS for text in texts):
            chances = np.where(self._flags(START), 1, np.nan)
        else:
            chances = self._chances(START)
        start = np.nan_to_num(self._per_name(START, np.where(chances, chances, np.nan), self.state, len(self.states)))
        if not any(texts):
            self.notes.append(
                f"episodes start in the first state, `{self.states[first_state]}`; a `start` column can name others"
            )
            start[first_state] = 1
        subject = f"{self.sheet.name}, column `{START}`: the states' probabilities"
        rounding = np.zeros(len(start) + 1)  # EMPTY indexes the last place
        np.maximum.at(rounding, self.state, self._rounding(START))
        return self._rescaled(start, rounding[:-1], np.array([0, len(start)]), lambda _: subject)

    def _flags(self, role: str) -> Bools:
        texts = [text.casefold() for text in self.sheet.cells_of(role)]
        is_unknown = np.array([text not in _FLAGS for text in texts])
        self._forbid(is_unknown, role, "is neither yes nor no", "write `yes`, or leave the cell empty")
        return np.array([_FLAGS[text] for text in texts])

    def _mark_endings(self, rows: Ints) -> None:
        """`terminal` marks a state where it stands alone in a row, and otherwise an outcome that ends the episode."""
        if TERMINAL not in self.sheet.roles:
            return
        is_marked, is_outcome = self._flags(TERMINAL), np.isin(np.arange(len(self.state)), rows)
        goes_on = np.isin(self.next_state, self.state[rows])
        declared = is_marked & ~is_outcome
        cause = "makes this state terminal, but it has actions in other rows"
        self._forbid(declared & np.isin(self.state, self.state[rows]), TERMINAL, cause, "remove those rows, or this")
        terminal = np.append(self.state[declared], self.next_state[is_marked & is_outcome])
        for row in np.flatnonzero(is_outcome & ~goes_on & ~np.isin(self.next_state, terminal))[:1]:
            name = self.states[self.next_state[row]]
            fix = nearest(name, set(self.states) - {name}, "give it rows, or write `yes` under `terminal`")
            raise self.sheet.error(row, NEXT_STATE, f"`{name}` has no rows, and is not marked terminal", fix)
        if (cut_short := is_marked & is_outcome & goes_on).any():
            self.next_state[cut_short] = len(self.states)
            self.states.append(_unused(END_NAME, self.states))
            self.notes.append(
                f"the episode ends in {self._rows(np.flatnonzero(cut_short))}, in a new state `{self.states[-1]}`"
            )

    def _with_inferred_endings(self, listing: Listing) -> Listing:
        absorbing = absorbing_states(listing)
        is_reached = np.isin(np.arange(len(self.states)), listing.next_state) | (listing.start > 0)
        for chosen, finding in (
            (listing.terminal, "states with no actions are terminal"),
            (absorbing, "states that only stay and earn nothing are terminal"),
            (~is_reached, "nothing leads to these states"),
        ):
            if chosen.any():
                names = [f"`{self.states[state]}`" for state in np.flatnonzero(chosen)]
                self.notes.append(f"{finding}: {_listed(names)}")
        return listing.with_outcomes(~absorbing[listing.state])

    # Settings

    def _settings(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        settings: dict[str, Any] = {}
        for role, text, place in self._written_settings():
            if role == DISCOUNT and text.endswith("%") and role not in overrides:
                raise refusal(
                    f"{place}: `{text}` may be a rate or a factor", "write the factor, as 0.97 for a rate of 3%"
                )
            value = _CHECKS[role](text if text.casefold() == "none" else self.numbers.read(text, place), place)
            if settings.setdefault(role, value) != value and role not in overrides:
                raise refusal(f"{place}: `{text}` is a second {role}", f"give it once, or choose with --{role}")
        if (written := settings.get(HORIZON)) and (overrides.get(HORIZON, written) or np.inf) > written:
            self.notes.append(f"the table was made for horizon {written}, and may lack the states that come later")
        return {DISCOUNT: 1.0, HORIZON: None} | settings | dict(overrides)

    def _written_settings(self) -> Iterable[tuple[str, str, str]]:
        """They stand in columns of their own, or above the header as `discount, 0.9`."""
        skipped = []
        for number, record in self.sheet.title:
            match = _TITLE_SETTING.fullmatch(" ".join(filter(None, record)))
            if match and (role := role_of(match[1])) in _CHECKS:
                yield str(role), match[2], f"{self.sheet.name}, row {number}"
            else:
                skipped.append(str(number))
        if skipped:
            self.notes.append(f"above the header, this is skipped: row {_listed(skipped)}")
        for role in _CHECKS:
            column = self.sheet.cells_of(role)
            yield from (
                (role, text, self.sheet.place(column.index(text), role)) for text in dict.fromkeys(column) if text
            )


def _unused(name: str, taken: Sequence[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _listed(items: Sequence[str]) -> str:
    more = f" and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else ""
    return ", ".join(items[:_MOST_LISTED]) + more
