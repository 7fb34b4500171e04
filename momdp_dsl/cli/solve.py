"""momdp solve"""

from typing import Annotated, Any

import typer

from momdp_dsl.algorithms import ALGORITHMS, options_for
from momdp_dsl.base.files import check_writable
from momdp_dsl.base.foreign import output_diverted
from momdp_dsl.cli.common import (
    JsonOption,
    SetOption,
    Text,
    constants_of,
    option,
    show,
    warn,
    with_algorithm_options,
    working,
)
from momdp_dsl.solving import solve as api

_ALGO_HELP = " ".join(f"{name}: {algorithm.summary}." for name, algorithm in ALGORITHMS.items())


@with_algorithm_options
def command(
    spec: Annotated[Text, typer.Argument(metavar="SPEC", help="A .momdp file, or a bundled spec's name.")] = None,
    algo: Annotated[str, option("NAME", _ALGO_HELP)] = "exact",
    env: Annotated[Text, option("ID", "Learn in this Gymnasium environment, in place of a spec.")] = None,
    weights: Annotated[
        Text,
        option(
            "LIST",
            "In place of a front, the policy with the largest weighted sum: 3,1 or gold=3,time=1. "
            "What is minimised counts against.",
        ),
    ] = None,
    settings: SetOption = None,
    out: Annotated[Text, option("FILE", "Save the result with its policies; a .csv gets just the points.")] = None,
    plot: Annotated[Text, option("FILE", "Draw the result, as .png, .svg or .pdf.")] = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Solve or learn a spec. Ctrl-C gives the result so far."""
    with working():
        if out is not None:
            check_writable(out, spec, plot)
            if out.lower().endswith((".json", ".png", ".svg", ".pdf", ".html", ".xlsx")):
                warn("warning: --out writes a saved result, whatever the ending; see --json, --plot and --out FILE.csv")
        if plot is not None:
            from momdp_dsl.views.show import check_plot_path

            check_plot_path(plot)
        for why in options_for(algo, options).idle().values():
            warn(f"warning: {why}")
        with output_diverted():  # an environment may print
            result = api.solve(spec, algo, env=env, constants=constants_of(settings), weights=weights, **options)
    try:
        with working():
            if out is not None:
                result.save(out)
            if plot is not None:
                result.plot(plot)
    finally:  # a disk that has filled up must not cost the answer too
        show(result, as_json)
