"""momdp import"""

import sys
from typing import Annotated

import typer

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.text import counted, printable
from momdp_dsl.cli.common import Text, Texts, noting, option
from momdp_dsl.exchange import conversions as api
from momdp_dsl.language.spec import Spec


def command(
    table: Annotated[str, typer.Argument(metavar="TABLE.csv", help="One row for each outcome of an action.")],
    out: Annotated[Text, option("FILE.momdp", "Where to write the spec. Default: print it.")] = None,
    discount: Annotated[float | None, option("NUMBER", "Override the table's discount.")] = None,
    horizon: Annotated[Text, option("N|none", "Override the table's horizon.")] = None,
    column: Annotated[Texts, option("ROLE=NAME", "Which heading is which: state=place. Repeatable.")] = None,
    decimal: Annotated[Text, option(".|,", "The decimal mark, where a number such as 1,234 is ambiguous.")] = None,
    encoding: Annotated[Text, option("NAME", "Such as cp1252. Default: UTF-8.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Turn a CSV table into a spec."""
    steps = float(horizon) if horizon and horizon.isdecimal() else horizon
    with noting():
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
