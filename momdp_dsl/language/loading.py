"""From a file or a bundled name to a checked Spec, and the values that `--set` gives its constants."""

import os
from importlib.resources import files
from pathlib import Path

from momdp_dsl.base import limits
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.files import ZIP_MARK
from momdp_dsl.base.text import nearest, printable
from momdp_dsl.language import slips, syntax
from momdp_dsl.language.checking import SUFFIX, Constants, loads
from momdp_dsl.language.diagnostics import error
from momdp_dsl.language.evaluator import Evaluator
from momdp_dsl.language.headroom import headroom
from momdp_dsl.language.meaning import Data
from momdp_dsl.language.names import Names
from momdp_dsl.language.parser import parse_expression, parse_spec
from momdp_dsl.language.spec import Spec


def bundled() -> dict[str, Path]:
    """The specs that ship with the package, by name. Those of corner cases are named `corners/...`."""
    root = Path(str(files("momdp_dsl.specs")))
    paths = [*sorted(root.glob(f"*{SUFFIX}")), *sorted(root.glob(f"corners/*{SUFFIX}"))]
    return {path.relative_to(root).with_suffix("").as_posix(): path for path in paths}


def load(path: str | os.PathLike[str], constants: Constants = None) -> Spec:
    """Read a file or, where there is no such file, the bundled spec of that name."""
    name = os.fspath(path)
    most = limits.FILE_SIZE.value * 10**6
    try:
        with open(_locate(name), "rb") as file:
            content = file.read(most + 1)
    except (OSError, ValueError) as problem:
        reason = getattr(problem, "strerror", None) or problem
        raise MomdpError(printable(f"cannot read {name}: {reason}"), f"give the path of a {SUFFIX} file") from None
    if len(content) > most:
        raise limits.FILE_SIZE.error(printable(name))
    if content.startswith(ZIP_MARK):
        fix = "give the .momdp file; a saved result is for pick, simulate, graph and report"
        raise MomdpError(printable(f"{name} is not a spec, but a saved result or another archive"), fix)
    if name.lower().endswith(".csv"):
        raise MomdpError(printable(f"{name} is a table, not a spec"), "convert it with `momdp import`")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as problem:
        raise slips.another_encoding(name, problem) from None
    return loads(text, constants, name=name)


def _locate(name: str) -> Path:
    path = Path(name)
    if path.exists() and not path.is_dir():
        return path
    known = bundled()
    known = {short.rpartition("/")[2]: file for short, file in known.items()} | known
    if file := known.get(name.removesuffix(SUFFIX)):
        return file
    if path.is_dir():
        return path
    beside = [str(file) for file in path.parent.glob(f"*{SUFFIX}")]
    fix = nearest(
        name if path.suffix or not beside else name + SUFFIX,
        [*beside, *known],
        "check the path; `momdp examples` lists the bundled specs",
    )
    raise MomdpError(printable(f"no file or bundled spec is called `{name}`"), fix)


def with_constants(spec: Spec, constants: Constants) -> Spec:
    """The spec with further overrides."""
    return loads(spec.source, {**spec.overrides, **constants}, name=spec.name) if constants else spec


def parse_value(text: str) -> "Data | None":
    """The value in `--set name=value`: a constant expression, `none`, or a bare word, which is a string."""
    with headroom():
        node = parse_expression(text, "--set")
        if isinstance(node, syntax.Name):
            return None if node.name.lower() == "none" else node.name
        Names(parse_spec("maximize _\naction _ {}", "--set")).check_constant(node)
        for name in syntax.walk(node):
            if isinstance(name, syntax.Name) and name.name == "discount":  # the one name that every spec has
                raise error(name.span, "a value that is set cannot read `discount`", "write the number")
        value: Data = Evaluator({}, ()).value(node, {})
    return value
