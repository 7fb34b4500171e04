"""A CSV file as spreadsheets save it: its header, its cells, and errors that name their place."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from sys import intern

import numpy as np

from momdp_dsl.base import limits
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.spreadsheets import NOTE, REQUIRED, SEPARATORS, roles_of
from momdp_dsl.exchange import cells
from momdp_dsl.exchange.specs import refusal
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.language.operators import show

MOST_TITLE_ROWS = 100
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
        fix = "save it as `CSV UTF-8`, or name its encoding, such as --encoding cp1252 or --encoding utf-16"
        raise refusal(f"{path} is not text in {encoding or 'UTF-8'}", fix) from None
    except LookupError:
        raise refusal(f"there is no encoding `{encoding}`", "name one such as cp1252 or utf-16") from None
    except (OSError, ValueError) as problem:
        reason = getattr(problem, "strerror", None) or problem
        raise refusal(f"cannot read {path}: {reason}", "give the path of a .csv file") from None


class Sheet:
    """The rows below the header that are not empty, by column. A `row` is an index among these."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.separator, header_number = self._find_header(text)
        records = self._records(text, self.separator)
        self.title = [record for record in islice(records, header_number - 1) if any(record[1])]
        self.headings = next(records)[1]
        self.row_numbers: list[int] = []  # as a spreadsheet shows them
        self.columns: list[list[str]] = [[] for _ in self.headings]
        for number, record in records:
            if any(record) and record != self.headings:
                self._add(number, record)
        self.roles: dict[str, int] = {}
        for column, role in enumerate(roles_of(self.headings)):
            if role and self.roles.setdefault(role, column) != column and role != NOTE:
                cause = f"`{self.headings[self.roles[role]]}` and `{self.headings[column]}` both head the {role} column"
                fix = f"remove one; if it is an objective, head it `maximize {self.headings[column]}`"
                raise refusal(f"{name}, row {header_number}: {cause}", fix)
        if not self.row_numbers:
            raise refusal(f"{name} has no rows below its header", "add one row for each outcome of an action")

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
        """The separator and the row with which the most required headings show."""
        found: list[str] = []
        best, top = (SEPARATORS[0], 0), "".join(islice(io.StringIO(text, newline=""), MOST_TITLE_ROWS))
        for separator in SEPARATORS:
            for number, record in self._records(top, separator, strict=False):
                roles = roles_of(record)
                if len(present := [role for role in REQUIRED if role in roles]) > len(found):
                    found, best = present, (separator, number)
        if len(found) == len(REQUIRED):
            return best
        missing = " or ".join(f"`{role}`" for role in REQUIRED if role not in found)
        cause = f"{self.name}, row {best[1]}: no column is headed {missing}" if found else f"{self.name} has no header"
        raise refusal(cause, "save it as CSV, with a row such as `state,action,next_state,probability,maximize gold`")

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
