"""momdp export"""

import warnings
from typing import Annotated

import typer

from momdp_dsl.base.text import printable
from momdp_dsl.cli.common import SetOption, SpecArgument, constants_of, warn, working
from momdp_dsl.exchange import conversions as api


def command(
    spec: SpecArgument,
    out: Annotated[str, typer.Option(metavar="FILE", help="Its extension names the format: .csv, .npz or .drn.")],
    settings: SetOption = None,
) -> None:
    """Write the model as a table, as NumPy arrays, or for Storm."""
    with working(), warnings.catch_warnings(record=True, action="always", category=UserWarning) as notes:
        api.export(spec, out, constants=constants_of(settings))
    for note in notes:
        warn(f"note: {note.message}")
    print(printable(f"Wrote {out}."))
