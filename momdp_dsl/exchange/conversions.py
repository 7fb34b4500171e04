"""Models out to other tools' files, and tables in."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from momdp_dsl.base.files import atomic_write
from momdp_dsl.base.spreadsheets import ROLES, role_of
from momdp_dsl.base.text import nearest, printable
from momdp_dsl.exchange.cells import COMMA, POINT
from momdp_dsl.exchange.sheet import Sheet, read_text
from momdp_dsl.exchange.specs import checked_discount, checked_horizon, refusal
from momdp_dsl.exchange.table_reader import TableReader
from momdp_dsl.exchange.writers import WRITERS
from momdp_dsl.language.headroom import headroom
from momdp_dsl.language.spec import Spec
from momdp_dsl.model.compiled import CompiledSpec, SpecLike, as_spec

FilePath = str | os.PathLike[str]


def export(spec: SpecLike, out: FilePath, *, constants: Mapping[str, Any] | None = None) -> None:
    """Write the model in the format that the extension names: .csv, .npz or Storm's .drn.

    What the format cannot carry is a warning.
    """
    write = WRITERS.get(Path(out).suffix.lower())
    if write is None:
        raise refusal(f"cannot tell a format from the name {os.fspath(out)}", f"end it in one of {', '.join(WRITERS)}")
    model = CompiledSpec(as_spec(spec, constants)).model
    with atomic_write(out, is_model=True) as file:
        note = write(model, file)
    if note:
        warnings.warn(note, stacklevel=2)


def import_table(
    table: FilePath,
    out: FilePath | None = None,
    *,
    discount: float | None = None,
    horizon: float | str | None = None,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    force: bool = False,
) -> Spec:
    """A CSV file as a table-form spec, which is also written to `out` if that is given.

    `discount` and `horizon` override the file's; `horizon="none"` removes it. `columns` says which heading is which,
    as in `{"state": "place"}`. Each assumption is a warning.
    """
    name = os.fspath(table)
    if decimal not in (None, POINT, COMMA):
        raise refusal(f"`{decimal}` is not a decimal mark", f"give --decimal {POINT} or --decimal {COMMA}")
    overrides: dict[str, Any] = {} if discount is None else {"discount": checked_discount(discount, "--discount")}
    if horizon is not None:
        overrides["horizon"] = checked_horizon(horizon, "--horizon")
    text = read_text(name, encoding)
    if out is not None and os.path.isfile(out):
        if os.path.samefile(out, name):
            raise refusal(f"{os.fspath(out)} is the table itself", "give --out another name, ending in .momdp")
        if not force:
            raise refusal(f"{os.fspath(out)} exists", "give --out another name, or replace the file with --force")
    with headroom():
        reader = TableReader(Sheet(name, text, _checked_columns(columns or {})), decimal)
        spec = reader.spec(overrides, os.fspath(out or name), f"Imported from {Path(name).name}.")
    if out is not None:
        with atomic_write(out, is_model=True) as file:
            file.write(spec.source.encode())
    for note in reader.notes:
        warnings.warn(printable(note), stacklevel=2)
    return spec


def _checked_columns(columns: Mapping[str, str]) -> dict[str, str]:
    """Each role's heading. A role may be spelled as its own heading could be."""
    named: dict[str, str] = {}
    if not isinstance(columns, Mapping) or not all(isinstance(text, str) and text.strip() for text in columns.values()):
        raise refusal("--column takes a role and its heading", "write --column state=NAME")
    for key, heading in columns.items():
        if not (role := role_of(str(key))):
            fix = nearest(str(key), ROLES, f"put one of these first: {', '.join(ROLES)}")
            raise refusal(f"--column has the unknown role `{key}`", fix)
        if role in named or heading.strip() in named.values():
            raise refusal(f"--column has `{role if role in named else heading}` twice", "keep one")
        named[role] = heading.strip()
    return named
