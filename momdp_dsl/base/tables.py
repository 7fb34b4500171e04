"""Writing a table to a file, so that the names in it stay text wherever it is opened."""

import codecs
import csv
import io
import os
import re
from collections.abc import Iterable, Sequence
from typing import BinaryIO

from momdp_dsl.base.files import atomic_write
from momdp_dsl.base.spreadsheets import NEEDS_MARK, TEXT_MARK
from momdp_dsl.base.text import aligned, printable

_PRINTED_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?(e[+-][0-9]+)?")  # not `007`, `1.10` or `1e5`
_IN_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[*`'"}  # after a row's end these would be its options; quotes would join up
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", '"': r"\texttt{\char34}"}
)


def is_csv(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().endswith(".csv")


def write_table(path: str | os.PathLike[str], header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """As CSV if the name ends in `.csv`, and otherwise as aligned text."""
    with atomic_write(path) as file:
        if is_csv(path):
            write_cells(file, (map(_guarded, line) for line in (header, *rows)))
        else:
            lines = aligned(header, ([str(cell) for cell in row] for row in rows))
            file.writelines(f"{line}\n".encode() for line in lines)


def write_cells(file: BinaryIO, rows: Iterable[Iterable[object]]) -> None:
    """CSV with these very cells. Excel reads UTF-8 only after a byte-order mark, which ASCII is better off without."""
    with io.TextIOWrapper(buffer := io.BytesIO(), "utf-8", newline="", write_through=True) as text:
        csv.writer(text, lineterminator="\n").writerows(rows)
        content = buffer.getvalue()
    file.writelines([content] if content.isascii() else [codecs.BOM_UTF8, content])


def latex_text(text: str) -> str:
    """What LaTeX must read to print the text as it is."""
    return re.sub("-(?=-)", "-{}", printable(text).translate(_IN_LATEX))


def _guarded(cell: str | float) -> str | float:
    """A number stays one, even if it comes as text."""
    if not isinstance(cell, str) or _PRINTED_NUMBER.fullmatch(cell):
        return cell
    return printable(TEXT_MARK + cell if NEEDS_MARK.match(cell) else cell)
