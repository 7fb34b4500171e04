"""The stated limits. Each refusal names the environment variable that raises its limit."""

import os
from dataclasses import dataclass

from momdp_dsl.errors import LimitError, MomdpError

# Addresses and state numbers are 32 bits wide, whatever the environment asks for.
WIDEST_INDEX = 2**31 - 2**20


@dataclass(frozen=True)
class Limit:
    variable: str
    default: int
    unit: str
    ceiling: int = WIDEST_INDEX

    @property
    def value(self) -> int:
        text = os.environ.get(self.variable)
        if not text:
            return self.default
        try:
            number = float(text)
        except ValueError:
            number = 0
        if not 1 <= number <= self.ceiling:
            raise MomdpError(f"{self.variable} is {text!r}; set it to a number from 1 to {self.ceiling:,}")
        return int(number)

    def cause(self, subject: str) -> str:
        return f"{subject} is past the limit of {self.value:,} {self.unit}"

    @property
    def fix(self) -> str:
        return f"make it smaller, or raise the limit with the environment variable {self.variable}"

    def error(self, subject: str) -> LimitError:
        return LimitError(f"{self.cause(subject)}\nfix: {self.fix}")


FILE_SIZE = Limit("MOMDP_MAX_FILE_MB", 64, "MB of text")
NESTING = Limit("MOMDP_MAX_NESTING", 64, "levels of nesting", ceiling=256)
LIST_LENGTH = Limit("MOMDP_MAX_LIST_LENGTH", 1_000_000, "items in a list")
ACTIONS = Limit("MOMDP_MAX_ACTIONS", 200_000, "actions")
FOLDING = Limit("MOMDP_MAX_FOLDING", 3_000_000, "operations while compiling", ceiling=10**15)
INSTRUCTIONS = Limit("MOMDP_MAX_INSTRUCTIONS", 500_000, "instructions")
WORK = Limit("MOMDP_MAX_WORK", 300_000_000, "operations in one step", ceiling=10**15)
BRANCHES = Limit("MOMDP_MAX_BRANCHES", 2_000_000, "branches in one step")
STATES = Limit("MOMDP_MAX_STATES", 10_000_000, "states")
MEMORY = Limit("MOMDP_MAX_MEMORY_MB", 2_000, "MB for the model")
