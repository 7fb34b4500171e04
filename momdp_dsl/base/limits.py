"""The stated limits. Each refusal names the environment variable that raises its limit."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from momdp_dsl.base.errors import LimitError, MomdpError

# Addresses and state numbers are 32 bits wide, whatever the environment asks for.
WIDEST_INDEX = 2**31 - 2**20


@dataclass(frozen=True)
class Limit:
    variable: str
    default: int | Callable[[], int]
    unit: str
    ceiling: int = WIDEST_INDEX

    @property
    def value(self) -> int:
        text = os.environ.get(self.variable)
        if not text:
            return self.default() if callable(self.default) else self.default
        try:
            number = float(text)
        except ValueError:
            number = 0
        if not 1 <= number <= self.ceiling:
            raise MomdpError(f"{self.variable} is {text!r}", f"set it to a number from 1 to {self.ceiling:,}")
        return int(number)

    def cause(self, subject: str) -> str:
        return f"{subject} is past the limit of {self.value:,} {self.unit}"

    @property
    def fix(self) -> str:
        return f"make it smaller, or raise the limit with the environment variable {self.variable}"

    def error(self, subject: str) -> LimitError:
        return LimitError(self.cause(subject), self.fix)


def machine_memory() -> int:
    """The bytes that this process can have: the machine's, or fewer in a container or under `ulimit -v`."""
    if sys.platform == "win32":
        import psutil

        return int(psutil.virtual_memory().total)
    import resource

    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
    return min(size for size in (physical, address_space, *cgroup_limits(Path("/"))) if size > 0)


@cache
def cgroup_limits(root: Path) -> list[int]:
    """The memory limits of this process's Linux control groups, in either version, and of the groups above them."""
    try:
        memberships = (root / "proc/self/cgroup").read_text(errors="replace").splitlines()
    except OSError:
        return []
    found = []
    for membership in memberships:
        _, controllers, group = membership.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            # A container sees only some of these folders, and a group without a limit says "max".
            with suppress(OSError, ValueError):
                found.append(int((root / "sys/fs/cgroup" / mount / folder / name).read_text()))
    return found


def _model_megabytes() -> int:
    """Solving takes about four thirds of the model's size on top of it."""
    return machine_memory() // 3 // 10**6


FILE_SIZE = Limit("MOMDP_MAX_FILE_MB", 64, "MB of text")
NESTING = Limit("MOMDP_MAX_NESTING", 64, "levels of nesting", ceiling=256)
LIST_LENGTH = Limit("MOMDP_MAX_LIST_LENGTH", 1_000_000, "items in a list")
ACTIONS = Limit("MOMDP_MAX_ACTIONS", 200_000, "actions")
FOLDING = Limit("MOMDP_MAX_FOLDING", 3_000_000, "operations while compiling", ceiling=10**15)
INSTRUCTIONS = Limit("MOMDP_MAX_INSTRUCTIONS", 500_000, "instructions")
WORK = Limit("MOMDP_MAX_WORK", 300_000_000, "operations in one step", ceiling=10**15)
BRANCHES = Limit("MOMDP_MAX_BRANCHES", 2_000_000, "branches in one step")
STATES = Limit("MOMDP_MAX_STATES", 10_000_000, "states")
MEMORY = Limit("MOMDP_MAX_MEMORY_MB", _model_megabytes, "MB for the model")
# A model that its caller can do without is not worth a longer wait on a larger machine.
OPTIONAL_MEMORY = replace(MEMORY, default=lambda: min(_model_megabytes(), 2_000))
