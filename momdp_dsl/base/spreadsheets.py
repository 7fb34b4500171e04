"""What all code that reads, writes or spares a CSV file agrees on: its marks, and what its headings mean."""

import re
import unicodedata
from collections.abc import Collection, Mapping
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
ROLES = tuple(_SPELLINGS)
# These could also be objectives, so they count only in a table that cannot be read without them.
_LOOSE_SPELLINGS = {
    STATE: "startstate startingstate sourcestate originstate oldstate previousstate statet st src obs observation",
    ACTION: "act actiontaken actiont at",
    NEXT_STATE: "endstate targetstate destinationstate successorstate statenext stateprime statet1 st1 dst nexts "
    "nextobs nextobservation",
    PROBABILITY: "transitionprob transprob transprobability probabilities probs proba pr likelihood ps'sa",
}
_LOOSE_ROLES = {
    spelling: role for role, more in _LOOSE_SPELLINGS.items() for spelling in f"{_SPELLINGS[role]} {more}".split()
} | {"idoutcome": NOTE}  # CRAAM numbers the outcomes of its robust models so
_AFFIXED = re.compile(r"(?:id)?(..+?)(?:id|idx|index|name|number)?")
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
    return _ROLES.get(_plain(heading))


def roles_of(headings: list[str], *, loosely: bool = False, named: Mapping[str, str] | None = None) -> list[str | None]:
    """`named` gives the heading of some roles. The others go to a full heading, a loose one or a letter, in that order.

    So beside `action`, the column `a` is an objective.
    """
    chosen = {heading.casefold(): role for role, heading in (named or {}).items()}
    roles = [chosen.get(heading.casefold()) for heading in headings]
    usual = list(map(role_of, headings))
    full = [role if len(heading) > 1 else None for role, heading in zip(usual, headings, strict=True)]
    loose = list(map(_loose_role, headings)) if loosely else full
    if loosely and ACTION not in (*usual, *roles):  # `action_index` may be the action itself
        full = [None if role == ACTION_INDEX else role for role in full]
    for claims in (full, loose, usual):
        taken = {*roles, *chosen.values()} - {NOTE}
        roles = [role or (None if claim in taken else claim) for role, claim in zip(roles, claims, strict=True)]
    return roles


def _plain(heading: str) -> str:
    plain = unicodedata.normalize("NFKC", heading).casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return re.sub(r"[^\w']|_", "", plain.replace("\N{PRIME}", "'"))


def _loose_role(heading: str) -> str | None:
    match = _AFFIXED.fullmatch(plain := _plain(heading))
    return _LOOSE_ROLES.get(plain, _LOOSE_ROLES.get(match[1])) if match else None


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
