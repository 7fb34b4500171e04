"""A CSV file as spreadsheets save it: its header, its cells, and errors that name their place."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from sys import intern

import numpy as np

from momdp_dsl.base import limits
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.spreadsheets import ACTION, NOTE, PROBABILITY, REQUIRED, SEPARATORS, STATE, roles_of
from momdp_dsl.exchange import cells
from momdp_dsl.exchange.specs import refusal
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.language.operators import show

MOST_TITLE_ROWS, _MOST_HEADINGS = 100, 30
_NUMERIC = re.compile(r"\W*\d")


def read_text(path: str, encoding: str | None) -> str:
    most = limits.FILE_SIZE.value * 10**6
    try:
        with Path(path).open("rb") as file:
            content = file.read(most + 1)
        if len(content) > most:
            raise limits.FILE_SIZE.error("the table")
        return content.decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError:
        fix = "save it as `CSV UTF-8`, or give its --encoding, such as cp1252 or utf-16"
        raise refusal(f"{path} is not text in {encoding or 'UTF-8'}", fix) from None
    except LookupError:
        raise refusal(f"there is no encoding `{encoding}`", "name one such as cp1252 or utf-16") from None
    except (OSError, ValueError) as problem:
        reason = getattr(problem, "strerror", None) or problem
        raise refusal(f"cannot read {path}: {reason}", "give the path of a .csv file") from None


class Sheet:
    """The rows below the header that are not empty, by column. A `row` is an index among these."""

    def __init__(self, name: str, text: str, named: Mapping[str, str]) -> None:
        """`named` gives the heading of some roles."""
        self.name, self.named = name, named
        self.separator, self.header_number = self._find_header(text)
        records = self._records(text, self.separator)
        self.title = [record for record in islice(records, self.header_number - 1) if any(record[1])]
        self.headings = next(records)[1]
        if missing := self._missing(self.headings, loosely=True):
            raise self.lacking(missing)
        self.row_numbers: list[int] = []  # as a spreadsheet shows them
        self.columns: list[list[str]] = [[] for _ in self.headings]
        for number, record in records:
            if any(record) and record != self.headings:
                self._add(number, record)
        self._assign_roles(loosely=bool(named or self._missing(self.headings, loosely=False)))
        pairs = [pair for pair in zip(self.cells_of(STATE), self.cells_of(ACTION), strict=True) if all(pair)]
        if PROBABILITY not in self.roles and len(set(pairs)) < len(pairs):
            self._assign_roles(loosely=True)
        if not self.row_numbers:
            raise refusal(f"{name} has no rows below its header", "add one row for each outcome of an action")

    def _assign_roles(self, loosely: bool) -> None:
        self.column_roles = roles_of(self.headings, loosely=loosely, named=self.named)
        self.roles: dict[str, int] = {}
        for column, role in enumerate(self.column_roles):
            if role and self.roles.setdefault(role, column) != column and role != NOTE:
                cause = f"`{self.headings[self.roles[role]]}` and `{self.headings[column]}` both head the {role} column"
                fix = f"remove one; if it is an objective, head it `maximize {self.headings[column]}`"
                raise refusal(f"{self.name}, row {self.header_number}: {cause}", fix)

    def _records(self, text: str, separator: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)
        number = 0
        try:
            for number, record in enumerate(reader, 1):
                yield number, [cell.strip() for cell in record]
        except csv.Error as problem:
            fix = 'close each quoted cell just before its separator, and write a quote inside one as ""'
            raise refusal(f"{self.name}, row {number + 1}: a cell cannot be read ({problem})", fix) from None

    def _find_header(self, text: str) -> tuple[str, int]:
        """The separator and number of the first row that has every needed heading, or else of that with most words."""
        top = "".join(islice(io.StringIO(text, newline=""), MOST_TITLE_ROWS))
        rows = {(mark, number): row for mark in SEPARATORS for number, row in self._records(top, mark, strict=False)}
        for loosely in (False, True):
            for place, record in rows.items():
                if not self._missing(record, loosely):
                    return place
        words = {place: sum(bool(cell) and not _NUMERIC.match(cell) for cell in row) for place, row in rows.items()}
        if max(words.values(), default=0) < 2:
            fix = "save it as CSV, with a row such as `state,action,next_state,probability,maximize gold`"
            raise refusal(f"{self.name} has no header", fix)
        return max(words, key=words.__getitem__)

    def _missing(self, headings: list[str], loosely: bool) -> list[str]:
        roles = roles_of(headings, loosely=loosely, named=self.named)
        return [role for role in dict.fromkeys((*REQUIRED, *self.named)) if role not in roles]

    def lacking(self, roles: list[str], why: str = "") -> MomdpError:
        needed = " or ".join(f"`{self.named.get(role, role)}`" for role in roles)
        found = ", ".join(f"`{heading:.40}`" for heading in [*filter(None, self.headings)][:_MOST_HEADINGS])
        cause = f"{self.name}, row {self.header_number}: no column is headed {needed}{why}; the headings are {found}"
        others = f", and likewise for {' and '.join(roles[1:])}" if roles[1:] else ""
        return refusal(cause, f"say which is which, with --column {roles[0]}=NAME{others}")

    def _add(self, number: int, record: list[str]) -> None:
        width = len(self.headings)
        if any(record[width:]):
            cause = f"{self.name}, row {number}: `{next(filter(None, record[width:]))}` lies beyond the last column"
            raise refusal(
                cause,
                f"put quotes around a cell that holds `{self.separator}`, such as a decimal comma, or add a heading",
            )
        self.row_numbers.append(number)
        for column, cell in zip(self.columns, record + [""] * (width - len(record)), strict=False):
            column.append(intern(cell))  # most cells repeat

    def cells_of(self, role: str) -> list[str]:
        """A column that is missing counts as empty."""
        return self.columns[self.roles[role]] if role in self.roles else [""] * len(self.row_numbers)

    def holds_numbers(self, column: int) -> bool:
        return any(map(_NUMERIC.match, self.columns[column]))

    def place(self, row: int, column: int | str) -> str:
        index = self.roles.get(column) if isinstance(column, str) else column
        return f"{self.name}, row {self.row_numbers[row]}, column `{column if index is None else self.headings[index]}`"

    def error(self, row: int, column: int | str, cause: str, fix: str) -> MomdpError:
        return refusal(f"{self.place(row, column)}: {cause}", fix)


class Numbers:
    """Reads a sheet's numbers. `1,234` is a decimal only where the others show a decimal comma, and likewise `1.234`.

    It is never taken for a thousand and more unless the caller names the decimal mark.
    """

    def __init__(self, sheet: Sheet, columns: Iterable[int], decimal: str | None) -> None:
        self.sheet, self.decimal = sheet, decimal
        texts = set().union(*(sheet.columns[column] for column in columns))
        self.readings = {text: cells.readings(text) for text in texts}
        self.marks = {mark for found in self.readings.values() if len(found) == 1 for mark in found}
        if not self.marks and sheet.separator == cells.COMMA:
            self.marks = {cells.POINT}

    def of_column(self, column: int) -> Floats:
        """NaN where a cell is empty."""
        values = {"": np.nan}
        for row, text in enumerate(self.sheet.columns[column]):
            if text not in values:
                values[text] = self.read(text, self.sheet.place(row, column))
        return np.array([values[text] for text in self.sheet.columns[column]])

    def read(self, text: str, place: str) -> float:
        found = self.readings.get(text) or cells.readings(text)
        if not found:
            fix = "write one such as 0.25, 1/4 or 25%, without a unit; a column headed `note` is skipped"
            raise refusal(f"{place}: `{text}` is not a number", fix)
        if self.decimal is not None:
            if self.decimal not in found:
                cause = f"{place}: `{text}` is not a number with the decimal mark `{self.decimal}`"
                raise refusal(cause, "mend the cell, or change --decimal")
            return found[self.decimal]
        if len(set(found.values())) == 1:
            return next(iter(found.values()))
        mark = cells.COMMA if cells.COMMA in unicodedata.normalize("NFKC", text) else cells.POINT
        if self.marks == {mark}:
            return found[mark]
        either = f"{show(found[cells.POINT])} or {show(found[cells.COMMA])}"
        raise refusal(f"{place}: `{text}` could be {either}", "name the decimal mark: --decimal . or --decimal ,")
