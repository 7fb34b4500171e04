"""The table of commands."""

from typing import Annotated

import typer

from momdp_dsl.cli.check import check
from momdp_dsl.cli.examples import examples
from momdp_dsl.cli.solve import solve

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (solve, check, examples):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"momdp {version('momdp-dsl')}")
        raise typer.Exit


@app.callback()
def _momdp(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Write a multi-objective MDP in a .momdp file, then solve it exactly or learn it.

    Exit codes: 0 done, 1 a verification failed, 2 bad input or a limit refused.
    """
