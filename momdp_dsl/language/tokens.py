"""Cutting text into the grammar's terminals, and deciding which line ends end a declaration or statement."""

import re
from collections.abc import Callable, Container, Iterable

from lark.lexer import TerminalDef

from momdp_dsl.base import limits
from momdp_dsl.language import slips
from momdp_dsl.language.diagnostics import Source, Span, Token, error, past_limit

END, EOF, NAME, PLAIN_ROW = "_END", "$END", "NAME", "PLAIN_ROW"

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_ONLY_AFTER_A_NAME = {",", "=", "+=", "-=", "~"}
_PATTERNS = ("COMMENT", END, "PRIMED", NAME, "NUMBER", "STRING")  # in the order in which they are tried


RowReader = Callable[[int], Token | None]


class Lexer:
    def __init__(self, terminals: Iterable[TerminalDef]) -> None:
        patterns = {terminal.name: terminal.pattern for terminal in terminals}
        self.fixed = {pattern.value: name for name, pattern in patterns.items() if pattern.type == "str"}
        symbols = sorted((text for text in self.fixed if not text.isalpha()), key=len, reverse=True)
        choices = [f"(?P<{name}>{patterns[name].to_regexp()})" for name in _PATTERNS]
        choices += [f"(?P<symbol>{'|'.join(map(re.escape, symbols))})", r"(?P<eof>\Z)", "(?P<stray>.)"]
        self.next_token = re.compile(f"(?:{patterns['SPACE'].to_regexp()})?(?:{'|'.join(choices)})").match

    def tokens(self, whole: Span, read_row: RowReader | None = None) -> list[Token]:
        """The tokens, ending in EOF. Every word is a NAME as yet."""
        source, position = whole.source, whole.start
        tokens: list[Token] = []
        unclosed: list[Token] = []
        deepest = limits.NESTING.value
        while True:
            if read_row and not unclosed and _begins_declaration(tokens) and (row := read_row(position)):
                tokens.append(row)
                position = row.span.end
            match = self.next_token(source.text, position, whole.end)
            assert match
            kind = str(match.lastgroup)
            start, position = match.span(kind)
            text, span = match[kind], Span(source, start, position)
            if kind == "eof":
                break
            if kind == END:
                in_brackets = text == "\n" and unclosed and unclosed[-1].text != "{"
                if tokens and tokens[-1].type != END and not in_brackets:
                    tokens.append(Token(END, text, span))
            elif kind == "symbol":
                tokens.append(Token(self.fixed[text], text, span))
                _match_bracket(tokens[-1], unclosed)
                if len(unclosed) > deepest:
                    raise past_limit(span, limits.NESTING, "this bracket")
            elif kind == "stray":
                raise slips.stray_character(span)
            elif kind != "COMMENT":
                if kind in (NAME, "PRIMED") and not text.isascii():
                    _check_word(text.rstrip("'"), source, start)
                tokens.append(Token(kind, text, span))
        if unclosed:
            raise _never_closed(unclosed[-1])
        last = tokens[-1].span if tokens else whole
        at = last.start if not tokens or tokens[-1].type == END else last.end
        return _join_lines([*tokens, Token(EOF, "", Span(source, at, at))])

    def word_type(self, tokens: list[Token], index: int, accepted: Container[str]) -> str:
        """A word is a keyword only where the grammar takes that keyword, and what follows does not show a name."""
        text = tokens[index].text
        keyword = self.fixed.get(text)
        if keyword is None or keyword not in accepted:
            return NAME
        if NAME not in accepted:
            return keyword
        following = tokens[index + 1]
        if text == "reward" and following.text == "[":
            following = tokens[_closing(tokens, index + 1) + 1]
        is_state = text in ("when", "not") and (following.type in (END, EOF) or following.text == "|")
        return NAME if is_state or following.text in _ONLY_AFTER_A_NAME else keyword


def _begins_declaration(tokens: list[Token]) -> bool:
    return len(tokens) > 1 and tokens[-1].type == END and tokens[-2].text not in (",", "|", "->")


def _check_word(text: str, source: Source, start: int) -> None:
    if not text.isidentifier():
        bad = next(at for at, char in enumerate(text) if not (("_" if at else "") + char).isidentifier())
        raise slips.stray_character(Span(source, start + bad, start + bad + 1))


def _match_bracket(token: Token, unclosed: list[Token]) -> None:
    if token.text in _CLOSERS:
        unclosed.append(token)
    elif token.text in (")", "]", "}"):
        if not unclosed:
            raise error(
                token.span, f"this `{token.text}` closes nothing", "remove it, or add the bracket that opens it"
            )
        if _CLOSERS[unclosed[-1].text] != token.text:
            raise _never_closed(unclosed[-1])
        unclosed.pop()


def _never_closed(opener: Token) -> Exception:
    return error(opener.span, f"this `{opener.text}` is never closed", f"add the missing `{_CLOSERS[opener.text]}`")


def _closing(tokens: list[Token], index: int) -> int:
    depth = 1
    while depth:
        index += 1
        depth += (tokens[index].text == "[") - (tokens[index].text == "]")
    return index


def _join_lines(tokens: list[Token]) -> list[Token]:
    """Drop the line ends across which a declaration or statement continues."""
    kept = []
    depth = 0
    for index, token in enumerate(tokens):
        depth += (token.text == "{") - (token.text == "}")
        if token.text != "\n" or not _continues(tokens[index - 1], tokens[index + 1 : index + 5], depth):
            kept.append(token)
    return kept


def _continues(before: Token, after: list[Token], depth: int) -> bool:
    texts = [token.text for token in after] + [""] * 3
    if before.text == ",":
        # After a list's trailing comma comes a row, or a keyword with its first operand.
        starts_row = texts[1] == "," and texts[3] == "->"
        starts_other = texts[0] in slips.DECLARATION_WORDS and texts[1] not in (",", "->", "\n", ";", "", "}")
        return not (starts_row or starts_other)
    if before.text in ("|", "->") or texts[0] == "|":
        return True
    return texts[1] != "," and (texts[0] == "else" or (depth == 0 and texts[0] in ("when", "reward")))
