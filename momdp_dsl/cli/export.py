"""momdp export"""

from typing import Annotated

from momdp_dsl.base.text import printable
from momdp_dsl.cli.common import SetOption, SpecArgument, constants_of, noting, option
from momdp_dsl.exchange import conversions as api


def command(
    spec: SpecArgument,
    out: Annotated[str, option("FILE", "Its extension names the format: .csv, .npz or .drn.")],
    settings: SetOption = None,
) -> None:
    """Write the model as a table, as NumPy arrays, or for Storm."""
    with noting():
        api.export(spec, out, constants=constants_of(settings))
    print(printable(f"Wrote {out}."))
