"""momdp simulate"""

from typing import Annotated

import typer

from momdp_dsl.cli.common import JsonOption, SetOption, constants_of, print_json, working
from momdp_dsl.cli.pick import ResultArgument
from momdp_dsl.simulation import simulate as api


def command(
    result: ResultArgument,
    point: Annotated[
        str | None,
        typer.Option(metavar="K", help="The point, counted from 0, or a lottery: 2:0.8,4:0.2. Not needed for one."),
    ] = None,
    episodes: Annotated[float, typer.Option(metavar="N", help="How many episodes to run.")] = api.DEFAULT_EPISODES,
    seed: Annotated[int, typer.Option(metavar="N", help="Fixes the result.")] = 0,
    utility: Annotated[
        str | None, typer.Option(metavar="TEXT", help="A utility to report beside the spec's own, as an expression.")
    ] = None,
    alpha: Annotated[
        float, typer.Option(metavar="SHARE", help="CVaR is the mean of this worst share of the episodes.")
    ] = api.DEFAULT_ALPHA,
    trace: Annotated[bool, typer.Option("--trace", help="Also print one episode, step by step.")] = False,
    settings: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a saved policy for many episodes. --set runs the same policy under other constants."""
    with working():
        constants = constants_of(settings)
        simulation = api.simulate(
            result, point, episodes=episodes, seed=seed, constants=constants, utility=utility, alpha=alpha, trace=trace
        )
    if as_json:
        print_json(simulation.to_json())
    else:
        print(simulation)
