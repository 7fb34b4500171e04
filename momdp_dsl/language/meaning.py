"""What a spec's declarations evaluate to: its constants, settings, domains, expectations and table."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from momdp_dsl.language import operators as op
from momdp_dsl.language.diagnostics import Diagnostic, Span

Data: TypeAlias = "bool | float | str | tuple[Data, ...]"
DEFAULT_WITHIN = 1e-6


@dataclass(frozen=True)
class Domain:
    low: int
    high: int
    labels: tuple[str, ...] | tuple[bool, ...] = ()  # members, a table's states, or False and True

    @property
    def size(self) -> int:
        return self.high - self.low + 1

    def named(self, number: int) -> int | bool | str:
        return self.labels[number] if self.labels else number

    def show(self, number: int) -> str:
        named = self.named(number)
        return str(named).lower() if isinstance(named, bool) else str(named)

    def __str__(self) -> str:
        if not self.labels:
            return f"{self.low}..{self.high}"
        return "bool" if self.labels[0] is False else "{" + ", ".join(map(str, self.labels)) + "}"


@dataclass(frozen=True)
class StateVariable:
    name: str
    domain: Domain
    initial: tuple[float, ...]  # one per entry of the observation
    is_array: bool
    span: Span


@dataclass(frozen=True)
class Expectation:
    kind: Literal["front", "hypervolume", "utility"]
    value: float | tuple[tuple[float, ...], ...]  # a front's points are in the user's signs
    within: float
    utility: str | None
    line: int


class Outcomes(NamedTuple):
    """Probabilities are positive and sum to 1; rewards are in the user's signs."""

    targets: list[int]
    probabilities: list[float]
    rewards: list[list[float]]


@dataclass(frozen=True)
class NumberedTable:
    start: Outcomes
    terminal: frozenset[int]
    rows: dict[tuple[int, int], Outcomes]  # by state and action


@dataclass(frozen=True)
class Meaning:
    constants: dict[str, Any]  # with the members, the discount and any horizon
    discount: float
    horizon: int | None
    reference: tuple[float, ...] | None
    expectations: tuple[Expectation, ...]
    variables: tuple[StateVariable, ...]
    parameters: tuple[tuple[Domain, ...], ...]  # per action
    table: NumberedTable | None
    overrides: Mapping[str, "Data | None"]
    warnings: tuple[Diagnostic, ...]


def outside_domain(name: str, value: float, domain: Domain) -> str:
    if math.isnan(op.whole(value)) and abs(value) <= op.LARGEST_WHOLE:
        return f"`{name}` is {op.show(value)}, which is not a whole number"
    return f"`{name}` is {op.show(value)}, outside its domain {domain}"
