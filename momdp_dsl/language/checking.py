"""From a text to a checked Spec: parse it, override its constants, and evaluate its declarations."""

import math
import os
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from momdp_dsl.base import limits
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.text import counted, nearest, printable
from momdp_dsl.language import operators as op
from momdp_dsl.language import spec as declared
from momdp_dsl.language import syntax
from momdp_dsl.language.diagnostics import Source, Span, error, past_limit, where
from momdp_dsl.language.evaluator import Evaluator, Value, kind_of
from momdp_dsl.language.headroom import headroom
from momdp_dsl.language.kinds import check_kinds
from momdp_dsl.language.meaning import DEFAULT_WITHIN, Data, Domain, Expectation, Meaning, StateVariable, outside_domain
from momdp_dsl.language.names import Names
from momdp_dsl.language.parser import parse_spec
from momdp_dsl.language.printing import dumps, show_data
from momdp_dsl.language.slips import comma_fix
from momdp_dsl.language.spec import Constant, Spec
from momdp_dsl.language.syntax import Expression, Range
from momdp_dsl.language.table import number_table

SUFFIX = ".momdp"
Constants = Mapping[str, Any] | None


def loads(text: str, constants: Constants = None, *, name: str = "<text>") -> Spec:
    """Read a spec from its text. `constants` overrides constants, `discount` and `horizon` (None removes it)."""
    if not isinstance(constants, Mapping | None):
        raise MomdpError(f"constants must be a dict, such as {{'slip': 0.1}}, not {type(constants).__name__}")
    if isinstance(text, os.PathLike) or (text.endswith(SUFFIX) and len(text.split()) == 1):
        raise MomdpError("this looks like a path, not the text of a spec", "read it with md.load")
    with headroom():
        written = parse_spec(text, name)
        overrides = {_normal(key): _override(written, _normal(key), value) for key, value in (constants or {}).items()}
        spec = _overridden(written, overrides) if overrides else written
        dropped = (written.constants, written.expectations, written.discount, written.horizon) if overrides else ()
        also_used = [node.name for node in syntax.walk(dropped) if isinstance(node, syntax.Name)]
        also_used += [node.function for node in syntax.walk(dropped) if isinstance(node, syntax.Call)]
        object.__setattr__(spec, "__pydantic_private__", {"_meaning": _evaluate(spec, overrides, also_used)})
    return spec


def read_back(spec: Spec) -> Spec:
    return loads(dumps(spec), name="<python>")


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


def _evaluate(spec: Spec, overrides: Mapping[str, "Data | None"], also_used: Iterable[str]) -> Meaning:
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
