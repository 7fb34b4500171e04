"""momdp graph"""

from typing import Annotated

import typer

from momdp_dsl.cli.common import SetOption, Text, constants_of, option, warn, working
from momdp_dsl.views import show as views


def command(
    source: Annotated[
        str, typer.Argument(metavar="SPEC|RESULT", help="A .momdp file, a bundled spec's name, or a saved result.")
    ],
    point: Annotated[
        int | None, option("K", "Draw this point's policy, counted from 0. A spec is solved first.")
    ] = None,
    out: Annotated[Text, option("FILE", "Write a .png, .svg, .pdf or .dot file instead of printing DOT.")] = None,
    max_states: Annotated[int, option("N", "How many states to show, from the start on.")] = views.DEFAULT_MAX_STATES,
    settings: SetOption = None,
) -> None:
    """Draw a model, or one policy, as DOT or as a picture."""
    with working():
        diagram = views.graph(source, out, point=point, constants=constants_of(settings), max_states=max_states)
    if out is None:
        print(diagram.dot, end="")
    if diagram.cut_off:
        warn(diagram.cut_off)
