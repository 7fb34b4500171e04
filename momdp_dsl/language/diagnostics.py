"""Errors and warnings about a spec: where, why, and how to mend it. They are data, and `render` shows them."""

import unicodedata
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from momdp_dsl.base.errors import LimitError, MomdpError
from momdp_dsl.base.limits import Limit
from momdp_dsl.base.text import printable

_SHOWN_BEFORE, _SHOWN_AFTER = 80, 100  # characters of a long line, around the caret


class Source(NamedTuple):
    name: str
    text: str


class Span:
    """A stretch of a source. All spans are equal, so that where a thing was written is no part of what it is."""

    __slots__ = ("end", "source", "start")

    def __init__(self, source: Source, start: int, end: int) -> None:
        self.source, self.start, self.end = source, start, end

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Span)

    def __hash__(self) -> int:
        return 0

    def to(self, last: "Span") -> "Span":
        return Span(self.source, self.start, last.end)

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1


NOWHERE = Span(Source("<python>", ""), 0, 0)


class Token(NamedTuple):
    type: str
    text: str
    span: Span
    rows: Any = None  # the parsed rows, where the token is a PLAIN_ROW


class Word(str):
    """A name that knows where it was written."""

    span: Span


def word(text: str, span: Span) -> Word:
    name = Word(text)
    name.span = span
    return name


def where(name: str) -> Span:
    return name.span if isinstance(name, Word) else NOWHERE


@dataclass(frozen=True)
class Diagnostic:
    severity: Literal["error", "warning"]
    cause: str
    fix: str
    file: str
    line: int
    column: int
    width: int  # of the part at fault, in characters
    text: str  # the whole line
    notes: tuple[str, ...] = ()  # such as the state, the action and the path

    def noting(self, *notes: str) -> "Diagnostic":
        return replace(self, notes=self.notes + notes)

    def __str__(self) -> str:
        return render(self)


def diagnose(span: Span, cause: str, fix: str, severity: Literal["error", "warning"] = "error") -> Diagnostic:
    text = span.source.text
    first = text.rfind("\n", 0, span.start) + 1
    last = text.find("\n", span.start)
    last = len(text) if last < 0 else last
    width = max(1, min(span.end, last) - span.start)
    return Diagnostic(
        severity, cause, fix, span.source.name, span.line, span.start - first + 1, width, text[first:last]
    )


def warning(span: Span, cause: str, fix: str) -> Diagnostic:
    return diagnose(span, cause, fix, "warning")


def render(diagnostic: Diagnostic) -> str:
    start = diagnostic.column - 1
    before, rest = diagnostic.text[:start], diagnostic.text[start:]
    if len(before) > _SHOWN_BEFORE:
        before = "..." + before[-_SHOWN_BEFORE:]
    if len(rest) > _SHOWN_AFTER:
        rest = rest[:_SHOWN_AFTER] + "..."
    margin = " " * len(str(diagnostic.line))
    caret = " " * _columns(before) + "^" * max(1, _columns(rest[: diagnostic.width]))
    lines = [
        f"{diagnostic.file}:{diagnostic.line}:{diagnostic.column}: {diagnostic.severity}: {diagnostic.cause}",
        f"  {diagnostic.line} | {before}{rest}",
        f"  {margin} | {caret}",
        *(f"  {note}" for note in diagnostic.notes),
        f"  fix: {diagnostic.fix}",
    ]
    return "\n".join(map(printable, lines))


def _columns(text: str) -> int:
    shown = (char for char in printable(text) if not unicodedata.category(char).startswith("M"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in shown)


class SpecError(MomdpError):
    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic.cause, diagnostic.fix)
        self.diagnostic, self.args = diagnostic, (diagnostic,)

    def __str__(self) -> str:
        return render(self.diagnostic)


class SpecLimitError(SpecError, LimitError):
    """A limit that one place in the spec goes past."""


def error(span: Span, cause: str, fix: str) -> SpecError:
    return SpecError(diagnose(span, cause, fix))


def past_limit(span: Span, limit: Limit, subject: str) -> SpecLimitError:
    return SpecLimitError(diagnose(span, limit.cause(subject), limit.fix))
