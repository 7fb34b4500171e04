"""Resolving every name, in code that runs and code that does not, and checking what each place may do."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from momdp_dsl.base import limits
from momdp_dsl.base.text import counted, nearest
from momdp_dsl.language import slips, syntax
from momdp_dsl.language.diagnostics import Diagnostic, Span, error, past_limit, warning, where
from momdp_dsl.language.evaluator import AGGREGATES, SEARCHES
from momdp_dsl.language.operators import FUNCTIONS
from momdp_dsl.language.spec import Constant, Definition, Domain, Objective, Rule, Spec, Variable
from momdp_dsl.language.syntax import Block, Node

DISTRIBUTIONS = {
    "bernoulli": ("p",),
    "uniform": ("lo", "hi"),
    "binomial": ("n", "p"),
    "poisson": ("rate", "max"),
    "categorical": ("probabilities",),
}
_BUILT_IN: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(FUNCTIONS, ("x",)),
    **dict.fromkeys([*AGGREGATES, *SEARCHES, "len"], ("list",)),
    "clamp": ("x", "low", "high"),
}

# What code can do, worded to follow "cannot".
READ_STATE, READ_NOW, ASSIGN, REWARD, END = (
    "read a variable",
    "read `now`",
    "assign a variable",
    "give a reward",
    "`end`",
)
_FORBIDDEN = {
    "a constant expression": ((READ_STATE, READ_NOW), "use only constants here"),
    "a utility": ((READ_STATE, READ_NOW), "use only objectives and constants here"),
    "`terminal when`": ((READ_NOW,), "use `horizon`, or `end` in an action"),
    "`start`": ((REWARD, END), "move it into an action; `terminal when` can end an episode at its start"),
    "`finally`": ((ASSIGN, END), "the episode is over by then: only give rewards here"),
}
Locals = frozenset[str]


@dataclass
class _Uses:
    """What one piece of code does, and which declared names it uses, each with the first place."""

    effects: dict[str, Span] = field(default_factory=dict)
    names: dict[str, Span] = field(default_factory=dict)


class Names:
    """After construction, `order` lists the constants and settings so that each follows those that it needs."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.kinds: dict[str, str] = {"discount": "constant"}
        self.spans: dict[str, Span] = {}
        self.members: dict[str, tuple[str, ...]] = {}
        self.parameters = {definition.name: definition.parameters for definition in spec.definitions}
        self.parameters |= {rule.name: rule.parameters for rule in spec.rules}
        self.declared: dict[str, _Uses] = {}
        self.places: list[tuple[str, _Uses]] = []
        self.uses = _Uses()
        self.levels_left = limits.NESTING.value
        self._declare_all()
        self._resolve_all()
        self.order = self._ordered()
        for place, uses in self.places:
            self._check_place(place, uses)

    def check_utility(self, value: syntax.Expression) -> None:
        self._place("a utility", value, names=frozenset(objective.name for objective in self.spec.objectives))
        self._check_place(*self.places.pop())

    def check_constant(self, value: syntax.Expression) -> None:
        self._place("a constant expression", value)
        self._check_place(*self.places.pop())

    def warnings(self, also_used: Iterable[str]) -> Iterator[Diagnostic]:
        used = {name for uses in (*self.declared.values(), *(uses for _, uses in self.places)) for name in uses.names}
        used.update(also_used)
        for name, span in self.spans.items():
            kind = self.kinds[name]
            if name not in used and kind in ("constant", "def", "rule"):
                yield warning(span, f"the {kind} `{name}` is never used", "use it or remove it")
            elif name not in used and kind == "variable":
                fix = "use it or remove it; policies can still see it, so it can change the front"
                yield warning(span, f"the variable `{name}` is never read", fix)

    # Declaring

    def _declare_all(self) -> None:
        spec = self.spec
        groups: dict[str, Iterable[Objective | Constant | Definition | Variable | Rule]] = {
            "objective": spec.objectives,
            "constant": spec.constants,
            "def": spec.definitions,
            "variable": spec.variables,
            "rule": spec.rules,
        }
        names = [(item.name, kind) for kind, items in groups.items() for item in items]
        domains = [variable.domain for variable in spec.variables]
        domains += [domain for action in spec.actions for _, domain in action.parameters]
        for members in dict.fromkeys(domain for domain in domains if isinstance(domain, tuple)):
            names += [(member, "member") for member in members]
            self.members |= dict.fromkeys(members, members)
        for name, kind in sorted(names, key=lambda pair: where(pair[0]).start):
            self._check_free(name, frozenset())
            if kind == "def" and (name in _BUILT_IN or name in DISTRIBUTIONS):
                raise error(where(name), f"`{name}` is a built-in function", "choose another name")
            if kind == "rule" and name == "reward":
                raise slips.keyword_as_name(name, where(name))
            self.kinds[name], self.spans[name] = kind, where(name)
        if spec.horizon is not None:
            self.kinds |= {"horizon": "constant", "now": "clock"}
        distinct((action.name for action in spec.actions), "action")
        distinct((utility.name for utility in spec.utilities), "utility")

    def _check_free(self, name: str, names: Locals, may_hide: bool = False) -> None:
        if name in slips.RESERVED:
            raise slips.keyword_as_name(name, where(name))
        if name in names:
            raise error(where(name), f"duplicate name: `{name}` is already a local here", "choose another name")
        if name in self.spans and not may_hide:
            kind = self.kinds[name]
            cause = f"duplicate name: `{name}` is already the {kind} on line {self.spans[name].line}"
            shared = "; domains can share members only by repeating the whole list" if kind == "member" else ""
            raise error(where(name), cause, f"choose another name{shared}")

    def _with(self, names: Locals, new: Iterable[str], may_hide: bool = False) -> Locals:
        for name in new:
            self._check_free(name, names, may_hide)
            names |= {name}
        return names

    # Resolving

    def _resolve_all(self) -> None:
        spec, none = self.spec, frozenset[str]()
        settings = {"discount": spec.discount, "horizon": spec.horizon}
        for name, value in (*settings.items(), *((constant.name, constant.value) for constant in spec.constants)):
            self.declared[name] = self._place("a constant expression", value)
        for definition in spec.definitions:
            self.declared[definition.name] = self.uses = _Uses()
            self._expression(definition.value, self._with(none, definition.parameters, may_hide=True))
        for rule in spec.rules:
            self.declared[rule.name] = self.uses = _Uses()
            self._block(rule.body, self._with(none, rule.parameters))
        self._place("a constant expression", *_constant_expressions(spec))
        self._place("`terminal when`", *spec.terminal)
        for utility in spec.utilities:
            self._place("a utility", utility.value, names=frozenset(item.name for item in spec.objectives))
        for place, body in (("`start`", spec.start), ("`finally`", spec.final)):
            self._place(place)
            self._block(body, none)
        for action in spec.actions:
            parameters = self._with(none, (name for name, _ in action.parameters))
            self._place("an action", action.guard, names=parameters)
            self._block(action.body, parameters)

    def _place(self, place: str, *expressions: object, names: Locals = frozenset()) -> _Uses:
        self.uses = _Uses()
        self.places.append((place, self.uses))
        self._expression(expressions, names)
        return self.uses

    def _descend(self, node: Node) -> None:
        self.levels_left -= 1
        if self.levels_left < 0:
            raise past_limit(node.span, limits.NESTING, "this")

    def _expression(self, node: object, names: Locals) -> None:
        if isinstance(node, tuple):
            for item in node:
                self._expression(item, names)
        elif isinstance(node, syntax.Name):
            self._read(node.name, node.span, names)
        elif isinstance(node, Node) and not isinstance(node, syntax.Literal):
            self._descend(node)
            if isinstance(node, syntax.Comprehension):
                self._expression(node.over, names)
                self._expression((node.element, node.condition), self._with(names, [node.variable]))
            else:
                if isinstance(node, syntax.Call):
                    self._function(node)
                self._expression(tuple(node.__dict__.values()), names)
            self.levels_left += 1

    def _read(self, name: str, span: Span, names: Locals) -> None:
        if name in names:
            return
        kind = self._kind(name, span, names)
        if kind == "objective":
            fix = "keep a running total in a variable; in a utility, pass the objective to the def"
            raise error(span, f"the objective `{name}` cannot be read here", fix)
        if kind == "rule":
            raise error(span, f"`{name}` is a rule, which has no value", "run it as a statement, or make it a `def`")
        if kind == "def" and self.parameters[name]:
            raise error(span, f"`{name}` needs arguments", f"write `{name}({', '.join(self.parameters[name])})`")
        if kind in ("variable", "clock"):
            self.uses.effects.setdefault(READ_STATE if kind == "variable" else READ_NOW, span)
        self.uses.names.setdefault(name, span)

    def _kind(self, name: str, span: Span, names: Locals) -> str:
        if name in self.kinds:
            return self.kinds[name]
        if name in ("now", "horizon"):
            raise error(span, f"`{name}` needs a horizon, and the spec has none", "declare one, such as `horizon 20`")
        if name in slips.RESERVED:
            raise slips.keyword_as_name(name, span)
        fix = nearest(name, [*self.kinds, *names], "declare it with `const`, `var` or `let`")
        raise slips.capitalised(name, span) or error(span, f"unknown name `{name}`", fix)

    def _function(self, call: syntax.Call) -> None:
        name = call.function
        if self.kinds.get(name) == "def":
            self._called(call, self.parameters[name])
        elif name in _BUILT_IN:
            if name not in ("min", "max") or not call.arguments:
                _check_arity(call, _BUILT_IN[name])
        elif name in DISTRIBUTIONS:
            raise error(where(name), f"`{name}` is a distribution", f"draw from it with `~`: `let n ~ {name}(...)`")
        else:
            raise self._not_callable(name, "function", [*_BUILT_IN, *self._all("def")])

    def _called(self, call: syntax.Call, parameters: tuple[str, ...]) -> None:
        _check_arity(call, parameters)
        self.uses.names.setdefault(call.function, where(call.function))

    def _all(self, kind: str) -> list[str]:
        return [name for name, its_kind in self.kinds.items() if its_kind == kind]

    def _not_callable(self, name: str, wanted: str, known: list[str]) -> Exception:
        if name in self.kinds:
            fix = "rules are statements, defs and functions give values, and lists are indexed with `[ ]`"
            return error(where(name), f"the {self.kinds[name]} `{name}` is not a {wanted}", fix)
        if name == "range":
            return error(where(name), "there is no `range`", "write `lo..hi`, which includes both ends")
        fix = nearest(name, known, f"declare it with `{'rule' if wanted == 'rule' else 'def'}`")
        return slips.capitalised(name, where(name)) or error(where(name), f"unknown {wanted} `{name}`", fix)

    def _block(self, block: Block, names: Locals) -> None:
        for statement in block:
            self._descend(statement)
            self._statement(statement, names)
            self.levels_left += 1
            if isinstance(statement, syntax.Let):
                names = self._with(names, [statement.name])

    def _statement(self, statement: syntax.Statement, names: Locals) -> None:
        match statement:
            case syntax.Let() | syntax.Assign():
                if isinstance(statement, syntax.Assign):
                    self._target(statement, names)
                drawn = statement.operator == "~"
                self._expression(_distribution(statement.value).arguments if drawn else statement.value, names)
            case syntax.Reward():
                self.uses.effects.setdefault(REWARD, statement.span)
                self._expression(statement.vector, names)
            case syntax.If() | syntax.Chance():
                for test, body in statement.arms:
                    self._expression(test, names)
                    self._block(body, names)
            case syntax.For():
                self._expression(statement.over, names)
                self._block(statement.body, self._with(names, [statement.variable]))
            case syntax.Call():
                if self.kinds.get(statement.function) != "rule":
                    raise self._not_callable(statement.function, "rule", self._all("rule"))
                self._called(statement, self.parameters[statement.function])
                self._expression(statement.arguments, names)
            case syntax.End():
                self.uses.effects.setdefault(END, statement.span)
            case syntax.Assert():
                self._expression(statement.condition, names)

    def _target(self, statement: syntax.Assign, names: Locals) -> None:
        name, span = statement.target, where(statement.target)
        self._expression(statement.index, names)
        if name in names:
            return
        kind = self._kind(name, span, names)
        if kind == "objective":
            if statement.operator not in ("+=", "-=") or statement.index is not None:
                raise error(span, f"the objective `{name}` can only be added to", f"write `{name} += ...`")
            self.uses.effects.setdefault(REWARD, span)
        elif kind == "variable":
            self.uses.effects.setdefault(ASSIGN, span)
        else:
            raise error(span, f"the {kind} `{name}` cannot be assigned", "assign a `var`, or a local made with `let`")

    # Following uses through constants, defs and rules

    def _ordered(self) -> list[str]:
        needs = {name: [used for used in uses.names if used in self.declared] for name, uses in self.declared.items()}
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError as problem:
            cycle = problem.args[1][::-1]
            cause = f"`{cycle[0]}` depends on itself, in the cycle {' -> '.join(cycle)}"
            fix = "break the cycle; there is no recursion, so repeat with `for`"
            raise error(self.declared[cycle[0]].names[cycle[1]], cause, fix) from None
        for name in order:
            if self.kinds.get(name) in ("def", "rule"):
                self._inherit(self.declared[name])
        return [name for name in order if self.kinds.get(name) == "constant"]

    def _inherit(self, uses: _Uses) -> None:
        for name, span in uses.names.items():
            if self.kinds[name] in ("def", "rule"):
                for effect in self.declared[name].effects:
                    uses.effects.setdefault(effect, span)

    def _check_place(self, place: str, uses: _Uses) -> None:
        direct = set(uses.effects)
        self._inherit(uses)
        effects, fix = _FORBIDDEN.get(place, ((), ""))
        for effect in effects:
            if span := uses.effects.get(effect):
                through = "" if effect in direct else f", as `{span.text}` does"
                raise error(span, f"{place} cannot {effect}{through}", fix)


