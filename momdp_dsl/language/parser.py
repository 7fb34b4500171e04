"""Text to nodes, through the grammar in grammars/momdp.lark."""

import unicodedata
from contextlib import suppress
from functools import cache
from importlib.resources import files
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from lark import Lark, UnexpectedToken

from momdp_dsl.base import limits
from momdp_dsl.language import slips
from momdp_dsl.language.assembly import assemble
from momdp_dsl.language.diagnostics import Source, Span, past_limit
from momdp_dsl.language.nodes import NodeBuilder
from momdp_dsl.language.rows import PlainRows
from momdp_dsl.language.spec import Spec
from momdp_dsl.language.syntax import Expression
from momdp_dsl.language.tokens import EOF, NAME, Lexer, RowReader


def grammar() -> str:
    return (files("momdp_dsl.grammars") / "momdp.lark").read_text(encoding="utf-8")


@cache
def _parser() -> tuple[Lark, Lexer]:
    # Lark's tables take longer to build than most specs to solve. They are kept beside this module's bytecode,
    # which whoever can write there controls anyway. Lark builds them anew if the file is stale or cannot be written.
    tables = Path(cache_from_source(__file__)).with_suffix(".tables")
    with suppress(OSError):
        tables.parent.mkdir(exist_ok=True)
    starts = ["spec", "lone_expression"]
    lark = Lark(grammar(), parser="lalr", lexer="basic", start=starts, transformer=NodeBuilder(), cache=str(tables))
    return lark, Lexer(lark.terminals)


def _whole(text: str, name: str) -> Span:
    """The text with one kind of line end and one spelling of each accent."""
    if len(text) > limits.FILE_SIZE.value * 10**6:
        raise past_limit(Span(Source(name, text[:80]), 0, 1), limits.FILE_SIZE, "the spec")
    text = unicodedata.normalize("NFC", text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    return Span(Source(name, text), 0, len(text))


def _parse(whole: Span, start: str, read_row: RowReader | None = None) -> Any:
    lark, lexer = _parser()
    tokens = lexer.tokens(whole, read_row)
    state = lark.parse_interactive(start=start).parser_state
    accepted = state.parse_conf.states
    for index, token in enumerate(tokens):
        if token.type == NAME and token.text in lexer.fixed:
            tokens[index] = token = token._replace(type=lexer.word_type(tokens, index, accepted[state.position]))
        before = state.position
        try:
            result = state.feed_token(token, token.type == EOF)  # type: ignore[arg-type]
        except UnexpectedToken:
            texts = {name: text for text, name in lexer.fixed.items()}
            expected = {texts.get(name, name) for name in accepted[before] if name.isupper()}
            raise slips.unexpected(tokens, index, expected) from None
    return result


def parse_spec(text: str, name: str) -> Spec:
    """The declarations, not yet checked."""
    whole = _whole(text, name)
    rows = PlainRows(whole.source, lambda span: _parse(span, "lone_expression"))
    return assemble(_parse(whole, "spec", rows.read), Span(whole.source, 0, 0))


def parse_expression(text: str, name: str) -> Expression:
    expression: Expression = _parse(_whole(text.strip(), name), "lone_expression")
    return expression
