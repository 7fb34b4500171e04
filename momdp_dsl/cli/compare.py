"""momdp compare"""

import re
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.foreign import output_diverted
from momdp_dsl.base.text import counted, printable
from momdp_dsl.cli import BAD_INPUT, INTERRUPTED
from momdp_dsl.cli.common import (
    JsonOption,
    SetOption,
    Text,
    Texts,
    complain,
    constants_of,
    option,
    print_json,
    warn,
    with_algorithm_options,
    working,
)
from momdp_dsl.comparison.compare import compare
from momdp_dsl.comparison.plan import DEFAULT_SEEDS
from momdp_dsl.comparison.sweeps import RUNS
from momdp_dsl.language.loading import parse_value
from momdp_dsl.verification.settings import DEFAULT_TOLERANCE


@with_algorithm_options
def command(
    specs: Annotated[Texts, typer.Argument(metavar="SPEC...", help="Files, or bundled specs' names.")] = None,
    algo: Annotated[
        Texts,
        option("NAME[:OPTIONS]", "An algorithm, with any options of its own: pq:update=stamps,label=old. Repeatable."),
    ] = None,
    agent: Annotated[
        Texts, option("MODULE:FUNCTION[:OPTIONS]", "Your own learner: my_learner:learn:label=ours. Repeatable.")
    ] = None,
    env: Annotated[
        Texts, option("ID", "Compare in this Gymnasium environment too, or in place of a spec. Repeatable.")
    ] = None,
    seeds: Annotated[Text, option("N", f"Seeds for each learner, from --seed on. Default: {DEFAULT_SEEDS}.")] = None,
    out: Annotated[
        Text, option("DIR", "Keep each run, the CSV and LaTeX tables and the curves here. A rerun resumes from it.")
    ] = None,
    figures: Annotated[
        Text, option("pdf|svg|png", "Also write each curve as a figure of its own, in DIR/curves.")
    ] = None,
    sweeps: Annotated[
        Texts, option("NAME=A,B,...", "Run with each value of a constant or an option. Repeatable.", "--sweep")
    ] = None,
    settings: SetOption = None,
    every: Annotated[
        Text, option("N", "Score learners every so many steps. By default at 100, 150, 200, 300, 500, 700, ...")
    ] = None,
    rerun: Annotated[
        bool, typer.Option("--rerun", help="Run an agent that yields no checkpoints afresh for each one's steps.")
    ] = False,
    reference: Annotated[Text, option("A,B,...", "The point that hypervolumes are measured from.")] = None,
    target: Annotated[
        Text, option("SHARE", f"The gap to reach, as a share of the range. Default: {DEFAULT_TOLERANCE}.")
    ] = None,
    cores: Annotated[Text, option("N", "How many runs to make at once. By default one for each core.")] = None,
    scheduler: Annotated[Text, option("ADDRESS", "Send the runs to this Dask scheduler.")] = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Compare algorithms, yours too, over specs and seeds, by their policies' true worth.

    An algorithm's option goes to each algorithm that has it. --epsilon and --memory-limit also set the ground truth's.
    """
    options |= {"seeds": seeds, "every": every, "target": target, "cores": cores, "scheduler": scheduler}
    options |= {"agent": agent, "env": env, "rerun": rerun, "reference": reference, "figures": figures}
    with working():
        constants, sweep = constants_of(settings), _sweep_of(sweeps)
        try:
            with output_diverted():  # an agent's module or an environment may print
                comparison = compare(
                    *specs or (), algo=algo or (), out=out, constants=constants, sweep=sweep, **options
                )
        except KeyboardInterrupt:
            kept = "Give --out to keep the runs" if out is None else f"{out} keeps the runs that had finished"
            warn(printable(f"Interrupted. {kept}, so that the same command goes on from there."))
            raise typer.Exit(INTERRUPTED) from None
        shown = comparison.to_json() if as_json else comparison
    for failure in comparison.failures:
        complain(MomdpError(failure))
    if out is not None:
        reused = f" It already held {counted(comparison.reused, 'run')}." if comparison.reused else ""
        warn(printable(f"The runs, tables and curves are in {out}.{reused}"))
    (print_json if as_json else print)(shown)
    raise typer.Exit(BAD_INPUT if comparison.failures else 0)


def _sweep_of(sweeps: list[str] | None) -> dict[str, list[Any]]:
    swept = {}
    for text in sweeps or ():
        name, equals, listed = (part.strip() for part in text.partition("="))
        values = _split(listed)
        if not equals or not all(values):
            raise MomdpError(printable(f"--sweep takes NAME=A,B,..., such as --sweep slip=0,0.1,0.2, not `{text}`"))
        if name in swept:
            raise MomdpError(printable(f"`{name}` is swept twice"), "list all its values in one --sweep")
        swept[name] = [each for value in values for each in _values(name, value)]
    return swept


def _values(name: str, text: str) -> Sequence[Any]:
    if ends := re.fullmatch(r"(-?\d{1,15}) *\.\. *(-?\d{1,15})", text):
        whole = range(int(ends[1]), int(ends[2]) + 1)
        if not whole:
            raise MomdpError(f"the range {text} is empty", "put its lower end first")
        if len(whole) > RUNS.value:
            raise RUNS.error(f"the range {text}")
        return whole
    try:
        return [text if text.endswith("%") else parse_value(text)]
    except MomdpError:
        fix = 'give numbers, words, "strings", (vectors) or whole ranges such as 2..5, with commas between them'
        raise MomdpError(printable(f"in the sweep of `{name}`, `{text}` is not a value"), fix) from None


def _split(listed: str) -> list[str]:
    """At the commas outside brackets and quotes."""
    values, depth = [""], 0
    for piece in re.findall(r'"(?:\\.|[^"])*"|.', listed.removesuffix(","), re.DOTALL):
        depth += (piece in "([") - (piece in ")]")
        if piece == "," and depth == 0:
            values.append("")
        else:
            values[-1] += piece
    return [value.strip() for value in values]
