"""A Spec as text that reads back as an equal Spec."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from momdp_dsl.language import syntax
from momdp_dsl.language.headroom import headroom
from momdp_dsl.language.meaning import Data
from momdp_dsl.language.operators import LARGEST_WHOLE
from momdp_dsl.language.spec import Domain, Outcome, Spec, Table, Variable
from momdp_dsl.language.syntax import Block, Expression

_WIDTH = 100
_CONDITIONAL, _OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGNED, _POWER, _ATOM = range(10)
_LEVELS = {"+": _SUM, "-": _SUM, "**": _POWER} | dict.fromkeys(("*", "/", "//", "%"), _PRODUCT)
_WHOLE_NUMBER = re.compile("0|[1-9][0-9]*")


def dumps(spec: Spec) -> str:
    """Comments and layout are not kept. Overrides are written in."""
    with headroom():
        sections = [
            _settings(spec),
            (f"const {constant.name} = {_wrapped(constant.value)}" for constant in spec.constants),
            (f"def {item.name}({', '.join(item.parameters)}) = {show(item.value)}" for item in spec.definitions),
            *(_table(spec.table) if spec.table else ()),
            *_program(spec),
            (f"utility {utility.name} = {show(utility.value)}" for utility in spec.utilities),
            _expectations(spec),
        ]
        return "\n\n".join(filter(None, map("\n".join, sections))) + "\n"


def _settings(spec: Spec) -> Iterator[str]:
    for sense, objectives in groupby(spec.objectives, lambda objective: objective.sense):
        yield f"{sense} {', '.join(objective.name for objective in objectives)}"
    for keyword, value in (("discount", spec.discount), ("horizon", spec.horizon), ("reference", spec.reference)):
        if value is not None:
            yield f"{keyword} {show(value)}"


def _expectations(spec: Spec) -> Iterator[str]:
    for line in spec.expectations:
        subject = f"utility {line.utility} =" if line.kind == "utility" else line.kind
        yield f"expect {subject} {_wrapped(line.value)}" + (f" within {show(line.within)}" if line.within else "")


def _filled(items: Iterable[str], indent: str = "  ") -> str:
    """The items with commas between them, in lines of moderate length."""
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) > _WIDTH:
            lines.append("")
        lines[-1] += f"{item}, "
    return f"\n{indent}".join(line.rstrip() for line in lines).removesuffix(",")


def _wrapped(node: Expression) -> str:
    text = show(node)
    if len(text) > _WIDTH and isinstance(node, syntax.Literal) and isinstance(node.value, tuple):
        return f"[\n  {_filled(map(show_data, node.value))},\n]"
    return text


def _table(table: Table) -> list[list[str]]:
    lists = (("states", table.states), ("actions", table.actions))
    head = [f"{keyword} {_filled(map(show_label, labels))}" for keyword, labels in lists if labels]
    if table.start:
        head.append(f"start {_outcomes(table.start)}")
    if table.terminal:
        head.append(f"terminal {_filled(map(show_label, table.terminal))}")
    return [
        head,
        [show_row(show_label(row.state), show_label(row.action), _outcomes(row.outcomes)) for row in table.rows],
    ]


def _outcomes(outcomes: Sequence[Outcome]) -> str:
    def shown(node: Expression | None) -> str | None:
        return None if node is None else show(node)

    return show_outcomes([(shown(each.probability), show_label(each.target), shown(each.reward)) for each in outcomes])


def show_row(state: str, action: str, outcomes: str) -> str:
    return f"{state}, {action} -> {outcomes}"


def show_outcomes(outcomes: Sequence[tuple[str | None, str, str | None]]) -> str:
    """From the texts of each one's probability, target and reward."""
    rest = "_: " if len(outcomes) > 1 else ""
    texts = [
        f"{f'{chance}: ' if chance else rest}{target}{f' reward {reward}' if reward else ''}"
        for chance, target, reward in outcomes
    ]
    return ("\n  | " if sum(map(len, texts)) > _WIDTH else " | ").join(texts)


def show_label(label: str) -> str:
    stem = label.rstrip("'")
    is_bare = (stem.isidentifier() and label != "not") or _WHOLE_NUMBER.fullmatch(stem)
    return label if is_bare else show_data(label)


def _variable(variable: Variable) -> str:
    length = f"[{show(variable.length)}]" if variable.length else ""
    return f"var {variable.name}{length}: {_domain(variable.domain)} = {show(variable.initial)}"


def _program(spec: Spec) -> Iterator[list[str]]:
    yield [*map(_variable, spec.variables), *(f"terminal when {show(condition)}" for condition in spec.terminal)]
    if spec.start:
        yield [f"start {_block(spec.start)}"]
    for rule in spec.rules:
        yield [f"rule {rule.name}({', '.join(rule.parameters)}) {_block(rule.body)}"]
    for action in spec.actions:
        parameters = ", ".join(f"{name}: {_domain(domain)}" for name, domain in action.parameters)
        guard = f" when {show(action.guard)}" if action.guard else ""
        yield [f"action {show_label(action.name)}{parameters and f'({parameters})'}{guard} {_block(action.body)}"]
    if spec.final:
        yield [f"finally {_block(spec.final)}"]


