"""What a learner's result, or a question's optimum, is drawn over."""

from typing import NamedTuple

from momdp_dsl.results.records import Result


class Backdrop(NamedTuple):
    truth: Result | None = None  # a solver's result, of the same kind as the one drawn
    caveat: str = ""  # why the truth is absent, or only bounded
