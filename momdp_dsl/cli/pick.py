"""momdp pick"""

import shlex
from typing import Annotated

import typer

from momdp_dsl.base.files import check_writable
from momdp_dsl.base.text import printable
from momdp_dsl.cli.common import JsonOption, ResultArgument, Text, Texts, option, show, working
from momdp_dsl.picking import pick as api


def command(
    result: ResultArgument,
    weights: Annotated[
        Text, option("LIST", "The largest weighted sum: 3,1 or gold=3,time=1. What is minimised counts against.")
    ] = None,
    utility: Annotated[
        Text, option("TEXT", "The largest utility of the expected return (SER): a name or an expression.")
    ] = None,
    lexicographic: Annotated[
        Text, option("LIST", "Objectives by priority, each with what is good enough, if any: 'safety>=0.9,time'.")
    ] = None,
    maximize: Annotated[Text, option("TEXT", "An objective, or an expression.", "--maximize", "--maximise")] = None,
    minimize: Annotated[Text, option("TEXT", "An objective, or an expression.", "--minimize", "--minimise")] = None,
    point: Annotated[Text, option("K", "Just this point, counted from 0, or a lottery: 2:0.8,4:0.2.")] = None,
    subject_to: Annotated[
        Texts, option("TEXT", "A constraint on the expected return: 'time <= 10'. Repeatable.")
    ] = None,
    mix: Annotated[bool, typer.Option("--mix", help="Allow a lottery over policies, where that does better.")] = False,
    out: Annotated[Text, option("FILE", "Write the policy as a table: CSV for a .csv, otherwise text.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Choose one policy from a saved result."""
    with working():
        if out is not None:
            check_writable(out, result)
        choice = api.pick(
            result,
            weights=weights,
            utility=utility,
            lexicographic=lexicographic,
            maximize=maximize,
            minimize=minimize,
            point=point,
            subject_to=subject_to,
            mix=mix,
        )
        if out is not None:
            choice.save(out)
    show(choice, as_json)
    if not as_json and choice.index is None and choice.result.spec is not None:
        odds = ",".join(f"{index}:{share:.7g}" for index, share in choice.odds.items())
        print("\n" + printable(f"To run it: momdp simulate {shlex.quote(result)} --point {odds}"))
