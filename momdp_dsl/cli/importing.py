"""momdp import"""

import sys
import warnings
from typing import Annotated

import typer

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.text import counted, printable
from momdp_dsl.cli.common import warn, working
from momdp_dsl.exchange import conversions as api
from momdp_dsl.language.spec import Spec


def command(
    table: Annotated[str, typer.Argument(metavar="TABLE.csv", help="One row for each outcome of an action.")],
    out: Annotated[
        str | None, typer.Option(metavar="FILE.momdp", help="Where to write the spec. Default: print it.")
    ] = None,
    discount: Annotated[float | None, typer.Option(metavar="NUMBER", help="Override the table's discount.")] = None,
    horizon: Annotated[str | None, typer.Option(metavar="N|none", help="Override the table's horizon.")] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=NAME", help="Which heading is which: state=place. Repeatable.")
    ] = None,
    decimal: Annotated[
        str | None, typer.Option(metavar=".|,", help="The decimal mark, where a number such as 1,234 is ambiguous.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Such as cp1252. Default: UTF-8.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Turn a CSV table into a spec."""
    steps = float(horizon) if horizon and horizon.isdecimal() else horizon
    with working(), warnings.catch_warnings(record=True, action="always", category=UserWarning) as notes:
        columns = dict(pair.partition("=")[::2] for pair in column or ())
        if len(columns) < len(column or ()):
            raise MomdpError("--column has a role twice", "keep one")
        spec = api.import_table(
            table,
            out,
            discount=discount,
            horizon=steps,
            columns=columns,
            decimal=decimal,
            encoding=encoding,
            force=force,
        )
    for note in notes:
        warn(f"note: {note.message}")
    if out is None:
        sys.stdout.buffer.write(spec.source.encode())
    else:
        print(printable(f"Wrote {out}: {_summary(spec)}."))


def _summary(spec: Spec) -> str:
    assert spec.table is not None
    discount, horizon = spec.meaning.discount, spec.meaning.horizon
    parts = [
        f"{counted(len(spec.table.states), 'state')}, {counted(len(spec.table.actions), 'action')}",
        ", ".join(f"{objective.sense} {objective.name}" for objective in spec.objectives),
        ("undiscounted" if discount == 1 else f"discount {discount}") + (f", horizon {horizon}" if horizon else ""),
    ]
    return "; ".join(parts)
