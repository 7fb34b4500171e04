"""Sorting a file's declarations, which may come in any order, into one Spec."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Any

from momdp_dsl.language.diagnostics import Span, error
from momdp_dsl.language.nodes import Declaration
from momdp_dsl.language.spec import Spec, Table

_EXPRESSIONS = ("discount", "horizon", "reference")
_ONCE = {name: name for name in _EXPRESSIONS} | {"start": "start", "table.start": "start", "final": "finally"}
_COMMON = ("objectives", "constants", "definitions", "utilities", "expectations")
_PROGRAM = ("variables", "start", "terminal", "rules", "actions", "final")
_TABLE = ("states", "actions", "start", "terminal", "rows")


def assemble(declarations: Iterable[Declaration], top: Span) -> Spec:
    found: dict[str, list[Declaration]] = defaultdict(list)
    for declaration in declarations:
        earlier = found[declaration.field]
        if earlier and declaration.field in _ONCE:
            cause = f"`{_ONCE[declaration.field]}` is declared twice, first on line {earlier[0].span.line}"
            raise error(declaration.span, cause, "keep one of them")
        earlier.append(declaration)

    def joined(field: str) -> tuple[Any, ...]:
        return tuple(chain.from_iterable(declaration.content for declaration in found[field]))

    in_table = _first(found[f"table.{field}"] for field in _TABLE)
    in_program = _first(found[field] for field in _PROGRAM)
    if in_table and in_program:
        first, second = sorted((in_table, in_program), key=lambda span: span.start)
        forms = ("table", "program") if first is in_table else ("program", "table")
        cause = f"this belongs to the {forms[1]} form, but line {first.line} began the {forms[0]} form"
        raise error(second, cause, "use `states` and rows, or `var` and `action`, never both")
    if not found["objectives"]:
        raise error(top, "the spec has no objective", "add a line such as `maximize gold` or `minimize time`")
    if not in_table and not found["actions"]:
        fix = "add `action name { ... }`, or a table with `states`, `actions`, `start` and rows"
        raise error(in_program or top, "the spec has no action", fix)
    fields: dict[str, Any] = {field: joined(field) for field in _COMMON + _PROGRAM}
    fields |= {field: found[field][0].content if found[field] else None for field in _EXPRESSIONS}
    fields["table"] = None
    if in_table:
        for field, example in (("states", "home, away"), ("actions", "go, stay"), ("start", "home")):
            if not found[f"table.{field}"]:
                raise error(in_table, f"the table has no `{field}` line", f"add one, such as `{field} {example}`")
        start = found["table.start"][0].span
        fields["table"] = Table.at(start, **{field: joined(f"table.{field}") for field in _TABLE})
    return Spec.at(top, **fields)


def _first(groups: Iterable[list[Declaration]]) -> Span | None:
    return min((group[0].span for group in groups if group), key=lambda span: span.start, default=None)
