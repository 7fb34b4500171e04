"""momdp check"""

from typing import Annotated, Any

import typer

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.text import counted, printable
from momdp_dsl.cli import BAD_INPUT
from momdp_dsl.cli.common import (
    JsonOption,
    SetOption,
    complain,
    constants_of,
    print_json,
    warn,
    working,
)
from momdp_dsl.language.loading import load
from momdp_dsl.solving import check as api


def command(
    specs: Annotated[list[str], typer.Argument(metavar="SPEC...", help=".momdp files, or bundled specs' names.")],
    settings: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Report each spec's errors and warnings, its size and its kind."""
    reports: list[dict[str, Any]] = []
    lines = []
    with working():
        constants = constants_of(settings)
        for name in specs:
            try:
                checked = api.check(load(name, constants))
            except MomdpError as problem:
                complain(problem)
                reports.append({"name": name, "error": str(problem)})
                continue
            for warning in checked.warnings:
                warn(warning)
            if checked.no_front:
                warn("\n".join(map(printable, f"warning: {checked.no_front}".split("\n"))))
            reports.append(vars(checked) | {"warnings": [str(warning) for warning in checked.warnings]})
            lines.append(printable(_summary(checked)))
    if as_json:
        print_json(reports[0] if len(reports) == 1 else {"specs": reports})
    elif lines:
        print("\n".join(lines))
    if len(lines) < len(specs):
        raise typer.Exit(BAD_INPUT)


def _summary(checked: api.Checked) -> str:
    sizes = zip(
        (checked.states, checked.actions, checked.transitions, len(checked.objectives)),
        ("state", "action", "transition", "objective"),
        strict=True,
    )
    kind = [
        "stochastic" if checked.stochastic else "deterministic",
        f"horizon {checked.horizon}" if checked.horizon else "cyclic" if checked.cyclic else "acyclic",
        "undiscounted" if checked.discount == 1 else f"discount {checked.discount}",
        *([] if checked.can_end else ["never ends"]),
    ]
    return f"{checked.name}: {', '.join(counted(*size) for size in sizes)}; {', '.join(kind)}"
