"""Evaluating a spec's declarations: its constants, settings, domains, expectations and table."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from momdp_dsl.base import limits
from momdp_dsl.base.text import counted, nearest
from momdp_dsl.language import operators as op
from momdp_dsl.language import spec as declared
from momdp_dsl.language.diagnostics import Diagnostic, Span, error, past_limit, where
from momdp_dsl.language.evaluator import Evaluator, Value
from momdp_dsl.language.kinds import check_kinds
from momdp_dsl.language.names import Names
from momdp_dsl.language.slips import comma_fix
from momdp_dsl.language.spec import Spec
from momdp_dsl.language.syntax import Data, Expression, Range
from momdp_dsl.language.table import NumberedTable, number_table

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


@dataclass(frozen=True)
class Meaning:
    constants: dict[str, Value]  # with the members, the discount and any horizon
    discount: float
    horizon: int | None
    reference: tuple[float, ...] | None
    expectations: tuple[Expectation, ...]
    variables: tuple[StateVariable, ...]
    parameters: tuple[tuple[Domain, ...], ...]  # per action
    table: NumberedTable | None
    overrides: Mapping[str, "Data | None"]
    warnings: tuple[Diagnostic, ...]


def evaluate(spec: Spec, overrides: Mapping[str, "Data | None"], also_used: Iterable[str]) -> Meaning:
    names = Names(spec)
    reader = _Reader(spec, names)
    objectives = [objective.name for objective in spec.objectives]
    horizon = reader.names.get("horizon")
    meaning = Meaning(
        constants=reader.names,
        discount=float(reader.names["discount"]),
        horizon=None if horizon is None else int(horizon),
        reference=reader.point(reader.value(spec.reference, {}), spec.reference.span) if spec.reference else None,
        variables=tuple(map(reader.variable, spec.variables)),
        parameters=reader.parameters(),
        table=number_table(spec.table, reader, objectives) if spec.table else None,
        expectations=tuple(map(reader.expectation, spec.expectations)),
        overrides=overrides,
        warnings=tuple(names.warnings(also_used)),
    )
    check_kinds(spec, meaning.constants)
    return meaning


def outside_domain(name: str, value: float, domain: Domain) -> str:
    if math.isnan(op.whole(value)) and abs(value) <= op.LARGEST_WHOLE:
        return f"`{name}` is {op.show(value)}, which is not a whole number"
    return f"`{name}` is {op.show(value)}, outside its domain {domain}"


class _Reader(Evaluator):
    def __init__(self, spec: Spec, names: Names) -> None:
        places = {
            str(member): float(at) for members in set(names.members.values()) for at, member in enumerate(members)
        }
        super().__init__(places, spec.definitions)
        self.spec = spec
        self.allowance += len(spec.source)  # what is written out costs no more than reading it did
        values = {constant.name: constant.value for constant in spec.constants}
        for name in names.order:
            if name == "discount":
                self.names[name] = 1.0 if spec.discount is None else self._discount(spec.discount)
            elif name == "horizon" and spec.horizon is not None:
                self.names[name] = float(self._count(spec.horizon, "the horizon"))
            else:
                self.names[str(name)] = self.value(values[name], {})

    def _discount(self, node: Expression) -> float:
        discount: float = self.number(node, {})
        if not 0 < discount <= 1:
            raise error(node.span, f"the discount is {op.show(discount)}, outside (0, 1]", "write one such as 0.9")
        return discount

    def _count(self, node: Expression, what: str) -> int:
        count = int(self.whole(node, {}))
        if count < 1:
            raise error(node.span, f"{what} is {count}", "make it at least 1")
        return count

    def point(self, value: Value, span: Span) -> tuple[float, ...]:
        return tuple(self.vector(value, span, [objective.name for objective in self.spec.objectives]))

    def domain(self, domain: declared.Domain) -> Domain:
        if isinstance(domain, tuple):
            return Domain(0, len(domain) - 1, tuple(map(str, domain)))
        if not isinstance(domain, Range):
            return Domain(0, 1, (False, True))
        ends = [self.number(end, {}) for end in (domain.low, domain.high)]
        if max(*map(abs, ends), ends[1] - ends[0]) >= op.LARGEST_WHOLE:
            fix = "keep its ends and its size below 2 ** 53, or split the variable into several"
            raise error(domain.span, "this domain is past the limit of exact whole numbers", fix)
        low, high = int(self.whole(domain.low, {})), int(self.whole(domain.high, {}))
        if high < low:
            raise error(domain.span, f"the domain {low}..{high} is empty", "write the lower end first")
        return Domain(low, high)

    def variable(self, variable: declared.Variable) -> StateVariable:
        domain, span = self.domain(variable.domain), variable.initial.span
        value, length = self.value(variable.initial, {}), 1
        if variable.length is not None:
            length = self._count(variable.length, f"the length of `{variable.name}`")
            if length > self.longest_list:
                raise past_limit(variable.length.span, limits.LIST_LENGTH, f"an array of {length:,}")
            self.spend(variable.length.span, length)
        items = value if variable.length is not None and isinstance(value, tuple) else (value,)
        if items is value and len(items) != length:
            cause = f"`{variable.name}` has {counted(length, 'item')}, but this list has {len(items)}"
            raise error(span, cause, comma_fix(span, "give one value for each item, or one number for all"))
        numbers = [self.as_number(item, span) for item in items]
        for number in set(numbers):
            if not domain.low <= op.whole(number) <= domain.high:
                raise error(span, outside_domain(variable.name, number, domain), "change the value or the domain")
        initial = tuple(float(round(number)) for number in numbers) * (length // len(numbers))
        return StateVariable(str(variable.name), domain, initial, variable.length is not None, variable.span)

    def parameters(self) -> tuple[tuple[Domain, ...], ...]:
        all_domains, total, most = [], 0, limits.ACTIONS.value
        for action in self.spec.actions:
            all_domains.append(tuple(self.domain(domain) for _, domain in action.parameters))
            total += math.prod(domain.size for domain in all_domains[-1])
            if total > most:
                raise past_limit(action.span, limits.ACTIONS, f"with `{action.name}`, the spec")
        return tuple(all_domains)

    def expectation(self, line: declared.Expectation) -> Expectation:
        within = DEFAULT_WITHIN if line.within is None else self.number(line.within, {})
        if line.within is not None and within < 0:
            raise error(line.within.span, "a tolerance cannot be negative", "write one such as `within 0.01`")
        utilities = [utility.name for utility in self.spec.utilities]
        if line.utility is not None and line.utility not in utilities:
            fix = nearest(line.utility, utilities, f"declare it: `utility {line.utility} = ...`")
            raise error(where(line.utility), f"unknown utility `{line.utility}`", fix)
        if line.kind == "hypervolume" and self.spec.reference is None:
            raise error(line.span, "a hypervolume needs a reference point", "add a line such as `reference (0, 0)`")
        if line.kind == "front":
            value: Value = tuple(self.point(point, line.value.span) for point in self.sequence(line.value, {}))
        else:
            value = self.number(line.value, {})
        return Expectation(line.kind, value, within, line.utility and str(line.utility), line.span.line)
