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
    r"""`[^`]*`|(?<![^\s(])--(?:set (?P<constant>\w+)=(?P<value>[\w.]*\w)|algo (?P<algo>[a-z]+(?:-q)?)\b"""
    r"|column (?P<role>\w+)=NAME|decimal (?P<mark>[.,])|(?P<name>[a-z][a-z0-9]*(?:-[a-z0-9]+)*))"
)
_NOT_ALGORITHMS = {"before", "with", "and", "or", "is", "takes"}
_KEYWORDS = {"set": "constants", "column": "columns", "mix": "mix=True"}
_is_in_command = ContextVar("is_in_command", default=False)


class MomdpError(Exception):
    """Bad input, or a question that has no answer: its cause, and the ways to fix it."""

    def __init__(self, cause: str, *fixes: str) -> None:
        super().__init__(cause, *fixes)
        self.cause, self.fix = cause, "\n".join(fixes) or None

    def __str__(self) -> str:
        lines = [*self.cause.split("\n"), *(f"fix: {fix}" for fix in self.args[1:])]
        return "\n".join(printable(line if _is_in_command.get() else _with_keywords(line)) for line in lines)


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


def _with_keywords(line: str) -> str:
    def keyword(match: re.Match[str]) -> str:
        if match["constant"]:
            return f'constants={{"{match["constant"]}": {match["value"]}}}'
        if match["role"]:
            return f'columns={{"{match["role"]}": NAME}}'
        if match["mark"]:
            return f'decimal="{match["mark"]}"'
        if match["algo"]:
            return f"`algo` {match['algo']}" if match["algo"] in _NOT_ALGORITHMS else f'algo="{match["algo"]}"'
        return f"`{_KEYWORDS.get(match['name'], match['name'].replace('-', '_'))}`" if match["name"] else match[0]

    return _QUOTED_OR_FLAG.sub(keyword, line)