def distinct(names: Iterable[str], kind: str) -> dict[str, int]:
    """Each name's place among the names, which must differ."""
    places: dict[str, int] = {}
    for name in names:
        if name in places:
            first = where(next(other for other in places if other == name))
            cause = f"duplicate name: the {kind} `{name}` is already declared on line {first.line}"
            raise error(where(name), cause, "rename or remove one of them")
        places[name] = len(places)
    return places


def _constant_expressions(spec: Spec) -> Iterator[Domain | syntax.Expression | None]:
    yield spec.reference
    for expectation in spec.expectations:
        yield from (expectation.value, expectation.within)
    for variable in spec.variables:
        yield from (variable.length, variable.domain, variable.initial)
    for action in spec.actions:
        yield from (domain for _, domain in action.parameters)
    if spec.table is not None:
        for outcomes in (spec.table.start, *(row.outcomes for row in spec.table.rows)):
            for outcome in outcomes:
                yield from (node for node in (outcome.probability, outcome.reward) if type(node) is not syntax.Literal)


def _distribution(node: syntax.Expression) -> syntax.Call:
    known = "write one of: " + ", ".join(_signature(name, takes) for name, takes in DISTRIBUTIONS.items())
    if not isinstance(node, syntax.Call):
        raise error(node.span, "`~` draws from a distribution, and this is none", known)
    if node.function not in DISTRIBUTIONS:
        fix = nearest(node.function, DISTRIBUTIONS, known)
        raise error(where(node.function), f"unknown distribution `{node.function}`", fix)
    _check_arity(node, DISTRIBUTIONS[node.function])
    return node


def _signature(name: str, parameters: tuple[str, ...]) -> str:
    return f"`{name}({', '.join(parameters)})`"


def _check_arity(call: syntax.Call, parameters: tuple[str, ...]) -> None:
    if len(call.arguments) != len(parameters):
        cause = f"`{call.function}` takes {counted(len(parameters), 'argument')}, not {len(call.arguments)}"
        raise error(call.span, cause, slips.comma_fix(call.span, f"write {_signature(call.function, parameters)}"))
