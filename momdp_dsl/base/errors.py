"""The errors that reach users as a message and exit code 2, never as a traceback, and the one place that words them.

A message names an option by its flag. In Python it is shown with the keyword, except between backticks, which hold a
whole command or the user's own text.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from momdp_dsl.base.text import printable

_QUOTED_OR_FLAG = re.compile(
    r"""`[^`]*` | (?<![^\s(]) -- (?:
        (?P<table>set|column) [ ] (?P<key>\w+) = (?P<entry>[\w.]*\w)
        | (?P<wordy>algo|decimal|device) [ ] (?!(?:before|one|with|and|or|is|takes)\b) (?P<word>[a-z]+(?:-q)?\b|[.,])
        | (?P<name>[a-z][a-z0-9]*(?:-[a-z0-9]+)*) (?:[ ] (?P<value>"[^"]*"|\d+(?![\w%,.:]\S)))?
    )""",
    re.VERBOSE,
)
_KEYWORDS = {"set": "constants", "column": "columns", "mix": "mix=True"}
_is_in_command = ContextVar("is_in_command", default=False)


class MomdpError(Exception):
    """Bad input, or a question that has no answer: its cause, and the ways to fix it."""

    def __init__(self, cause: str, *fixes: str) -> None:
        super().__init__(cause, *fixes)
        self.cause, self.fix = cause, "\n".join(fixes) or None

    def __str__(self) -> str:
        lines = [*self.cause.split("\n"), *(f"fix: {fix}" for fix in self.args[1:])]
        lines = lines if _is_in_command.get() else [_QUOTED_OR_FLAG.sub(_as_keyword, line) for line in lines]
        return "\n".join(map(printable, lines))


class LimitError(MomdpError):
    """The input is past a stated limit. The message names the limit and how to raise it."""


def flag(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"


@contextmanager
def in_command() -> Iterator[None]:
    token = _is_in_command.set(True)
    try:
        yield
    finally:
        _is_in_command.reset(token)


def _as_keyword(match: re.Match[str]) -> str:
    if match["table"]:
        return f'{_KEYWORDS[match["table"]]}={{"{match["key"]}": {match["entry"]}}}'
    if match["wordy"]:
        return f'{match["wordy"]}="{match["word"]}"'
    if not match["name"]:
        return match[0]
    keyword = _KEYWORDS.get(match["name"], match["name"].replace("-", "_"))
    return f"{keyword}={match['value']}" if match["value"] else f"`{keyword}`"
