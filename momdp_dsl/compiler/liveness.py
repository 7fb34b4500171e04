"""Which cells matter at each draw. Branches that agree on those have the same future, and are merged.

Code runs forwards except in loops, and each temporary has its own cell. So a cell matters from its first write to its
last read, or to the end of any loop that it enters from outside.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from momdp_dsl.base import limits
from momdp_dsl.compiler import instructions as ins
from momdp_dsl.kernels.arrays import Ints, offsets
from momdp_dsl.language.diagnostics import Span, past_limit

Row = tuple[int, int, int, int, int]
_KEPT_PER_INSTRUCTION = 20


def kept_cells(code: Sequence[Row], blocks: Sequence[range | None], first_free: int, span: Span) -> tuple[Ints, Ints]:
    """Where each instruction's cells start, and the cells. Only draws have any."""
    sizes = np.zeros(len(code), np.int64)
    kept: list[int] = []
    if any(row[0] >= ins.CATEGORICAL for row in code):
        begins, ends = defaultdict(list), defaultdict(list)
        for cell, (first, last) in _lifetimes(code, blocks, first_free).items():
            begins[first].append(cell)
            ends[last].append(cell)
        live: set[int] = set()
        most = limits.INSTRUCTIONS.value * _KEPT_PER_INSTRUCTION
        for at, row in enumerate(code):
            if row[0] >= ins.CATEGORICAL:
                sizes[at] = len(live)
                kept += sorted(live)
                if len(kept) > most:
                    raise past_limit(span, limits.INSTRUCTIONS, "with the locals that its draws keep, the spec")
            live.update(begins.get(at, ()))
            live.difference_update(ends.get(at, ()))
    return offsets(sizes), np.array(kept, np.int64)


def _lifetimes(code: Sequence[Row], blocks: Sequence[range | None], first_free: int) -> dict[int, tuple[int, int]]:
    written: dict[int, int] = {}
    read: dict[int, int] = {}
    for at, (opcode, out, a, b, c) in enumerate(code):
        read[a] = read[b] = read[c] = at
        if opcode == ins.STORE:
            read[out] = at
        elif opcode not in ins.JUMPS:
            written.setdefault(out, at)
    for block, at in {block: at for at, block in enumerate(blocks) if block is not None}.items():
        for cell in block:
            read[cell] = max(read.get(cell, at), at)
    enclosing = _enclosing_loops(code)
    lifetimes = {}
    for cell, first in written.items():
        last = read.get(cell, first)
        if cell >= first_free and last > first:
            lifetimes[cell] = first, next((end for start, end in enclosing[last] if start > first), last)
    return lifetimes


def _enclosing_loops(code: Sequence[Row]) -> list[tuple[tuple[int, int], ...]]:
    """For each instruction, the first and last instructions of the loops around it, outermost first."""
    loops: tuple[tuple[int, int], ...] = ()
    enclosing = []
    for at in reversed(range(len(code))):
        while loops and loops[-1][0] > at:
            loops = loops[:-1]
        if code[at][0] == ins.LOOP:
            loops = (*loops, (code[at][1], at))
        enclosing.append(loops)
    return enclosing[::-1]
