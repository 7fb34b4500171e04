"""From a file, a bundled name or a text to a checked Spec."""

import os
import unicodedata
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from momdp_dsl.base import limits
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.files import ZIP_MARK
from momdp_dsl.base.text import nearest, printable
from momdp_dsl.language import slips, syntax
from momdp_dsl.language.diagnostics import Source, Span, error
from momdp_dsl.language.evaluator import Evaluator, kind_of
from momdp_dsl.language.headroom import headroom
from momdp_dsl.language.meaning import evaluate
from momdp_dsl.language.names import Names
from momdp_dsl.language.parser import parse_expression, parse_spec
from momdp_dsl.language.printing import show_data
from momdp_dsl.language.spec import Constant, Spec
from momdp_dsl.language.syntax import Data, Expression

SUFFIX = ".momdp"
Constants = Mapping[str, Any] | None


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


def loads(text: str, constants: Constants = None, *, name: str = "<text>") -> Spec:
    """Read a spec from its text. `constants` overrides constants, `discount` and `horizon` (None removes it)."""
    if not isinstance(constants, Mapping | None):
        raise MomdpError(f"constants must be a dict, such as {{'slip': 0.1}}, not {type(constants).__name__}")
    if isinstance(text, os.PathLike) or (text.endswith(SUFFIX) and len(text.split()) == 1):
        raise MomdpError("this looks like a path, not the text of a spec; read it with md.load")
    with headroom():
        written = parse_spec(text, name)
        overrides = {_normal(key): _override(written, _normal(key), value) for key, value in (constants or {}).items()}
        spec = _overridden(written, overrides) if overrides else written
        dropped = (written.constants, written.expectations, written.discount, written.horizon) if overrides else ()
        also_used = [node.name for node in syntax.walk(dropped) if isinstance(node, syntax.Name)]
        also_used += [node.function for node in syntax.walk(dropped) if isinstance(node, syntax.Call)]
        object.__setattr__(spec, "__pydantic_private__", {"_meaning": evaluate(spec, overrides, also_used)})
    return spec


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


def _normal(name: object) -> str:
    return unicodedata.normalize("NFC", str(name))


def _override(spec: Spec, name: str, value: Any) -> "Data | None":
    known = [*(constant.name for constant in spec.constants), "discount", "horizon"]
    if name not in known:
        fix = nearest(name, known, f"set one of: {', '.join(known)}")
        raise MomdpError(printable(f"cannot set `{name}`: {spec.name} has no such constant"), fix)
    if name == "horizon" and (value is None or (isinstance(value, str) and value.lower() == "none")):
        return None
    try:
        return syntax.as_data(value)
    except (ValueError, RecursionError) as problem:
        raise MomdpError(f"cannot set `{name}`: {problem}") from None


def _overridden(spec: Spec, overrides: Mapping[str, "Data | None"]) -> Spec:
    domains = [item.domain for item in spec.variables] + [kind for item in spec.actions for _, kind in item.parameters]
    members = {member for domain in domains if isinstance(domain, tuple) for member in domain}

    def node(name: str, written: Expression | None = None) -> Expression | None:
        value = overrides[name]
        if value is None:
            return None
        is_text = isinstance(written, syntax.Literal) and isinstance(written.value, str)
        is_member = isinstance(value, str) and value in members and not is_text
        text = f"{name}={value if is_member else show_data(value)}"
        span = Span(Source("--set", text), len(name) + 1, len(text))
        if is_member:
            return syntax.Name.at(span, name=value)
        if isinstance(written, syntax.Literal) and kind_of(written.value) != kind_of(value):
            cause = f"`{name}` is {kind_of(written.value)} in the spec, but this is {kind_of(value)}"
            raise error(span, cause, f"give {kind_of(written.value)}")
        return syntax.Literal.at(span, value=value)

    fields = spec.__dict__ | {name: node(name) for name in ("discount", "horizon") if name in overrides}
    fields["expectations"] = ()
    fields["constants"] = tuple(
        Constant.at(constant.span, name=constant.name, value=node(constant.name, constant.value))
        if constant.name in overrides
        else constant
        for constant in spec.constants
    )
    return Spec.at(spec.span, **fields)