def _domain(domain: Domain) -> str:
    if isinstance(domain, tuple):
        return "{" + ", ".join(domain) + "}"
    return _over(domain) if isinstance(domain, syntax.Range) else domain


def _braced(lines: list[str]) -> str:
    if len(lines) == 1 and "{" not in lines[0]:
        return f"{{ {lines[0]} }}"
    return "{" + "".join(f"\n{line}" for line in lines).replace("\n", "\n  ") + ("\n}" if lines else "}")


def _block(block: Block) -> str:
    return _braced([_statement(statement) for statement in block])


def _statement(statement: syntax.Statement) -> str:
    match statement:
        case syntax.Assign():
            index = f"[{show(statement.index)}]" if statement.index else ""
            return f"{statement.target}{index} {statement.operator} {show(statement.value)}"
        case syntax.Let():
            return f"let {statement.name} {statement.operator} {show(statement.value)}"
        case syntax.Reward():
            return f"reward {show(statement.vector)}"
        case syntax.If():
            cases = " else ".join(f"if {show(test)} {_block(body)}" for test, body in statement.cases)
            return cases + _otherwise(statement.otherwise)
        case syntax.Chance(arms=((syntax.Node() as probability, body), (None, otherwise))):
            return f"chance {show(probability)} {_block(body)}{_otherwise(otherwise)}"
        case syntax.Chance():
            return "chance " + _braced([f"{show(p) if p else '_'}: {_block(body)}" for p, body in statement.arms])
        case syntax.For():
            return f"for {statement.variable} in {_over(statement.over)} {_block(statement.body)}"
        case syntax.Assert():
            return f"assert {show(statement.condition)}"
        case syntax.Call():
            return show(statement)
        case syntax.End():
            return "end"


def _otherwise(block: Block) -> str:
    return f" else {_block(block)}" if block else ""


def _over(over: syntax.Range | Expression) -> str:
    return f"{show(over.low, _SUM)}..{show(over.high, _SUM)}" if isinstance(over, syntax.Range) else show(over, _OR)


def show_data(value: Data) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    if isinstance(value, tuple):
        is_vector = len(value) > 1 and not any(isinstance(item, tuple | str) for item in value)
        return ("({})" if is_vector else "[{}]").format(", ".join(map(show_data, value)))
    return str(int(value)) if abs(value) <= LARGEST_WHOLE and value == int(value) else repr(value)


def show(node: Expression, least: int = _CONDITIONAL) -> str:
    """The expression, in parentheses if it binds more loosely than `least`."""
    text, level = _shown(node)
    return text if level >= least else f"({text})"


def _shown(node: Expression) -> tuple[str, int]:
    match node:
        case syntax.Literal():
            text = show_data(node.value)
            return text, _SIGNED if text[0] == "-" else _ATOM
        case syntax.Name():
            return node.name, _ATOM
        case syntax.ListOf():
            return ("({})" if len(node.items) > 1 else "[{}]").format(", ".join(map(show, node.items))), _ATOM
        case syntax.Comprehension():
            condition = f" if {show(node.condition, _OR)}" if node.condition else ""
            return f"[{show(node.element)} for {node.variable} in {_over(node.over)}{condition}]", _ATOM
        case syntax.Unary(operator="not"):
            return f"not {show(node.operand, _NOT)}", _NOT
        case syntax.Unary():
            return node.operator + show(node.operand, _SIGNED), _SIGNED
        case syntax.Arithmetic():
            return _arithmetic(node)
        case syntax.Comparison():
            links = "".join(f" {sign} {show(operand, _SUM)}" for sign, operand in node.links)
            return show(node.first, _SUM) + links, _COMPARISON
        case syntax.Logic():
            level = _OR if node.operator == "or" else _AND
            return f" {node.operator} ".join(show(operand, level + 1) for operand in node.operands), level
        case syntax.Conditional():
            choices = "".join(f"{show(then, _OR)} if {show(test, _OR)} else " for test, then in node.choices)
            return choices + show(node.otherwise, _OR), _CONDITIONAL
        case syntax.Index():
            return f"{show(node.sequence, _ATOM)}[{show(node.index)}]", _ATOM
        case syntax.Call(arguments=(syntax.Comprehension() as only,)):
            return f"{node.function}({show(only)[1:-1]})", _ATOM
        case syntax.Call():
            return f"{node.function}({', '.join(map(show, node.arguments))})", _ATOM


def _arithmetic(node: syntax.Arithmetic) -> tuple[str, int]:
    level = _LEVELS[node.steps[0][0]]
    text = show(node.first, level + 1)
    for count, (sign, operand) in enumerate(node.steps):
        # Only a chain that was built in Python can mix levels.
        if count and (_LEVELS[sign] > level or sign == "**"):
            text = f"({text})"
        level = _LEVELS[sign]
        text += f" {sign} {show(operand, _SIGNED if sign == '**' else level + 1)}"
    return text, level
