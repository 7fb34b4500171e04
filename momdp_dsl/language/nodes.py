"""What each rule of the grammar builds. Lark calls the method of a rule's name with the rule's children."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from lark import Transformer

from momdp_dsl.language import spec, syntax
from momdp_dsl.language.diagnostics import Span, Token, Word, error, word
from momdp_dsl.language.slips import capitalised
from momdp_dsl.language.syntax import Block, Expression, Literal, Node

Children = list[Any]
_BOOLS = {"true": True, "True": True, "false": False, "False": False}
_ESCAPE = re.compile(r"""\\(["'\\])""")


class Declaration(NamedTuple):
    field: str  # of Spec, or of Table after "table."
    content: Any
    span: Span


def _word(token: Token) -> Word:
    return word(token.text, token.span)


def _span(children: Children) -> Span:
    span: Span = children[0].span.to(children[-1].span)
    return span


def _nodes(children: Children) -> tuple[Any, ...]:
    return tuple(child for child in children if isinstance(child, Node))


def _block(body: Block | syntax.Statement) -> Block:
    return body if isinstance(body, tuple) else (body,)


def _unquoted(token: Token) -> str:
    return _ESCAPE.sub(r"\1", token.text[1:-1])


def _chances(written: Sequence[Expression]) -> list[Expression | None]:
    """The probabilities with None for a last `_`."""
    chances = [None if isinstance(chance, syntax.Name) and chance.name == "_" else chance for chance in written]
    for chance, node in zip(chances[:-1], written, strict=False):
        if chance is None:
            raise error(node.span, "`_` takes the probability that is left, so it comes last", "move it to the end")
    return chances


def _outcomes(written: Sequence[tuple[Any, Word, Expression | None]]) -> tuple[spec.Outcome, ...]:
    for chance, target, _ in written:
        if chance is None and len(written) > 1:
            fix = f"write `0.5: {target}`, or `_: {target}` last for what is left"
            raise error(target.span, "each of several outcomes needs a probability", fix)
    return tuple(
        spec.Outcome.at((node or target).span.to(target.span), target=target, probability=chance, reward=reward)
        for chance, (node, target, reward) in zip(_chances([item[0] for item in written]), written, strict=True)
    )


def _declare(field: str, node: Node) -> Declaration:
    return Declaration(field, (node,), node.span)


class NodeBuilder(Transformer[Any, Any]):
    def spec(self, children: Children) -> list[Declaration]:
        return [
            Declaration("table.rows", child.rows, child.rows[0].span) if isinstance(child, Token) else child
            for child in children
        ]

    def lone_expression(self, children: Children) -> Any:
        return children[0]

    # Both forms

    def objectives(self, children: Children) -> Declaration:
        sense, *names = children
        objectives = tuple(spec.Objective.at(name.span, name=_word(name), sense=sense) for name in names)
        return Declaration("objectives", objectives, names[0].span)

    def sense(self, children: Children) -> str:
        return str(children[0].text.replace("ise", "ize"))

    def discount(self, children: Children) -> Declaration:
        return Declaration(children[0].text, children[1], children[0].span)

    horizon = reference = discount

    def constant(self, children: Children) -> Declaration:
        name, value = children
        return _declare("constants", spec.Constant.at(name.span, name=_word(name), value=value))

    def definition(self, children: Children) -> Declaration:
        name, parameters, value = children
        return _declare(
            "definitions", spec.Definition.at(name.span, name=_word(name), parameters=parameters, value=value)
        )

    def parameter_names(self, children: Children) -> tuple[Word, ...]:
        return tuple(map(_word, children))

    members = parameter_names

    def utility(self, children: Children) -> Declaration:
        name, value = children
        return _declare("utilities", spec.Utility.at(name.span, name=_word(name), value=value))

    def expectation(self, children: Children) -> Declaration:
        (kind, *rest), value, within = children
        utility = _word(rest[0]) if rest else None
        line = spec.Expectation.at(kind.span, kind=kind.text, utility=utility, value=value, within=within)
        return _declare("expectations", line)

    def expected(self, children: Children) -> tuple[Any, ...]:
        return tuple(children)

    labels = parameters = block = outcome = arm = expected

    # Table form

    def states(self, children: Children) -> Declaration:
        return Declaration(f"table.{children[0].text}", children[1], children[0].span)

    actions = terminal_states = states

    def start_states(self, children: Children) -> Declaration:
        return Declaration("table.start", _outcomes(children[1::2]), children[0].span)

    def start_state(self, children: Children) -> tuple[Any, ...]:
        return (*children, None)

    def row(self, children: Children) -> Declaration:
        state, action, *outcomes = children
        row = spec.Row.at(state.span.to(action.span), state=state, action=action, outcomes=_outcomes(outcomes))
        return _declare("table.rows", row)

    def label(self, children: Children) -> Word:
        (token,) = children
        if token.type == "STRING":
            return word(_unquoted(token), token.span)
        if token.type != "NUMBER":
            return _word(token)
        if not token.text.isdigit():
            fix = "after a probability write `:` and the state; put any other name in quotes"
            raise error(token.span, f"`{token.text}` cannot name a state or an action", fix)
        return word(token.text.lstrip("0") or "0", token.span)

    # Program form

    def variable(self, children: Children) -> Declaration:
        name, length, domain, initial = children
        variable = spec.Variable.at(name.span, name=_word(name), length=length, domain=domain, initial=initial)
        return _declare("variables", variable)

    def named_domain(self, children: Children) -> str:
        (name,) = children
        if name.text != "bool":
            unknown = error(name.span, f"`{name.text}` is not a domain", "write `lo..hi`, `bool` or `{one, other}`")
            raise capitalised(name.text, name.span) or unknown
        return "bool"

    def action(self, children: Children) -> Declaration:
        name, parameters, guard, body = children
        return _declare("actions", spec.Action.at(name.span, name=name, parameters=parameters, guard=guard, body=body))

    def parameter(self, children: Children) -> tuple[Word, Any]:
        return _word(children[0]), children[1]

    def rule(self, children: Children) -> Declaration:
        name, parameters, body = children
        return _declare("rules", spec.Rule.at(name.span, name=_word(name), parameters=parameters, body=body))

    def start_block(self, children: Children) -> Declaration:
        return Declaration("start", children[1], children[0].span)

    def finally_block(self, children: Children) -> Declaration:
        return Declaration("final", children[1], children[0].span)

    def terminal_when(self, children: Children) -> Declaration:
        return Declaration("terminal", (children[2],), _span(children[:2]))

    # Statements

    def assignment(self, children: Children) -> syntax.Assign:
        name, index, operator, value = children
        return syntax.Assign.at(_span(children), target=_word(name), index=index, operator=operator, value=value)

    def assigner(self, children: Children) -> str:
        return " ".join(token.text for token in children)

    comparator = assigner

    def let(self, children: Children) -> syntax.Let:
        _, name, operator, value = children
        return syntax.Let.at(_span(children), name=_word(name), operator=operator.text, value=value)

    def reward(self, children: Children) -> syntax.Reward:
        return syntax.Reward.at(_span(children), vector=children[1])

    def if_statement(self, children: Children) -> syntax.If:
        parts = [child for child in children if not isinstance(child, Token)]
        otherwise = _block(parts.pop()) if len(parts) % 2 else ()
        cases = tuple(zip(parts[::2], parts[1::2], strict=True))
        return syntax.If.at(_span(children[:2]), cases=cases, otherwise=otherwise)

    def coin(self, children: Children) -> syntax.Chance:
        otherwise = _block(children[4]) if len(children) > 3 else ()
        return syntax.Chance.at(children[0].span, arms=((children[1], children[2]), (None, otherwise)))

    def chance(self, children: Children) -> syntax.Chance:
        arms = [child for child in children if not isinstance(child, Token)]
        chances = _chances([chance for chance, _ in arms])
        bodies = [_block(body) for _, body in arms]
        return syntax.Chance.at(children[0].span, arms=tuple(zip(chances, bodies, strict=True)))

    def for_statement(self, children: Children) -> syntax.For:
        _, name, _, over, body = children
        return syntax.For.at(_span(children[:4]), variable=_word(name), over=over, body=body)

    def end(self, children: Children) -> syntax.End:
        return syntax.End.at(children[0].span)

    def assertion(self, children: Children) -> syntax.Assert:
        return syntax.Assert.at(_span(children), condition=children[1])

    # Expressions

    def expression(self, children: Children) -> syntax.Conditional:
        choices = tuple(zip(children[1::2], children[:-1:2], strict=True))
        return syntax.Conditional.at(_span(children), choices=choices, otherwise=children[-1])

    def disjunction(self, children: Children) -> syntax.Logic:
        return syntax.Logic.at(_span(children), operator="or", operands=tuple(children))

    def conjunction(self, children: Children) -> syntax.Logic:
        return syntax.Logic.at(_span(children), operator="and", operands=tuple(children))

    def signed(self, children: Children) -> Expression:
        sign, operand = children
        if sign.text == "-" and isinstance(operand, Literal) and isinstance(operand.value, float):
            return Literal.at(_span(children), value=0.0 - operand.value)
        return syntax.Unary.at(_span(children), operator=sign.text, operand=operand)

    negation = signed

    def comparison(self, children: Children) -> syntax.Comparison:
        links = tuple(zip(children[1::2], children[2::2], strict=True))
        return syntax.Comparison.at(_span(children), first=children[0], links=links)

    def sum(self, children: Children) -> syntax.Arithmetic:
        steps = tuple(zip((sign.text for sign in children[1::2]), children[2::2], strict=True))
        return syntax.Arithmetic.at(_span(children), first=children[0], steps=steps)

    product = power = sum

    def number(self, children: Children) -> Literal:
        (token,) = children
        value = float(token.text)
        if math.isinf(value):
            raise error(token.span, "this number overflows a 64-bit float", "keep numbers below 1.8e308")
        return Literal.at(token.span, value=value)

    def string(self, children: Children) -> Literal:
        return Literal.at(children[0].span, value=_unquoted(children[0]))

    def name(self, children: Children) -> Expression:
        (token,) = children
        if token.text in _BOOLS:
            return Literal.at(token.span, value=_BOOLS[token.text])
        return syntax.Name.at(token.span, name=token.text)

    def index(self, children: Children) -> syntax.Index:
        return syntax.Index.at(_span(children), sequence=children[0], index=children[2])

    def parenthesised(self, children: Children) -> Any:
        inner = children[1]
        return inner.at(_span(children), **inner.__dict__)

    def list_of(self, children: Children) -> Expression:
        items = _nodes(children)
        if all(isinstance(item, Literal) for item in items):
            return Literal.at(_span(children), value=tuple(item.value for item in items))
        return syntax.ListOf.at(_span(children), items=items)

    def call(self, children: Children) -> syntax.Call:
        return syntax.Call.at(_span(children), function=_word(children[0]), arguments=_nodes(children))

    def comprehension(self, children: Children) -> syntax.Comprehension:
        element, name, over, condition = children
        span = element.span.to((condition or over).span)
        return syntax.Comprehension.at(span, element=element, variable=_word(name), over=over, condition=condition)

    def range(self, children: Children) -> syntax.Range:
        return syntax.Range.at(_span(children), low=children[0], high=children[1])
