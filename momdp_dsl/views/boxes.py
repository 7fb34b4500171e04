"""The parts of a diagram."""

from typing import Literal, NamedTuple

Kind = Literal["start", "state", "end", "cut"]


class Box(NamedTuple):
    kind: Kind
    lines: list[str]


class Arrow(NamedTuple):
    source: int
    target: int
    lines: list[str]
