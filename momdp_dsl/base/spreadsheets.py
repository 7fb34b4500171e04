"""What all code that reads, writes or spares a CSV file agrees on: its marks, and what its headings mean."""

import re
import unicodedata
from collections.abc import Collection
from difflib import get_close_matches
from typing import NamedTuple

SEPARATORS = ",;\t|"
TEXT_MARK = "'"  # a spreadsheet's own sign for "this is text, exactly as written"
# The start of text that needs the mark: a spreadsheet would run it, trim it, or rewrite it as a number or a date.
NEEDS_MARK = re.compile(r"[=+\-@'\s]|(?!(0|[1-9][0-9]{0,10})\Z)\.?\d")

STATE, ACTION, NEXT_STATE, PROBABILITY = "state", "action", "next_state", "probability"
START, TERMINAL, ACTION_INDEX = "start", "terminal", "action_index"
DISCOUNT, HORIZON, NOTE = "discount", "horizon", "note"
REFERENCE, UTILITIES = "momdp_reference", "momdp_utilities"  # plainer headings may be objectives
REQUIRED = (STATE, ACTION, NEXT_STATE)
LOTTERY_HEADINGS = ("policy", "probability")  # they begin the table of a lottery over policies

_SPELLINGS = {
    STATE: "state s from fromstate statefrom currentstate source",
    ACTION: "action a",
    NEXT_STATE: "nextstate next s' state' snext sprime to tostate stateto newstate successor target",
    PROBABILITY: "probability prob p chance transitionprobability",
    START: "start startprobability initial initialprobability",
    TERMINAL: "terminal terminated done end ends",
    ACTION_INDEX: "actionindex",
    DISCOUNT: "discount discountfactor gamma",
    HORIZON: "horizon",
    REFERENCE: "momdpreference",
    UTILITIES: "momdputilities",
    NOTE: "note notes comment comments remark remarks description id index row",
}
_ROLES = {spelling: role for role, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_SENSES = (
    re.compile(r"(?P<sense>max|min)(?P<full>imi[sz]e)[\s:_]+?(?P<name>\S.*)", re.IGNORECASE | re.DOTALL),
    re.compile(r"(?P<name>.*\S)\s*[(\[](?P<sense>max|min)(?P<full>imi[sz]ed?)?[)\]]", re.IGNORECASE | re.DOTALL),
    re.compile(r"(?P<sense>max|min)(?P<full>)[\s:]+(?P<name>\S.*)", re.IGNORECASE | re.DOTALL),
)
_BETTER = re.compile(r"(?P<name>.*\S)\s*\(((?P<less>lower|less)|higher|more) is better\)", re.IGNORECASE | re.DOTALL)


class RewardHeading(NamedTuple):
    name: str
    sense: str
    is_certain: bool  # `min` may also stand for minutes, and a bare name says nothing


def role_of(heading: str) -> str | None:
    """None for a heading that can only be an objective's."""
    plain = unicodedata.normalize("NFKC", heading).casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return _ROLES.get(re.sub(r"[^\w']|_", "", plain.replace("\N{PRIME}", "'")))


def roles_of(headings: list[str]) -> list[str | None]:
    """A single letter gives way to a fuller heading: beside `action`, the column `a` is an objective."""
    roles = [(role_of(heading), len(heading) == 1) for heading in headings]
    spelled_out = {role for role, is_letter in roles if not is_letter}
    return [None if is_letter and role in spelled_out else role for role, is_letter in roles]


def misspelt_role(heading: str, missing: Collection[str]) -> str | None:
    """The absent column, if any, whose name this heading nearly is."""
    return next(iter(get_close_matches(heading.casefold(), missing, n=1, cutoff=0.85)), None)


def reward_heading(heading: str) -> RewardHeading:
    if match := _BETTER.fullmatch(heading):
        return RewardHeading(match["name"], "minimize" if match["less"] else "maximize", True)
    for pattern in _SENSES:
        if match := pattern.fullmatch(heading):
            return RewardHeading(match["name"], f"{match['sense'].lower()}imize", bool(match["full"]))
    return RewardHeading(heading, "maximize", False)
