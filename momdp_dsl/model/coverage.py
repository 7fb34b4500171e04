"""Warnings that need the whole model: what is never reached, and what is never rewarded."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from momdp_dsl.compiler.expansion import Graph
from momdp_dsl.compiler.program import Program
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.language.diagnostics import Diagnostic, Span, warning, where

_MOST_OF_A_KIND = 10
_CHUNK = 2**16  # most models show all there is to see early, so long arrays are read in pieces


def never_reached(program: Program, graph: Graph, observed: Ints, memory: Floats) -> Iterator[Diagnostic]:
    yield from _several(_states(program, observed), "state", "add a way to reach it, or remove it")
    unoffered = _actions(program, graph)
    yield from _several(unoffered, "action", "no reachable state offers it: mend its guard or rows, or remove it")
    yield from _several(_branches(program, memory), "branch", "mend its condition or probability, or remove it")
    for index, objective in enumerate(program.spec.objectives):
        column = graph.reward_rows[:, index]
        if not any(column[first : first + _CHUNK].any() for first in range(0, len(column), _CHUNK)):
            yield warning(
                objective.span, f"the objective `{objective.name}` is never rewarded", "reward it or remove it"
            )


def _several(found: list[tuple[str | None, Span]], kind: str, fix: str) -> Iterator[Diagnostic]:
    for count, (name, span) in enumerate(islice(found, _MOST_OF_A_KIND), 1):
        subject = f"this {kind}" if name is None else f"the {kind} `{name}`"
        diagnostic = warning(span, f"{subject} is never reached", fix)
        more = len(found) - count if count == _MOST_OF_A_KIND else 0
        yield diagnostic.noting(f"nor are {more:,} more") if more else diagnostic


def _states(program: Program, observed: Ints) -> list[tuple[str | None, Span]]:
    written, table = program.spec.table, program.spec.meaning.table
    if written is None or table is None:
        return []
    choosing = set(observed[:, 0].tolist())
    reached = set(table.start.targets).union(
        *(row.targets for (state, _), row in table.rows.items() if state in choosing)
    )
    return [(name, where(name)) for state, name in enumerate(written.states) if state not in reached]


def _actions(program: Program, graph: Graph) -> list[tuple[str | None, Span]]:
    """An action with parameters counts as reached if any of its combinations is."""
    offered = np.zeros(len(program.actions), np.bool_)
    for first in range(0, len(graph.action), _CHUNK):
        offered[graph.action[first : first + _CHUNK]] = True
        if offered.all():
            return []
    if program.spec.table is not None:
        return [(name, where(name)) for name, seen in zip(program.spec.table.actions, offered, strict=True) if not seen]
    return [
        (action.name, action.span)
        for action, family in zip(program.spec.actions, program.families, strict=True)
        if not offered[family.actions.start : family.actions.stop].any()
    ]


def _branches(program: Program, memory: Floats) -> list[tuple[str | None, Span]]:
    unreached = (span for cell, span in program.branches if not memory[cell])
    return [(None, span) for span in sorted(unreached, key=lambda span: span.start)]
