"""momdp simulate"""

from typing import Annotated

import typer

from momdp_dsl.cli.common import (
    JsonOption,
    ResultArgument,
    SetOption,
    Text,
    constants_of,
    option,
    show,
    working,
)
from momdp_dsl.simulation import simulate as api


def command(
    result: ResultArgument,
    point: Annotated[
        Text, option("K", "The point, counted from 0, or a lottery: 2:0.8,4:0.2. Not needed for one.")
    ] = None,
    episodes: Annotated[float, option("N", "How many episodes to run.")] = api.DEFAULT_EPISODES,
    seed: Annotated[int, option("N", "Fixes the result.")] = 0,
    utility: Annotated[Text, option("TEXT", "A utility to report beside the spec's own, as an expression.")] = None,
    alpha: Annotated[
        float, option("SHARE", "CVaR is the mean of this worst share of the episodes.")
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
    show(simulation, as_json)
