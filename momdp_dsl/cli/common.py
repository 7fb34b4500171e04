"""What the commands share: arguments, and how they report progress and errors."""

import inspect
import json
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import typer

from momdp_dsl.algorithms import ALGORITHMS
from momdp_dsl.base import progress
from momdp_dsl.base.errors import MomdpError, flag, in_command
from momdp_dsl.base.text import printable
from momdp_dsl.cli import BAD_INPUT, INTERRUPTED
from momdp_dsl.cli.status import Status
from momdp_dsl.kernels.jit import on_compile
from momdp_dsl.language.diagnostics import SpecError
from momdp_dsl.language.loading import parse_value

Command = TypeVar("Command", bound=Callable[..., None])
Text = str | None
Texts = list[str] | None


def option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


ResultArgument = Annotated[str, typer.Argument(metavar="RESULT", help="A file that `momdp solve --out` wrote.")]
SpecArgument = Annotated[str, typer.Argument(metavar="SPEC", help="A .momdp file, or a bundled spec's name.")]
SetOption = Annotated[Texts, option("NAME=VALUE", "Override a constant, discount or horizon. Repeatable.", "--set")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def constants_of(settings: list[str] | None) -> dict[str, Any]:
    constants = {}
    for setting in settings or ():
        name, equals, value = setting.partition("=")
        if not equals:
            raise MomdpError(
                f"--set takes NAME=VALUE, not `{printable(setting)}`", "give one such as --set discount=0.9"
            )
        if name.strip() in constants:
            raise MomdpError(f"--set {printable(name.strip())} is given more than once", "keep one")
        constants[name.strip()] = parse_value(value)
    return constants


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))


def show(record: Any, as_json: bool) -> None:
    print(json.dumps(record.to_json(), allow_nan=False) if as_json else record)


def warn(message: object) -> None:
    print(message, file=sys.stderr)


def complain(problem: MomdpError) -> None:
    with in_command():
        warn(problem if isinstance(problem, SpecError) else f"error: {problem}")


@contextmanager
def working() -> Iterator[None]:
    """Show progress on standard error, and turn a refusal into its message and exit code."""

    @cache
    def announce_compiling() -> None:
        warn("Compiling kernels. This takes some seconds, and is not needed again.")

    try:
        with (
            in_command(),
            closing(Status()) as status,
            progress.watched_by(status.show),
            on_compile(announce_compiling),
        ):
            yield
    except MomdpError as problem:
        complain(problem)
        raise typer.Exit(BAD_INPUT) from None
    except MemoryError:
        complain(MomdpError("the machine ran out of memory", "make the problem smaller, or lower --memory-limit"))
        raise typer.Exit(BAD_INPUT) from None
    except KeyboardInterrupt:
        warn("Interrupted before there was a result.")
        raise typer.Exit(INTERRUPTED) from None


@contextmanager
def noting() -> Iterator[None]:
    """As `working`, and then print what was warned of."""
    with working(), warnings.catch_warnings(record=True, action="always", category=UserWarning) as notes:
        yield
    for note in notes:
        warn(f"note: {note.message}")


def with_algorithm_options(command: Command) -> Command:
    """Give the command one flag per field of the algorithms' options records, in place of its `**options`."""
    helps: dict[str, dict[str, list[str]]] = {}
    metavars = {}
    for algo, algorithm in ALGORITHMS.items():
        for name, field in algorithm.options.model_fields.items():
            default = "" if field.default is None else f" Default: {field.default}."
            helps.setdefault(name, {}).setdefault(f"{field.description}{default}", []).append(algo)
            metavars[name] = _metavar(field.annotation)

    def parameter(name: str) -> inspect.Parameter:
        text = " ".join(f"[{', '.join(algos)}] {description}" for description, algos in helps[name].items())
        annotation = Annotated[Text, option(metavars[name], text, flag(name))]
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)

    own = [item for item in inspect.signature(command).parameters.values() if item.kind != item.VAR_KEYWORD]
    signature = inspect.Signature([*own, *map(parameter, helps)])
    command.__signature__ = signature  # type: ignore[attr-defined]
    command.__annotations__ = {name: item.annotation for name, item in signature.parameters.items()}
    return command


def _metavar(annotation: Any) -> str:
    kinds = (annotation, *get_args(annotation))
    choices = [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
    return "|".join(choices) or ("TEXT" if str in kinds else "N" if int in kinds else "NUMBER")
