"""Reading a table row of the usual look in one go, which is several times quicker than token by token.

A row that looks any other way, or holds a mistake, is left to the grammar. The texts of labels, probabilities and
rewards repeat, so each is read once; a mistake in one is a mistake where it first stands.
"""

import re
from collections.abc import Callable

from momdp_dsl.language.diagnostics import Source, Span, SpecError, Token, Word, word
from momdp_dsl.language.spec import Outcome, Row
from momdp_dsl.language.syntax import Expression, Literal
from momdp_dsl.language.tokens import PLAIN_ROW

_LABEL = r"""((?:[^\W\d]\w*+|0|[1-9][0-9]*+)'*+|"[^"\\\n]*+")"""
_GAP = r"(?:\s|#[^\n]*+)*+"
_HEAD = re.compile(rf"[ \t]*{_LABEL}[ \t]*,[ \t]*{_LABEL}[ \t]*->")
_OUTCOME = re.compile(
    rf"{_GAP}(?:([\w.(][\w.+*/() -]*+):[ \t]*)?{_LABEL}(?:\s+reward[ \t]*([(\[][\w.,+*/ -]*+[)\]]))?"
    rf"(?:({_GAP}\|)|(?=[ \t]*(?:[\n#]|\Z))(?!{_GAP}(?:reward|else|when)\b))"
)
_NUMBER = r" *-?[0-9]{1,30}(?:\.[0-9]+)?(?:e-[0-9]+)? *"
_NUMBERS = re.compile(rf"({_NUMBER})|\(({_NUMBER}(?:,{_NUMBER})+)\)")


class PlainRows:
    def __init__(self, source: Source, parse: Callable[[Span], Expression]) -> None:
        self.source, self.parse = source, parse
        self.labels: dict[tuple[str, bool], Word] = {}
        self.expressions: dict[str, Expression] = {}

    def read(self, position: int) -> Token | None:
        """One token for the plain rows on this line and the next ones."""
        rows: list[Row] = []
        end = position
        while head := _HEAD.match(self.source.text, position):
            try:
                state, action = self._label(head, 1), self._label(head, 2, is_action=True)
                outcomes, end = self._outcomes(head.end())
            except (SpecError, ValueError):
                break
            span = Span(self.source, head.start(1), head.end(2))
            rows.append(Row.at(span, state=state, action=action, outcomes=outcomes))
            if not self.source.text.startswith("\n", end):
                break
            position = end + 1
        return Token(PLAIN_ROW, "row", Span(self.source, rows[0].span.start, end), tuple(rows)) if rows else None

    def _outcomes(self, position: int) -> tuple[tuple[Outcome, ...], int]:
        outcomes: list[Outcome] = []
        while match := _OUTCOME.match(self.source.text, position):
            chance, is_last = match[1], match[4] is None
            takes_rest = chance is None or chance.rstrip() == "_"
            if takes_rest and (not is_last or (chance is None and outcomes)):
                break
            outcomes.append(
                Outcome.at(
                    Span(self.source, match.start(1 if chance else 2), match.end(2)),
                    target=self._label(match, 2),
                    probability=None if takes_rest else self._expression(match, 1),
                    reward=self._expression(match, 3) if match[3] else None,
                )
            )
            position = match.end()
            if is_last:
                return tuple(outcomes), position
        raise ValueError("not a plain row")

    def _label(self, match: re.Match[str], group: int, is_action: bool = False) -> Word:
        text = match[group]
        label = self.labels.get((text, is_action))
        if label is None:
            if not (text.isascii() or text[0] == '"' or text.rstrip("'").isidentifier()):
                raise ValueError("not a name")
            label = self.labels[text, is_action] = word(text.strip('"'), Span(self.source, *match.span(group)))
        return label

    def _expression(self, match: re.Match[str], group: int) -> Expression:
        text = match[group]
        if text not in self.expressions:
            span = Span(self.source, *match.span(group))
            if numbers := _NUMBERS.fullmatch(text):
                value = float(text) if numbers[1] else tuple(map(float, numbers[2].split(",")))
                self.expressions[text] = Literal.at(span, value=value)
            else:
                self.expressions[text] = self.parse(span)
        return self.expressions[text]
