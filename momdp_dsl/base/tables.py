"""Writing a table to a file, so that the names in it stay text wherever it is opened."""

import csv
import io
import os
import re
from collections.abc import Iterable, Sequence

from momdp_dsl.base.files import atomic_write
from momdp_dsl.base.spreadsheets import FORMULA, TEXT_MARK
from momdp_dsl.base.text import aligned, printable

_NUMBER = re.compile(r"-?\d+(\.\d*)?(e[+-]?\d+)?")


def is_csv(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().endswith(".csv")


def write_table(path: str | os.PathLike[str], header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """As CSV if the name ends in `.csv`, and otherwise as aligned text."""
    text = io.StringIO()
    if is_csv(path):
        csv.writer(text, lineterminator="\n").writerows(map(_inert, line) for line in (header, *rows))
    else:
        text.writelines(f"{line}\n" for line in aligned(header, ([str(cell) for cell in row] for row in rows)))
    with atomic_write(path) as file:
        file.write(text.getvalue().encode())


def _inert(cell: str | float) -> str | float:
    """A variable's negative value stays a number."""
    if not isinstance(cell, str):
        return cell
    return printable(TEXT_MARK + cell if FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell)
