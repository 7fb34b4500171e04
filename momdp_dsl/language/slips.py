"""Telling what the writer meant, when the text is not in the language."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from momdp_dsl.base.text import nearest
from momdp_dsl.language.diagnostics import Source, Span, SpecError, Token, error

RESERVED = frozenset(
    {"and", "or", "not", "in", "if", "else", "for", "let", "chance", "end", "assert"}
    | {"true", "false", "True", "False", "now", "horizon", "discount"}
)
DECLARATION_WORDS = frozenset(
    {"maximize", "maximise", "minimize", "minimise", "discount", "horizon", "const", "def", "reference", "utility"}
    | {"expect", "states", "actions", "start", "terminal", "var", "action", "rule", "finally"}
)
_STATEMENT_WORDS = frozenset({"let", "reward", "if", "chance", "for", "end", "assert"})
_LISTING_WORDS = frozenset({"maximize", "maximise", "minimize", "minimise", "states", "actions"})
KEYWORDS = RESERVED | DECLARATION_WORDS | {"reward", "when", "within", "front", "hypervolume", "bool"}

_SAVE_AS_UTF8 = "save the file as UTF-8"
_DECIMAL_COMMA = re.compile(r"(?<![\w.])[0-9]+,[0-9]+(?![\w.])")
_PLAIN_FORMS = {
    "a typographic minus": dict.fromkeys("\u2212\u2010\u2011\u2012\u2013\u2014", "-"),
    "a typographic quote": dict.fromkeys("\u201c\u201d\u201e\u00ab\u00bb", '"')
    | dict.fromkeys("\u2018\u2019\u2032", "'"),
    "a typographic sign": {"\u00d7": "*", "\u00b7": "*", "\u00f7": "/", "\u2264": "<=", "\u2265": ">=", "\u2260": "!="}
    | {"\u2192": "->", "\u2026": "..", "\u00b2": "** 2", "\u223c": "~"},
}
_OTHER_LANGUAGES = {"&&": "and", "||": "or", "&": "and", "!": "not", "^": "**", "?": "a if condition else b"}
_OTHER_WORDS = {
    "elif": "write `else if`",
    "elseif": "write `else if`",
    "while": "there is no `while`, so that every step finishes: use `for i in lo..hi { ... }`",
    "return": "there is no `return`: use `if`, or `end` to end the episode",
}


def another_encoding(name: str, problem: UnicodeDecodeError) -> SpecError:
    before = problem.object[: problem.start].decode()
    text = before + problem.object[problem.start : problem.start + 80].decode(errors="replace")
    span = Span(Source(name, text.replace("\r", "")), (at := len(before.replace("\r", ""))), at + 1)
    return error(span, "the file is in another encoding than UTF-8", _SAVE_AS_UTF8)


def stray_character(span: Span) -> SpecError:
    char, text = span.text, span.source.text
    if char == "\0":
        return error(span, "the file is in another encoding than UTF-8, probably UTF-16", _SAVE_AS_UTF8)
    if char in "\"'":
        return error(span, "this string is never closed", f"add a plain {char} before the line ends")
    for kind, plain in _PLAIN_FORMS.items():
        if char in plain:
            return error(span, f"`{char}` is {kind}", f"write `{plain[char]}`")
    for sign, ours in _OTHER_LANGUAGES.items():
        if text.startswith(sign, span.start):
            return _foreign(Span(span.source, span.start, span.start + len(sign)), ours)
    name = unicodedata.name(char, f"U+{ord(char):04X}").lower()
    return error(span, f"unexpected character `{char}` ({name})", "remove it, or put it in a string or a # comment")


def _foreign(span: Span, ours: str) -> SpecError:
    return error(span, f"`{span.text}` is not an operator in this language", f"write `{ours}`")


def capitalised(name: str, span: Span) -> SpecError | None:
    if name not in KEYWORDS and name.lower() in KEYWORDS:
        return error(span, f"`{name}` is a capitalised keyword", f"keywords are lower case: write `{name.lower()}`")
    return None


def keyword_as_name(name: str, span: Span) -> SpecError:
    return error(span, f"`{name}` is a keyword, and cannot be used as a name", "choose another name")


def comma_fix(span: Span, otherwise: str) -> str:
    """The fix for a list of the wrong length, which a decimal comma may have caused."""
    match = _DECIMAL_COMMA.search(span.text)
    if match is None:
        return otherwise
    return f"{otherwise}; if `{match[0]}` has a decimal comma, write `{match[0].replace(',', '.')}`"


def unexpected(tokens: Sequence[Token], index: int, expected: Collection[str]) -> SpecError:
    """The error for a token that the grammar cannot take. `expected` holds the texts or types that it could."""
    first = index
    while first and tokens[first - 1].type != "_END" and tokens[first - 1].text != "{":
        first -= 1
    in_block = sum((token.text == "{") - (token.text == "}") for token in tokens[:first]) > 0
    return (
        _decimal_comma(tokens, index)
        or _wrong_word(tokens, first, index, in_block, expected)
        or _wrong_shape(tokens, first, index)
        or _wrong_sign(tokens, index, expected)
        or _plain(tokens[index], expected)
    )


def _decimal_comma(tokens: Sequence[Token], index: int) -> SpecError | None:
    for comma in range(index, max(index - 3, 0), -1):
        if tokens[comma].text == ",":
            span = tokens[comma - 1].span.to(tokens[comma + 1].span)
            if _DECIMAL_COMMA.fullmatch(span.text):
                return error(span, f"`{span.text}` has a decimal comma", f"write `{span.text.replace(',', '.')}`")
    return None


def _wrong_word(
    tokens: Sequence[Token], first: int, index: int, in_block: bool, expected: Collection[str]
) -> SpecError | None:
    found, head = tokens[index], tokens[first]
    for token in (found, head, tokens[max(index - 1, first)]):
        if token.text in _OTHER_WORDS:
            return error(token.span, f"`{token.text}` is not in this language", _OTHER_WORDS[token.text])
    if found.text.lower() in expected and (slip := capitalised(found.text, found.span)):
        return slip
    if head.type != "NAME" or index != first + 1:
        return None
    here, elsewhere = (_STATEMENT_WORDS, DECLARATION_WORDS) if in_block else (DECLARATION_WORDS, _STATEMENT_WORDS)
    if slip := capitalised(head.text, head.span):
        return slip
    if head.text == "else":
        return error(head.span, "this `else` follows no `if` or `chance`", "put it right after that block's `}`")
    if head.text in elsewhere and in_block:
        return error(head.span, f"`{head.text}` cannot stand inside a block", "move it out, or use `let` for a local")
    if head.text in elsewhere:
        return error(head.span, f"`{head.text}` cannot stand outside a block", "move it into an action or a rule")
    if not in_block and found.text == "=" and head.text in DECLARATION_WORDS:
        return error(found.span, f"`{head.text}` takes no `=`", "remove it, as in `discount 0.9`")
    if not in_block and found.text == "=":
        return error(head.span, "a declaration begins with a keyword", f"write `const {head.text} = ...`")
    if found.type in ("NAME", "NUMBER") or found.text in ("(", "{", ":"):
        kind, usual = (
            ("statement", "assign with `=`") if in_block else ("declaration", "a row is `state, action -> next`")
        )
        fix = nearest(head.text, here, f"{usual}; other {kind}s begin with one of: {', '.join(sorted(here))}")
        return error(head.span, f"`{head.text}` does not begin a {kind}", fix)
    return None


def _wrong_shape(tokens: Sequence[Token], first: int, index: int) -> SpecError | None:
    found, head, before = tokens[index], tokens[first].text, tokens[max(index - 1, 0)]
    line = [token.text for token in tokens[first:index]]
    if head == "var" and found.type in ("_END", "$END") and ":" in line and "=" not in line:
        return error(before.span, "this variable has no first value", "add one, as in `var x: 0..3 = 0`")
    if head == "action" and found.text == "if" and "when" not in line:
        return error(found.span, "an action's guard begins with `when`", "write `when`")
    if head in ("action", "rule") and found.text == ":" and line.count("(") == line.count(")"):
        return error(found.span, "a body stands in braces", f"write `{head} name {{ ... }}`")
    if head in _LISTING_WORDS and found.type == before.type == "NAME" and index > first + 1:
        return error(found.span, "a comma is missing before this name", "separate the names with `,`")
    if found.span.source.text.startswith(("++", "--"), found.span.start) and index == first + 1:
        return _foreign(Span(found.span.source, found.span.start, found.span.start + 2), f"{found.text}= 1")
    return None


def _wrong_sign(tokens: Sequence[Token], index: int, expected: Collection[str]) -> SpecError | None:
    found, before = tokens[index], tokens[max(index - 1, 0)]
    text, start = found.span.source.text, found.span.start
    ended = found.type in ("_END", "$END")
    if found.text == "|" and "||" in text[max(start - 1, 0) : start + 2]:
        start -= before.text == "|"
        return _foreign(Span(found.span.source, start, start + 2), "or")
    if found.text == "=" and text[start + 1 : start + 2] in ("<", ">"):
        return _foreign(Span(found.span.source, start, start + 2), "<=` or `>=`, and in a row `->")
    if found.text == "=" and "==" in expected:
        return error(found.span, "`=` assigns, and cannot compare", "write `==`")
    if found.text == "==" and "=" in expected:
        return error(found.span, "`==` compares, and cannot assign", "write `=`")
    if found.text in ("*", "/") and "+=" in expected and text[start + 1 : start + 2] == "=":
        return _foreign(Span(found.span.source, start, start + 2), f"x = x {found.text} ...")
    if found.text == "//" and "//" not in expected:
        return error(found.span, "`//` divides, and does not start a comment", "start a comment with `#`")
    if found.text == "..":
        return error(found.span, "a range stands only in a domain or after `for x in`", "write `lo <= x <= hi`")
    if before.text == "%":
        return error(before.span, "`%` is the remainder, not a percentage", "write a share, such as 0.25")
    if ended and tokens[min(index + 1, len(tokens) - 1)].text == "{":
        return error(tokens[index + 1].span, "this `{` begins a line", "move it to the end of the line before")
    if ended and "NUMBER" in expected and not before.text.isalpha():
        fix = "finish it; to go on on the next line, put the expression in ( )"
        return error(before.span, f"the line ends after `{before.text}`", fix)
    if before.text in RESERVED and before.type == "NAME" and before.text in _STATEMENT_WORDS | {"and", "or", "in"}:
        return keyword_as_name(before.text, before.span)
    return None


def _plain(found: Token, expected: Collection[str]) -> SpecError:
    names = {"_END": "the end of the line", "$END": "the end of the text"}
    if "NUMBER" in expected:
        wanted = ["a value" if "(" in expected else "a name"]
    elif "**" in expected:
        wanted = ["an operator", *(f"`{sign}`" for sign in ("{", ":", "..", ")", "]", ",") if sign in expected)]
        wanted = wanted if len(wanted) <= 3 else ["an operator, or what follows the expression"]
    else:
        readable = {"NAME": "a name", "_END": names["_END"], "$END": names["_END"]}
        wanted = sorted({readable.get(item, f"`{item}`") for item in expected})
    shown = names.get(found.type, f"`{found.text[:40]}`")
    return error(found.span, f"did not expect {shown} here", f"write {' or '.join(wanted)}")
