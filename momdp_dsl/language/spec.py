"""A whole spec and its declarations, as frozen pydantic models."""

import typing
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

from pydantic import Field, PrivateAttr, model_validator

from momdp_dsl.language.meaning import Data, Meaning
from momdp_dsl.language.syntax import Block, Expression, Identifier, Label, Node, Range

Domain = Range | typing.Literal["bool"] | tuple[Identifier, ...]


class Objective(Node):
    name: Identifier
    sense: typing.Literal["maximize", "minimize"] = "maximize"


class Constant(Node):
    name: Identifier
    value: Expression


class Definition(Node):
    name: Identifier
    parameters: tuple[Identifier, ...] = ()
    value: Expression


class Utility(Node):
    name: Identifier
    value: Expression


class Expectation(Node):
    kind: typing.Literal["front", "hypervolume", "utility"]
    utility: Identifier | None = None
    value: Expression
    within: Expression | None = None


class Outcome(Node):
    """A probability of None takes what is left, which is everything for a lone outcome. A start has no reward."""

    target: Label
    probability: Expression | None = None
    reward: Expression | None = None


class Row(Node):
    state: Label
    action: Label
    outcomes: tuple[Outcome, ...] = Field(min_length=1)


class Table(Node):
    states: tuple[Label, ...]
    actions: tuple[Label, ...]
    start: tuple[Outcome, ...]
    terminal: tuple[Label, ...] = ()
    rows: tuple[Row, ...] = ()


class Variable(Node):
    name: Identifier
    length: Expression | None = None
    domain: Domain
    initial: Expression


class Action(Node):
    name: Label
    parameters: tuple[tuple[Identifier, Domain], ...] = ()
    guard: Expression | None = None
    body: Block = ()


class Rule(Node):
    name: Identifier
    parameters: tuple[Identifier, ...] = ()
    body: Block = ()


class Spec(Node):
    """A checked spec. Its dynamics are either `table`, or the fields after it.

    One that is built in Python is printed and read back, so it meets the same checks and its errors can show a line.
    Specs are equal when their declarations are, wherever they came from.
    """

    objectives: tuple[Objective, ...]
    discount: Expression | None = None
    horizon: Expression | None = None
    reference: Expression | None = None
    constants: tuple[Constant, ...] = ()
    definitions: tuple[Definition, ...] = ()
    utilities: tuple[Utility, ...] = ()
    expectations: tuple[Expectation, ...] = ()
    table: Table | None = None
    variables: tuple[Variable, ...] = ()
    start: Block = ()
    terminal: tuple[Expression, ...] = ()
    rules: tuple[Rule, ...] = ()
    actions: tuple[Action, ...] = ()
    final: Block = ()

    _meaning: Meaning = PrivateAttr()

    @model_validator(mode="after")
    def _read_back(self) -> Self:
        from momdp_dsl.language.checking import read_back

        if not self.__pydantic_private__:
            checked = read_back(self)
            self.__dict__.update(checked.__dict__)
            self._meaning = checked.meaning
        return self

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Unlike pydantic's own, this checks the changed spec."""
        return type(self)(**{**self.__dict__, **update}) if update else self

    def __reduce__(self) -> tuple[Any, ...]:
        """Its text is smaller than its nodes, and has no depth for pickle to run out of."""
        from momdp_dsl.language.checking import loads

        return partial(loads, name=self.name), (self.source, self.overrides)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and self.__dict__ == other.__dict__

    def __hash__(self) -> int:
        return hash((self.objectives, self.variables, self.actions))

    @property
    def meaning(self) -> Meaning:
        """What the declarations evaluate to."""
        return self._meaning

    @property
    def name(self) -> str:
        """The file as it was given, or the bundled spec's name."""
        return self.span.source.name

    @property
    def source(self) -> str:
        """The text that was read, before any overrides."""
        return self.span.source.text

    @property
    def overrides(self) -> dict[str, "Data | None"]:
        """The constants that were set from outside. With any, the spec has no `expect` lines."""
        return dict(self.meaning.overrides)
