"""momdp solve"""

from typing import Annotated, Any

import typer

from momdp_dsl.api import solve as api
from momdp_dsl.api.algorithms import ALGORITHMS
from momdp_dsl.cli.common import (
    JsonOption,
    SetOption,
    SpecArgument,
    constants_of,
    print_json,
    with_algorithm_options,
    working,
)

_ALGO_HELP = " ".join(f"{name}: {algorithm.summary}." for name, algorithm in ALGORITHMS.items())


@with_algorithm_options
def command(
    spec: SpecArgument,
    algo: Annotated[str, typer.Option(metavar="NAME", help=_ALGO_HELP)] = "exact",
    settings: SetOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Solve or learn a spec. Ctrl-C gives the result so far."""
    with working():
        result = api.solve(spec, algo, constants=constants_of(settings), **options)
    if as_json:
        print_json(result.to_json())
    else:
        print(result)
