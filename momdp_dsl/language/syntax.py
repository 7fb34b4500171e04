"""Expressions and statements, as frozen pydantic models.

Where a model wants an expression, Python code may also give a number, a bool, a list, or the expression's text.
"""

from __future__ import annotations

import math
import typing
from collections.abc import Iterator
from contextlib import suppress
from numbers import Real
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from momdp_dsl.language.diagnostics import NOWHERE, Span
from momdp_dsl.language.meaning import Data

_set = object.__setattr__
_FIELDS_SET: dict[type, set[str]] = {}  # nodes are frozen, so those of one class can share this


def as_data(value: Any) -> Data:
    """A Python or NumPy value as the language holds it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, bool):
        return value
    if isinstance(value, str):
        return _one_line(str(value))
    if isinstance(value, list | tuple | range):
        return tuple(map(as_data, value))
    if not isinstance(value, Real):
        raise ValueError(f"a value is a number, a bool, a string or a list, not {type(value).__name__}")
    with suppress(OverflowError):
        if math.isfinite(value):
            return float(value)
    raise ValueError("a number must be finite")


def _one_line(text: str) -> str:
    if "\n" in text or "\r" in text:
        raise ValueError("a string cannot hold a line end")
    return text


def _identifier(name: str) -> str:
    if not name.isidentifier():
        raise ValueError(f"{name!r} is not a name: use letters, digits and _")
    return name


def _as_label(label: Any) -> Any:
    return str(label) if isinstance(label, int | np.integer) else label


def _as_expression(value: Any) -> Any:
    if isinstance(value, Node | dict) or value is None:
        return value
    if isinstance(value, str):
        from momdp_dsl.language.parser import parse_expression

        return parse_expression(value, "<python>")
    if isinstance(value, list | tuple) and not all(isinstance(item, Real) for item in value):
        return ListOf(items=tuple(value))
    return Literal.at(NOWHERE, value=as_data(value))


Identifier = Annotated[str, AfterValidator(_identifier)]
Label = Annotated[str, BeforeValidator(_as_label), AfterValidator(_one_line)]


class Node(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, arbitrary_types_allowed=True)

    span: Span = Field(default=NOWHERE, exclude=True, repr=False)

    @classmethod
    def at(cls, span: Span, /, **fields: Any) -> Self:
        """A node from all of its fields, which the grammar has vouched for. Several times quicker than validating."""
        node = object.__new__(cls)
        fields["span"] = span
        _set(node, "__dict__", fields)
        _set(node, "__pydantic_fields_set__", _FIELDS_SET.get(cls) or _FIELDS_SET.setdefault(cls, set(fields)))
        _set(node, "__pydantic_extra__", None)
        _set(node, "__pydantic_private__", None)
        return node


class Literal(Node):
    """A number, a bool, a string, or a list that holds nothing else."""

    value: Annotated[Any, BeforeValidator(as_data)]


class Name(Node):
    name: Identifier


class ListOf(Node):
    items: tuple[Expression, ...]


class Range(Node):
    low: Expression
    high: Expression


class Comprehension(Node):
    element: Expression
    variable: Identifier
    over: Range | Expression
    condition: Expression | None = None


class Unary(Node):
    operator: typing.Literal["-", "+", "not"]
    operand: Expression


class Arithmetic(Node):
    """`first`, then each operator with its right operand, from left to right."""

    first: Expression
    steps: tuple[tuple[typing.Literal["+", "-", "*", "/", "//", "%", "**"], Expression], ...] = Field(min_length=1)


class Comparison(Node):
    first: Expression
    links: tuple[tuple[typing.Literal["==", "!=", "<", "<=", ">", ">=", "in", "not in"], Expression], ...] = Field(
        min_length=1
    )


class Logic(Node):
    operator: typing.Literal["and", "or"]
    operands: tuple[Expression, ...] = Field(min_length=2)


class Conditional(Node):
    """The value of the first (condition, value) pair whose condition holds."""

    choices: tuple[tuple[Expression, Expression], ...] = Field(min_length=1)
    otherwise: Expression


class Index(Node):
    sequence: Expression
    index: Expression


class Call(Node):
    """A function or `def` in an expression, a distribution after `~`, or a rule as a statement."""

    function: Identifier
    arguments: tuple[Expression, ...] = ()


Expression: TypeAlias = Annotated[
    Literal | Name | ListOf | Comprehension | Unary | Arithmetic | Comparison | Logic | Conditional | Index | Call,
    BeforeValidator(_as_expression),
]


class Assign(Node):
    target: Identifier
    index: Expression | None = None
    operator: typing.Literal["=", "+=", "-=", "~"] = "="
    value: Expression


class Let(Node):
    name: Identifier
    operator: typing.Literal["=", "~"] = "="
    value: Expression


class Reward(Node):
    vector: Expression


class If(Node):
    cases: tuple[tuple[Expression, Block], ...] = Field(min_length=1)
    otherwise: Block = ()

    @property
    def arms(self) -> tuple[tuple[Expression | None, Block], ...]:
        return (*self.cases, (None, self.otherwise))


class Chance(Node):
    """(probability, body) pairs; a last probability of None takes what is left."""

    arms: tuple[tuple[Expression | None, Block], ...] = Field(min_length=1)


class For(Node):
    variable: Identifier
    over: Range | Expression
    body: Block


class End(Node):
    pass


class Assert(Node):
    condition: Expression


Statement: TypeAlias = Assign | Let | Reward | If | Chance | For | Call | End | Assert
Block: TypeAlias = tuple[Statement, ...]


def walk(*roots: object) -> Iterator[Node]:
    """Every node in or under the given nodes and tuples of nodes."""
    pending = list(roots)
    while pending:
        item = pending.pop()
        if isinstance(item, tuple):
            pending.extend(item)
        elif isinstance(item, Node):
            yield item
            if not isinstance(item, Literal):
                pending.extend(item.__dict__.values())
